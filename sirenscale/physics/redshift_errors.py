"""How the redshifts of galaxies are observed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from sirenscale.numerics.arrays import Bools, Floats
from sirenscale.physics.cosmology import Cosmology

_GAIR_CAP = 0.015  # the greatest error in Gair et al. 2023, Sect. 3.3


@dataclass(frozen=True)
class RedshiftError:
    """observed = z + bias + Normal(0, width(z)) (Gair et al. 2023, Eq. 17).

    For a share `outlier_fraction` of galaxies, a redshift that is uniform in comoving volume up to
    the catalogue's depth takes the place of z and its noise.
    """

    sigma: float = 0.0
    scaling: Literal["1+z", "z", "constant", "gair"] = "constant"
    outlier_fraction: float = 0.0
    bias: float = 0.0

    def width(self, z: Floats) -> Floats:
        """The standard deviation at the true redshift z."""
        if self.scaling == "gair":
            return np.minimum(self.sigma * (1 + z) * (1 + z) * (1 + z), _GAIR_CAP)
        return self.sigma * (z * (self.scaling != "constant") + (self.scaling != "z"))

    @property
    def kinks(self) -> tuple[float, ...]:
        """The redshifts at which `width` is not smooth."""
        return ((_GAIR_CAP / self.sigma) ** (1 / 3) - 1,) if self.scaling == "gair" else ()

    def observer(
        self, z: Floats, depth: float, cosmology: Cosmology
    ) -> Callable[[np.random.Generator], Floats]:
        """A function that observes the true redshifts `z` afresh at each call."""
        centre, width = z + self.bias, self.width(z)
        grid = np.linspace(0, depth, 1000)
        distance = cosmology.comoving_distance(grid)

        def observe(rng: np.random.Generator) -> Floats:
            observed = width * rng.standard_normal(len(z), np.float32)
            observed += centre
            if self.outlier_fraction:
                count = rng.binomial(len(z), self.outlier_fraction)
                stray = np.interp(distance[-1] * np.cbrt(rng.random(count)), distance, grid)
                observed[rng.choice(len(z), count, replace=False)] = stray + self.bias
            return observed

        return observe

    def may_be_outlier(self, observed: Floats, depth: float) -> Bools:
        """Whether an outlier could have been given each of these redshifts, rid of their bias."""
        return (observed > 0) & (observed <= depth)


EXACT = RedshiftError()
#: The errors of Gair et al. 2023, Sect. 3.3.
GAIR = RedshiftError(0.013, "gair")
