"""What the simulator of an observing run needs to know of the true hosts."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats, Ints

#: The random numbers that one host may use.
HOST_UNIFORMS = 6


class DrawnHosts(NamedTuple):
    #: The true redshift.
    z: Floats
    #: In degrees.
    ra: Floats
    dec: Floats
    #: Whether the analyst's catalogue holds this host.
    in_catalog: NDArray[np.bool_]


class TrueHosts(Protocol):
    """All hosts of mergers, in thin shells of redshift."""

    @property
    def edges(self) -> Floats:
        """The shells' bounds: increasing redshifts above 0. Thinner shells waste fewer draws."""

    @property
    def weights(self) -> Floats:
        """The total weight of the hosts in each shell, which may be 0."""

    def draw(self, shell: Ints, uniforms: Floats) -> DrawnHosts:
        """A host from each of these shells, in proportion to its weight.

        Row i of `uniforms`, which has `HOST_UNIFORMS` columns, alone decides host i.
        """
