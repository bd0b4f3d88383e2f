"""What the analyst makes of uncertain redshifts: a posterior for each galaxy, and their sum."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from sirenscale.numerics.arrays import Bools, Floats, Ints
from sirenscale.numerics.binning import bin_points
from sirenscale.numerics.panels import MIN_REDSHIFT, Panels
from sirenscale.physics.cosmology import MAX_REDSHIFT, Cosmology
from sirenscale.physics.redshift_errors import RedshiftError
from sirenscale.physics.smooth_density import RedshiftPrior

# A galaxy's redshift likelihood is cut at so many standard deviations, where it is 1e-31.
_CUT = 12.0
# Cubic interpolation of a Gaussian between so many nodes per standard deviation is good to 2e-5.
_NODES_PER_SIGMA = 8


@dataclass(frozen=True, eq=False)
class RedshiftModel:
    """All that the analyst assumes of a catalogue's redshifts."""

    error: RedshiftError
    prior: RedshiftPrior
    #: Outliers are given redshifts that are uniform in this cosmology's volume, up to `depth`.
    cosmology: Cosmology
    depth: float

    @property
    def nbytes(self) -> int:
        return self.prior.nbytes

    def scale(self, z: Floats) -> Floats:
        """The change of redshift over which a posterior varies, near each z."""
        return np.asarray(np.minimum(self.error.width(z), self.prior.density.scale(z)))

    @property
    def _kinds(self) -> int:
        return 2 if self.error.outlier_fraction else 1

    @property
    def groups(self) -> int:
        """Galaxies are binned in groups: by their class, and by whether they may be outliers."""
        return self._kinds * len(self.prior.density.per_volume)

    def locate(self, observed: Floats, classes: Ints | None) -> tuple[Floats, Ints | None]:
        """Each galaxy's place among evenly spaced nodes, and its group if there are several."""
        error, group = self.error, classes
        observed = observed - error.bias if error.bias else observed
        if error.outlier_fraction:
            stray = error.may_be_outlier(observed, self.depth)
            group = np.add(stray, 0 if classes is None else 2 * classes, dtype=np.intp)
        return _to_nodes(observed, error), group

    def posteriors(self, nodes: Ints, group: Ints) -> "RedshiftPosteriors":
        """Those of galaxies that `locate` would put exactly at these nodes, which are sorted."""
        classes, may_be_outlier = np.divmod(group, self._kinds)
        return RedshiftPosteriors(
            _from_nodes(nodes, self.error), classes, may_be_outlier == 1, self
        )


class RedshiftPosteriors:
    """p(z | observed) ∝ p(observed | z) × prior(z), for some observed redshifts.

    This is Gair et al. 2023, Eq. 16, with any prior. `observed` is sorted and rid of the bias.
    For each one, `classes` gives its row in the prior, and `may_be_outlier` says whether an outlier
    could have been given that redshift.
    """

    def __init__(
        self, observed: Floats, classes: Ints, may_be_outlier: Bools, model: RedshiftModel
    ) -> None:
        self._observed, self.classes, self._model = observed, classes, model
        error, prior = model.error, model.prior.density
        low, high = self._range_of_likelihoods()
        panels = Panels.spanning(low, high, model.scale, error.kinks)
        evidence = panels.dz @ self._joint_density(panels.z)

        #: The posteriors are zero outside `z_range`, and smooth but at the redshifts `breaks`.
        self.z_range, self.breaks = (low, high), error.kinks
        as_outlier = np.zeros(len(observed))
        if share := error.outlier_fraction:
            # An outlier's observed redshift says nothing, so its posterior is the prior. One
            # that is uniform has no end of its own, and takes the catalogue's depth.
            start, end = prior.z_range
            self._end = model.depth if end >= MAX_REDSHIFT else end
            self.z_range, self.breaks = (start, max(high, self._end)), (*error.kinks, self._end)
            whole = Panels.spanning(start, max(self._end, 1.001 * start), prior.scale)
            self._prior_total = prior(whole.z) @ whole.dz
            background = model.cosmology.volume_element(np.abs(observed).clip(0, MAX_REDSHIFT))
            background *= may_be_outlier / model.cosmology.volume(model.depth)
            as_outlier = share * background * self._prior_total[classes]
        total = (1 - share) * evidence + as_outlier
        total[total < 1e-280] = np.inf  # No redshift could have given it, so it is left out.
        self._ordinary_share = (1 - share) / total
        #: The chance that each is an outlier.
        self.outlier_share = as_outlier / total

    def _range_of_likelihoods(self) -> tuple[float, float]:
        """The true redshifts that the prior allows, and that could give any of the observed."""
        start, end = self._model.prior.density.z_range
        z = np.geomspace(start, max(end, 1.001 * start), 4000)
        margin = _CUT * self._model.error.width(z)
        first = np.clip(np.searchsorted(z + margin, self._observed[0]) - 1, 0, len(z) - 2)
        last = np.flatnonzero(z - margin <= self._observed[-1]).max(initial=0) + 1
        return z[first], z[np.clip(last, first + 1, len(z) - 1)]

    def _joint_density(self, z: Floats) -> csr_array:
        """Normal(observed; z, width(z)) × prior(z), as a banded matrix (z, observed)."""
        width = self._model.error.width(z)
        first = np.searchsorted(self._observed, z - _CUT * width)
        count = np.searchsorted(self._observed, z + _CUT * width) - first
        starts = np.append(0, np.cumsum(count))
        columns = np.arange(starts[-1]) + np.repeat(first - starts[:-1], count)
        rows = np.repeat(np.arange(len(z)), count)
        height = self._model.prior.density(z) / (np.sqrt(2 * np.pi) * width)
        residual = (self._observed[columns] - z[rows]) / width[rows]
        values = np.exp(-0.5 * residual**2) * height[self.classes[columns], rows]
        return csr_array((values, columns, starts), shape=(len(z), len(self._observed)))

    def if_ordinary(self, z: Floats) -> csr_array:
        """The part of each posterior in which the galaxy is no outlier, as (observed, z)."""
        return csr_array((self._joint_density(z) * self._ordinary_share).T)

    def if_outlier(self, z: Floats) -> Floats:
        """The posterior of an outlier of each class, as (class, z). It is 0 if there are none."""
        prior = self._model.prior.density(z)
        if not self._model.error.outlier_fraction:
            return np.zeros_like(prior)
        total = np.where(self._prior_total > 0, self._prior_total, np.inf)
        return np.asarray(prior * (z < self._end) / total[:, None])

    def mix(self, weight: Floats | csr_array, z: Floats) -> Floats:
        """Σ weight × p(z | observed), for weights (row, observed). It has the shape (row, z)."""
        ordinary = (weight * self._ordinary_share) @ self._joint_density(z).T
        density = ordinary if isinstance(ordinary, np.ndarray) else ordinary.toarray()
        if self._model.error.outlier_fraction:
            prior = self.if_outlier(z)
            by_class = (self.outlier_share * (self.classes == np.arange(len(prior))[:, None])).T
            density += (weight @ by_class) @ prior
        # Interpolation weights can be negative, which shows only in the farthest tails.
        return np.asarray(np.maximum(density, 0))


class SmoothedCatalogs:
    """Σ_j w_j p(z | observed_j) for several observations of one catalogue.

    This is Gair et al. 2023, Eq. 13. The galaxies are binned first, so that the smoothing costs
    the same for any number of them.
    """

    def __init__(
        self, observations: Iterable[Floats], weight: Floats, model: RedshiftModel
    ) -> None:
        self.model = model

        def binned(observed: Floats) -> tuple[Ints, Floats]:
            position, group = model.locate(observed, model.prior.classes)
            return bin_points(position, weight, group, model.groups)

        all_keys, all_weights = zip(*map(binned, observations), strict=True)
        keys, columns = np.unique(np.concatenate(all_keys), return_inverse=True)
        rows = np.repeat(np.arange(len(all_keys)), list(map(len, all_keys)))
        self._weight = np.zeros((len(all_keys), len(keys)))
        self._weight[rows, columns] = np.concatenate(all_weights)
        self.posteriors = model.posteriors(*np.divmod(keys, model.groups))

    @property
    def nbytes(self) -> int:
        return self._weight.nbytes + self.model.nbytes

    def density(self, z: Floats) -> Floats:
        """The weight per unit redshift, with the shape (observation, z)."""
        return self.posteriors.mix(self._weight, z)


def _to_nodes(observed: Floats, error: RedshiftError) -> Floats:
    """Observed redshifts in a coordinate in which the error has about the same width everywhere."""
    if error.scaling in ("z", "1+z"):
        observed = _arcsinh(observed / (MIN_REDSHIFT if error.scaling == "z" else 1))
    return observed * (_NODES_PER_SIGMA / error.sigma)


def _from_nodes(nodes: Ints, error: RedshiftError) -> Floats:
    """The inverse of `_to_nodes`."""
    observed: Floats = nodes.astype(float) * (error.sigma / _NODES_PER_SIGMA)
    if error.scaling in ("z", "1+z"):
        return np.sinh(observed) * (MIN_REDSHIFT if error.scaling == "z" else 1)
    return observed


def _arcsinh(x: Floats) -> Floats:
    """This is twice as fast as NumPy's, which keeps more digits near 0 than binning needs."""
    value = np.square(x)
    value += 1
    np.sqrt(value, out=value)
    value += np.abs(x)
    return np.asarray(np.copysign(np.log(value, out=value), x, out=value))
