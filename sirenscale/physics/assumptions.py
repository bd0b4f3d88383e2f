"""What the universe does, and what the analyst takes it to do."""

from dataclasses import dataclass
from typing import Literal

from sirenscale.physics.cosmology import MICE_OM0
from sirenscale.physics.hosts import BUILT_IN, HostFamily, HostModel
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.redshift_errors import EXACT, RedshiftError


@dataclass(frozen=True)
class Assumptions:
    f_rate: HostModel | HostFamily = BUILT_IN["uniform"]
    Om0: float = MICE_OM0
    z_max: float = float("inf")
    redshift_error: RedshiftError = EXACT
    sky_selection: Literal["per_los", "pooled"] = "per_los"


@dataclass(frozen=True)
class Truth(Assumptions):
    double_count: bool = False
    mag_limit: float = float("inf")


@dataclass(frozen=True)
class Analysis(Assumptions):
    selection: Literal["exact", "step"] = "exact"
    gw_likelihood: Literal["exact", "unnormalized"] = "exact"
    redshift_likelihood: Literal["standard", "full"] = "standard"
    completeness: Schechter | None = None

    @property
    def is_full(self) -> bool:
        """Whether the full likelihood differs from the standard one."""
        return self.redshift_likelihood == "full" and self.redshift_error.sigma > 0

    @property
    def has_jumps(self) -> bool:
        """Whether the likelihood jumps at each H0 that brings a galaxy within the threshold."""
        return self.selection == "step" and not self.redshift_error.sigma

    def conflict(self) -> str | None:
        """Why these assumptions cannot be analysed together, if they cannot."""
        if self.redshift_error.outlier_fraction and not self.redshift_error.sigma:
            return "An analysis with outlier_fraction needs a sigma above 0."
        others = {
            'selection = "step"': self.selection == "step",
            "completeness": self.completeness is not None,
            "a range in f_rate": isinstance(self.f_rate, HostFamily),
        }
        for other, used in others.items():
            if used and self.is_full:
                return f'redshift_likelihood = "full" does not combine with {other}.'
        model = self.f_rate.base if isinstance(self.f_rate, HostFamily) else self.f_rate
        if self.completeness is not None and model.luminosity_exponent() is None:
            return (
                "completeness needs host weights that are a power of the luminosity: a luminosity "
                "function says nothing of the missing galaxies' other columns."
            )
        return None
