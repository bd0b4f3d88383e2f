"""Smooth distributions of galaxies in redshift: priors on a redshift, and hosts that are hidden."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.cosmology import MAX_REDSHIFT, STERADIAN_PER_DEG2, Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import HostModel, own_weights
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.magnitude_limit import MagnitudeLimit

#: The width in magnitudes of a class of luminosity, which is a factor of two in luminosity.
CLASS_WIDTH = 0.75

# A class fades out over 0.3 in ln z as it passes a magnitude limit. A fifth of that resolves it.
_SCALE = 0.06
_TABLE_STEP = 0.004  # in ln z; linear interpolation of a Schechter function is then good to 2e-4


@dataclass(frozen=True, eq=False)
class SmoothDensity:
    """Host weight per unit redshift, for one or several classes of galaxies."""

    #: The redshifts of the table. The density is zero outside them.
    z: Floats
    #: (class, z). Its product with dVc / dz dΩ is the density.
    per_volume: Floats
    #: It gives that volume element. If it is None, the table is itself per unit redshift.
    cosmology: Cosmology | None
    #: The table has no fine features below this redshift.
    featureless_below: float = np.inf

    @classmethod
    def beyond_limit(
        cls, visible: Galaxies, limit: MagnitudeLimit, function: Schechter, epsilon: float
    ) -> Self:
        """The weight (L/L*)^ε that a luminosity function has beyond a catalogue's `limit`."""
        assert visible.area_deg2 is not None, "a completeness correction needs the area"
        low, high = visible.z_range
        onset = limit.onset(function, high)
        z = _table_redshifts(min(max(low, onset), high / 1.001), high)
        per_volume = limit.missing_weight(z, function, epsilon) * STERADIAN_PER_DEG2
        return cls(z, per_volume[None] * visible.area_deg2, limit.cosmology, onset)

    def __call__(self, z: Floats) -> Floats:
        """The density, with the shape (class, z)."""
        table = np.array([np.interp(z, self.z, row, left=0, right=0) for row in self.per_volume])
        return table * self.cosmology.volume_element(z) if self.cosmology else table

    @property
    def z_range(self) -> tuple[float, float]:
        """The redshifts between which any class has galaxies."""
        held = np.flatnonzero(self.per_volume.any(axis=0))
        first, last = (held[0] - 1, held[-1] + 1) if len(held) else (0, 0)
        low, high = self.z.take([first, last], mode="clip")
        return max(float(low), MIN_REDSHIFT), float(high)

    def scale(self, z: Floats) -> Floats:
        """The change of redshift that a quadrature has to resolve, near each z."""
        return np.asarray(np.minimum(_SCALE * np.maximum(z, self.featureless_below), 0.5 * (1 + z)))

    @property
    def nbytes(self) -> int:
        return self.z.nbytes + self.per_volume.nbytes


@dataclass(frozen=True, eq=False)
class RedshiftPrior:
    """The prior on the true redshift of each galaxy in a catalogue. It need not be normalised."""

    density: SmoothDensity
    #: The class of each galaxy, which is its row in `density`. It is None if there is one class.
    classes: NDArray[np.intp] | None = None
    #: The absolute magnitudes that divide the classes, from bright to faint.
    edges: Floats | None = None

    @classmethod
    def uniform(cls, cosmology: Cosmology | None) -> Self:
        """Uniform in the comoving volume of a `cosmology`, or without one uniform in redshift."""
        return cls(SmoothDensity(np.array([0, MAX_REDSHIFT]), np.ones((1, 2)), cosmology))

    @property
    def nbytes(self) -> int:
        return self.density.nbytes + (0 if self.classes is None else self.classes.nbytes)


@dataclass(frozen=True, eq=False)
class MeanPopulation:
    """The galaxies that a built-in universe has on average, over some area of sky."""

    area_deg2: float
    z_range: tuple[float, float]
    cosmology: Cosmology
    #: Takes redshifts to the number of galaxies per (Mpc/h)³.
    mean_density: Callable[[Floats], Floats]
    #: Fine and even steps in M - 5 log h, from bright to faint.
    abs_mag: Floats
    #: The luminosity function at each `abs_mag`, in any unit. It is the same at all redshifts.
    per_magnitude: Floats
    #: Whether a line of sight differs from this mean by more than Poisson noise.
    clustered: bool = False

    def prior(
        self, visible: Galaxies, model: HostModel, limit: MagnitudeLimit | None
    ) -> RedshiftPrior:
        """The distribution of the galaxies within the `limit`, for each class of luminosity.

        Within a class, each luminosity counts as much as it weighs in the host `model`.
        """
        z = _table_redshifts(*self.z_range)
        if limit is None:
            return RedshiftPrior(self._density(z, np.ones((1, len(z))), None))
        # Five edges reach 10 L*. The last class holds the few galaxies that are brighter.
        edges = self.abs_mag[-1] - CLASS_WIDTH * np.arange(5, 0, -1)
        middles, weights = self._weights(model)
        in_class = edges.searchsorted(middles) == np.arange(len(edges) + 1)[:, None]
        brighter = np.pad(np.cumsum(weights * in_class, axis=1), ((0, 0), (1, 0)))
        faintest = limit.absolute(z)
        shares = np.array([np.interp(faintest, self.abs_mag, row) for row in brighter])
        classes = edges.searchsorted(visible.columns["abs_mag"])
        return RedshiftPrior(self._density(z, shares, limit), classes, edges)

    def hidden(self, model: HostModel, limit: MagnitudeLimit) -> SmoothDensity:
        """The mean weight of the galaxies that are fainter than the `limit`."""
        z, (_, weights) = _table_redshifts(*self.z_range), self._weights(model)
        fainter = np.append(np.cumsum(weights[::-1])[::-1], 0)
        return self._density(z, np.interp(limit.absolute(z), self.abs_mag, fainter)[None], limit)

    def _weights(self, model: HostModel) -> tuple[Floats, Floats]:
        """The middle of each step in magnitude, and its galaxies' share of the mean weight."""
        middles = (self.abs_mag[1:] + self.abs_mag[:-1]) / 2
        number = self.per_magnitude[1:] + self.per_magnitude[:-1]
        weight = own_weights(model, Galaxies(np.zeros(len(middles)), {"abs_mag": middles}))
        return middles, weight * number / number.sum()

    def _density(self, z: Floats, shares: Floats, limit: MagnitudeLimit | None) -> SmoothDensity:
        per_volume = shares * (self.mean_density(z) * self.area_deg2 * STERADIAN_PER_DEG2)
        # The mean densities of the built-in universes change over a quarter of their depth or more.
        featureless = self.z_range[1] / 4
        if limit:
            featureless = limit.redshift_of(self.abs_mag[-1:], featureless).item()
        return SmoothDensity(z, per_volume, self.cosmology, featureless)


def _table_redshifts(low: float, high: float) -> Floats:
    low = max(low, MIN_REDSHIFT)
    return np.geomspace(low, high, int(np.log(high / low) / _TABLE_STEP) + 2)
