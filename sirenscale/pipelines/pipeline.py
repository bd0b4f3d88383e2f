"""The class from which a user's own pipeline derives."""

from abc import ABC, abstractmethod

from numpy.typing import ArrayLike

from sirenscale.numerics.arrays import Floats
from sirenscale.pipelines.mock import Mock


class Pipeline(ABC):
    """Inference code that a study runs on its mocks, in place of SirenScale's own likelihood.

    Each worker makes one instance, in a process of its own, from the keys of [pipeline.NAME].
    """

    def prepare(self, mock: Mock) -> None:  # noqa: B027 - a pipeline need not have any set-up
        """Does the costly set-up that many sets of events can share, and keeps it in `self`.

        It is called before the first `log_likelihood`, and again whenever the galaxies, the
        threshold or the analysis change. This `mock` has no events yet.
        """

    @abstractmethod
    def log_likelihood(self, mock: Mock, H0: Floats) -> ArrayLike:
        """ln L + const at each `H0`, in km/s/Mpc. It may be -inf."""
