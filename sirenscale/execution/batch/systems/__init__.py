"""The commands of each batch system: how to submit, list and cancel jobs, and read the answers."""

from sirenscale.execution.batch.systems.base import BatchSystem
from sirenscale.execution.batch.systems.htcondor import HTCondor
from sirenscale.execution.batch.systems.pbs import PBS
from sirenscale.execution.batch.systems.slurm import Slurm

#: By the names that dask-jobqueue gives them.
SYSTEMS: dict[str, type[BatchSystem]] = {"slurm": Slurm, "htcondor": HTCondor, "pbs": PBS}
