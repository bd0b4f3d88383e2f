"""Uncertain redshifts: how they are observed, and what the analyst makes of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.numerics.panels import MIN_REDSHIFT, Panels
from sirenscale.physics.cosmology import MAX_REDSHIFT, comoving_distance, volume_element

_REACH = 12.0  # standard deviations at which a galaxy's redshift likelihood is cut
_NODES_PER_SIGMA = 8
_GAIR_CAP = 0.015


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
        return ((_GAIR_CAP / self.sigma) ** (1 / 3) - 1,) if self.scaling == "gair" else ()

    def observer(
        self, z: Floats, depth: float, Om0: float
    ) -> Callable[[np.random.Generator], Floats]:
        """A function that observes the true redshifts `z` afresh at each call."""
        centre, width = z + self.bias, self.width(z)
        grid = np.linspace(0, depth, 1000)
        distance = comoving_distance(grid, Om0)

        def observe(rng: np.random.Generator) -> Floats:
            observed = width * rng.standard_normal(len(z), np.float32)
            observed += centre
            if self.outlier_fraction:
                count = rng.binomial(len(z), self.outlier_fraction)
                stray = np.interp(distance[-1] * np.cbrt(rng.random(count)), distance, grid)
                observed[rng.choice(len(z), count, replace=False)] = stray + self.bias
            return observed

        return observe

    def may_be_outlier(self, observed: Floats, depth: float) -> NDArray[np.bool_]:
        return (observed > 0) & (observed <= depth)

    def to_lattice(self, observed: Floats) -> Floats:
        """A coordinate in which one unit is a small part of the width."""
        if self.scaling in ("z", "1+z"):
            observed = _arcsinh(observed / (MIN_REDSHIFT if self.scaling == "z" else 1))
        return observed * (_NODES_PER_SIGMA / self.sigma)

    def from_lattice(self, nodes: Ints) -> Floats:
        observed: Floats = nodes.astype(float) * (self.sigma / _NODES_PER_SIGMA)
        if self.scaling in ("z", "1+z"):
            return np.sinh(observed) * (MIN_REDSHIFT if self.scaling == "z" else 1)
        return observed


def _arcsinh(x: Floats) -> Floats:
    """Twice as fast as NumPy's, which keeps more digits near 0 than a lattice needs."""
    value = np.square(x)
    value += 1
    np.sqrt(value, out=value)
    value += np.abs(x)
    return np.asarray(np.copysign(np.log(value, out=value), x, out=value))


EXACT = RedshiftError()
GAIR = RedshiftError(0.013, "gair")


class RedshiftPosteriors:
    """p(z | observed) for some observed redshifts (Gair et al. 2023, Eq. 16).

    The prior is uniform in comoving volume, and each is normalised over all z. `observed` is sorted
    and rid of the bias. `within` says which of them an outlier could have given.
    """

    def __init__(
        self, observed: Floats, within: Floats, error: RedshiftError, depth: float, Om0: float
    ) -> None:
        self._observed, self._error, self._depth, self._Om0 = observed, error, depth, Om0
        z = np.geomspace(MIN_REDSHIFT, MAX_REDSHIFT, 4000)
        reach = _REACH * error.width(z)
        low = z[max(np.searchsorted(z + reach, observed[0]) - 1, 0)]
        high = z[min(np.flatnonzero(z - reach <= observed[-1]).max(initial=0) + 1, len(z) - 1)]
        panels = Panels.spanning(low, max(high, 1.001 * low), error.width, error.kinks)
        evidence = (panels.dz * volume_element(panels.z, Om0)) @ self._likelihood(panels.z)

        share = error.outlier_fraction
        stray = share * within * volume_element(np.minimum(np.abs(observed), MAX_REDSHIFT), Om0)
        total = (1 - share) * evidence + stray
        total[total == 0] = np.inf  # no redshift could have given it, so the galaxy is left out
        self._core, self._stray = (1 - share) / total, stray / total
        #: The posteriors are zero outside this range, and smooth but at `breaks`.
        self.z_range = (MIN_REDSHIFT, max(high, depth)) if share else (low, high)
        self.breaks = (*error.kinks, depth) if share else error.kinks

    def _likelihood(self, z: Floats) -> csr_array:
        """Normal(observed; z, width(z)), as a banded matrix (z, observed)."""
        width = self._error.width(z)
        first = np.searchsorted(self._observed, z - _REACH * width)
        count = np.searchsorted(self._observed, z + _REACH * width) - first
        starts = np.append(0, np.cumsum(count))
        columns = np.arange(starts[-1]) + np.repeat(first - starts[:-1], count)
        width = np.repeat(width, count)
        residual = (self._observed[columns] - np.repeat(z, count)) / width
        values = np.exp(-0.5 * residual**2) / (np.sqrt(2 * np.pi) * width)
        return csr_array((values, columns, starts), shape=(len(z), len(self._observed)))

    def mix(self, weight: Floats | csr_array, z: Floats) -> Floats:
        """Σ weight × p(z | observed), for weights (row, observed). Has the shape (row, z)."""
        core = (weight * self._core) @ self._likelihood(z).T
        density = core if isinstance(core, np.ndarray) else core.toarray()
        if self._error.outlier_fraction:
            volume = comoving_distance(self._depth, self._Om0) ** 3 / 3
            density += np.outer(weight @ self._stray, (z < self._depth) / volume)
        # Interpolation weights can be negative, which shows only in the farthest tails.
        return np.maximum(density, 0) * volume_element(z, self._Om0)


class SmoothedCatalogs:
    """Σ_j w_j p(z | observed_j) for several draws of a catalogue (Gair et al. 2023, Eq. 13).

    The galaxies are binned first, so that the smoothing costs the same for any number of them.
    """

    def __init__(
        self,
        draws: Iterable[Floats],
        weight: Floats,
        error: RedshiftError,
        depth: float,
        Om0: float,
    ) -> None:
        binned = [
            _bin(draw - error.bias if error.bias else draw, weight, error, depth) for draw in draws
        ]
        keys, columns = np.unique(np.concatenate([key for key, _ in binned]), return_inverse=True)
        rows = np.repeat(np.arange(len(binned)), [len(key) for key, _ in binned])
        self._weight = np.zeros((len(binned), len(keys)))
        self._weight[rows, columns] = np.concatenate([mass for _, mass in binned])
        observed = error.from_lattice(keys // 2)
        self.posteriors = RedshiftPosteriors(observed, (keys % 2).astype(float), error, depth, Om0)

    @property
    def nbytes(self) -> int:
        return self._weight.nbytes

    def density(self, z: Floats) -> Floats:
        """The weight per unit redshift, with the shape (draw, z)."""
        return self.posteriors.mix(self._weight, z)


def _bin(
    observed: Floats, weight: Floats, error: RedshiftError, depth: float
) -> tuple[Ints, Floats]:
    """Keys 2 × node + (whether an outlier could lie there), and the weight at each."""
    position = error.to_lattice(observed)
    cell = np.floor(position)
    position -= cell
    lowest = int(cell.min())
    keys = cell.astype(np.intp)
    keys -= lowest
    if error.outlier_fraction:
        keys = 2 * keys + error.may_be_outlier(observed, depth)
    if (last := keys.max()) > len(keys):  # most cells are empty
        cells, keys = np.unique(keys, return_inverse=True)
    else:
        cells = np.arange(last + 1)
    # The interpolation weights are cubic in the position, so each cell's moments settle them.
    term, moments = weight.copy(), np.zeros((4, len(cells)))
    for power, moment in enumerate(moments):
        if power:
            term *= position
        np.add.at(moment, keys, term)
    covered, starts = lattice.compact(cells * (1 if error.outlier_fraction else 2), 7)
    mass = np.zeros(len(covered))
    for node, shares in enumerate(lattice.basis(4).T @ moments):
        mass[starts + 2 * node] += shares
    return covered[mass != 0] + 2 * (lowest - 1), mass[mass != 0]
