"""Fitting a smooth distribution in redshift to the galaxies of a file.

The fit has two factors. The first spreads each galaxy evenly over the comoving volume in which a
galaxy of its luminosity would have been selected (the 1 / V_max method of Schmidt 1968). It follows
a magnitude limit sharply, and does not depend on where the galaxies lie. The second is a spline
for all other trends. Its knots lie about a factor of two apart in redshift, so it cannot follow
a cluster, a void or a single galaxy.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.numerics.trend import fit_trend
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.smooth_density import CLASS_WIDTH, RedshiftPrior, SmoothDensity

#: Fewer galaxies cannot fix a spline's handful of numbers without showing their own redshifts.
MIN_GALAXIES = 30
#: The distance in ln z between the knots of the spline.
KNOT_SPACING = float(np.log(2))

_BIN = 0.01  # in ln z, a thirtieth of the range over which a class of luminosity fades out
_BLUR = 0.025  # in ln z. It rounds off the step at which each galaxy's volume ends.
_MIN_CLASS, _MAX_CLASSES = 200, 8  # A class needs galaxies for a spline, and each one costs time.


@dataclass(frozen=True, eq=False)
class RedshiftBins:
    """Thin bins over the redshifts that a catalogue covers, in which a density is fitted."""

    edges: Floats
    cosmology: Cosmology
    #: The relative density of galaxies in each bin, as far as it is already known.
    known_trend: Floats | float = 1.0

    @classmethod
    def covering(cls, z: Floats, cosmology: Cosmology) -> Self:
        """For a catalogue with these sorted, positive redshifts.

        It ends one mean gap beyond its farthest galaxy. It starts at z = 0, unless its nearest
        galaxies are packed too closely for that, as in a slice of a survey.
        """
        few = min(max(MIN_GALAXIES, len(z) // 100), len(z) - 1)
        high = max(z[-1] + (z[-1] - z[-1 - few]) / max(few, 1), 1.001 * z[-1])
        is_slice = few >= MIN_GALAXIES and z[0] > z[few] / 2
        low = min(z[0] - (z[few] - z[0]) / few, z[0] / 1.001) if is_slice else z[0] / 2
        edges = np.geomspace(low, high, int(np.log(high / low) / _BIN) + 2)
        return cls(edges if is_slice else np.append(min(MIN_REDSHIFT, low / 2), edges), cosmology)

    @cached_property
    def _centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def _volumes(self) -> Floats:
        return np.diff(self.cosmology.volume(self.edges))

    def find(self, z: Floats) -> Ints:
        """The bin of each redshift, or the nearest bin."""
        return self.edges[1:-1].searchsorted(z)

    def add_up(self, bins: Ints, weight: Floats) -> Floats:
        return np.bincount(bins, weight, len(self._centres)).astype(float)

    def spread(self, first: Ints, last: Ints, weight: Floats) -> Floats:
        """The weight per volume if each galaxy follows `known_trend` from bin `first` to `last`."""
        within = np.append(0, np.cumsum(self._volumes * self.known_trend))
        # A difference of sums loses the last bins of a steep tail to rounding.
        density = weight / np.maximum(within[last + 1] - within[first], 1e-12 * within[last + 1])
        ends, starts = (np.cumsum(self.add_up(at, density)[::-1])[::-1] for at in (last, first))
        total = np.maximum(ends - np.append(starts[1:], 0), 0)
        total[: first.min(initial=len(total))] = 0  # Rounding leaves a trace there.
        half = int(4 * _BLUR / _BIN)
        kernel = np.exp(-0.5 * (np.arange(-half, half + 1) * _BIN / _BLUR) ** 2)
        blurred = np.convolve(np.pad(total, half, mode="edge"), kernel / kernel.sum(), "valid")
        return np.asarray(blurred * self.known_trend)

    def trend(self, spread: Floats, binned: Floats, weight: Floats) -> Floats:
        """The smooth factor on `spread` that best fits the `binned` weights of some galaxies."""
        total = weight.sum()
        if not binned.any():
            return np.ones(len(spread))
        # Unequal weights are as noisy as a smaller number of equal ones. The last factor lets the
        # trend fade away smoothly where a few galaxies hold all the weight.
        effective = 1 / np.sum((weight / total) ** 2)
        effective *= effective**2 / (effective**2 + (MIN_GALAXIES / 3) ** 2)
        expected = spread * self._volumes
        # Beyond twice the mean redshift a survey thins out steeply, so the knots close up to √2.
        z, tail = self._centres / self.edges[-1], 2 * (binned @ self._centres) / binned.sum()
        knots = np.log(z * np.hypot(1, self._centres / tail)) / KNOT_SPACING
        counts = binned * (expected > 0) * (effective / total)
        trend = fit_trend(knots, counts, expected / expected.sum() * effective)
        return np.asarray(trend * (total / (expected @ trend)))

    def density(self, per_volume: Floats) -> SmoothDensity:
        """From a table with the shape (class, bin)."""
        z = np.concatenate([self.edges[:1], self._centres, self.edges[-1:]])
        table = np.pad(per_volume, ((0, 0), (1, 1)), mode="edge")
        return SmoothDensity(z, table, self.cosmology, featureless_below=float(self.edges[1]))


@dataclass(frozen=True, eq=False)
class Selected:
    """Some galaxies of a catalogue, and the bins in which each could have been selected."""

    bins: RedshiftBins
    own_bin: Ints
    first: Ints
    last: Ints
    #: Their absolute magnitudes, if the selection depends on them.
    abs_mag: Floats | None

    @classmethod
    def of(cls, galaxies: Galaxies, bins: RedshiftBins, magnitudes: MagnitudeLimit | None) -> Self:
        """Galaxies that are selected up to the apparent magnitude of the faintest among them.

        `magnitudes` says how apparent magnitudes follow from absolute ones. Without it, every
        galaxy could have been anywhere.
        """
        own = bins.find(galaxies.z)
        first, last = np.zeros_like(own), np.full_like(own, len(bins.edges) - 2)
        if magnitudes is None:
            return cls(bins, own, first, last, None)
        abs_mag = magnitudes.absolute_magnitudes(galaxies)
        # A file may be limited in flux without saying so.
        excess = np.max(abs_mag - magnitudes.absolute(galaxies.z))
        faintest = replace(magnitudes, mag=magnitudes.mag + excess)
        last = np.maximum(bins.find(faintest.redshift_of(abs_mag, bins.edges[-1])), own)
        return cls(bins, own, first, last, abs_mag)

    def beyond(self, limit: MagnitudeLimit) -> Self:
        """The same galaxies, if they are selected only where the `limit` hides them."""
        assert self.abs_mag is not None
        first = self.bins.find(limit.redshift_of(self.abs_mag, self.bins.edges[-1]))
        return replace(self, first=np.minimum(first, self.own_bin))

    def density(self, weight: Floats) -> SmoothDensity:
        """The smooth density of the galaxies' `weight`."""
        return self.bins.density(self._fit(slice(None), weight)[None])

    def prior(self, weight: Floats) -> RedshiftPrior:
        """The smooth density of `weight` in each class of luminosity."""
        if self.abs_mag is None or len(self.abs_mag) < 3 * _MIN_CLASS:
            return RedshiftPrior(self.density(weight))
        share = _MIN_CLASS / len(self.abs_mag)
        bright, faint = np.quantile(self.abs_mag, [share, 1 - share])
        inner = min(round((faint - bright) / CLASS_WIDTH), _MAX_CLASSES - 2)
        edges = np.linspace(bright, faint, inner + 1)
        classes = edges.searchsorted(self.abs_mag)
        members = (np.flatnonzero(classes == number) for number in range(inner + 2))
        table = np.array([self._fit(rows, weight[rows]) for rows in members])
        return RedshiftPrior(self.bins.density(table), classes, edges)

    @cached_property
    def _bins_with_trend(self) -> RedshiftBins:
        """The bins, with the trend of all the galaxies counted alike.

        Each fit starts from it. A class of a few hundred, or weights that favour a few, could not
        follow the steep tail of a survey by themselves.
        """
        ones, bins = np.ones(len(self.own_bin)), self.bins
        spread, counts = bins.spread(self.first, self.last, ones), bins.add_up(self.own_bin, ones)
        return replace(bins, known_trend=bins.trend(spread, counts, ones))

    def _fit(self, rows: Ints | slice, weight: Floats) -> Floats:
        bins = self._bins_with_trend
        spread = bins.spread(self.first[rows], self.last[rows], weight)
        return spread * bins.trend(spread, bins.add_up(self.own_bin[rows], weight), weight)
