from .diagnostics.moments import bias as bias
from .diagnostics.posteriors import reweight as reweight
from .diagnostics.ranks import calibration as calibration
from .diagnostics.ranks import coverage as coverage
from .diagnostics.ranks import pp as pp
from .diagnostics.table import summary as summary
from .errors import InputError as InputError
from .errors import RunError as RunError
