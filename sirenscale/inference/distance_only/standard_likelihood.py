"""The likelihood of H0 (Gair et al. 2023, Eq. 15; Perna et al. 2025, Eq. 12).

    L(H0) = Π_i Σ_j w_j L(x_i | D_j / H0) / Σ_j w_j P_det(D_j / H0)

An event's numerator is H0 F(x_i H0), with F(u) = Σ_j w_j Normal(u; D_j, sigma_dl D_j). With ln F in
a table, the sum over events is a product of two matrices. A bright siren has only its own host in
the numerator.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sirenscale.inference.distance_only.catalog_hosts import CatalogHosts
from sirenscale.inference.distance_only.events import DistanceEvents, Histogram
from sirenscale.inference.distance_only.host_sums import (
    ScaledThresholds,
    log_detected_weight,
    log_event_density,
    log_kernel,
)
from sirenscale.inference.likelihood import SMALLEST_JUMP, Curves, H0Points, Jumps, Likelihood
from sirenscale.inference.observed_catalog import CachedCatalog
from sirenscale.inference.sky_trend import sky_trend
from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import Bools, Floats, Ints, batches
from sirenscale.physics.assumptions import FOLLOW, Analysis
from sirenscale.physics.detectors import DistanceDetector
from sirenscale.physics.hosts import HostModel, log_rates

NO_HOST = "The analysis sees no possible host."
NONE_WITHIN = (
    'With selection = "step" no host lies within the threshold at the least H0, so the likelihood '
    "is infinite. Raise the threshold or H0.min."
)

_TOLERANCE = 1e-3  # of the estimated error of a CDF, which is several times the true one
_REFINEMENTS = 4  # Each one divides the step by three, and so the error by 81.
_SINGLE_RANGE = 1000  # of ln L around its peak, up to which single precision is good to 1e-4
_PEAK = 40  # A posterior has no weight where ln L is so far below its peak.


def lattice_step(detector: DistanceDetector, n_gw: int) -> float:
    """The step of the tables in ln distance and ln H0.

    An eighth of the error keeps a CDF within 1e-4 of the direct sum for 500 events. Errors add up
    over events, so more of them need a finer step.
    """
    return float(min(detector.resolution, 0.3) / 8 * min(1.0, 500 / n_gw) ** (1 / 6))


def jacobian(analysis: Analysis, nodes: Ints, step: float) -> Floats:
    """ln of the factor H0 in an event's numerator, which comes from its normalisation."""
    return np.asarray(nodes * step * (analysis.gw_likelihood == "exact"), float)


@dataclass(frozen=True)
class StandardLikelihood(Likelihood[DistanceEvents]):
    """Each event is analysed with the catalogue of its own line of sight, under a host `model`."""

    catalogs: Sequence[CachedCatalog]
    analysis: Analysis
    model: HostModel
    #: How many times the step has been made finer than `lattice_step`.
    refinement: int = 0

    def narrowest_width(self, events: DistanceEvents) -> float:
        return self.analysis.detector.narrowest_width(events.n_gw[-1])

    def _step(self, n_gw: int) -> float:
        return float(lattice_step(self.analysis.detector, n_gw) / 3**self.refinement)

    def hosts(self, los: int, n_gw: int) -> CatalogHosts:
        """The hosts on one line of sight, as finely as `n_gw` events need them."""
        return CatalogHosts(self.catalogs[los], self.analysis, self.model, self._step(n_gw))

    @property
    def has_jumps(self) -> bool:
        return self.analysis.has_jumps

    @property
    def jumps_vary(self) -> bool:
        return any(catalog.varies for catalog in self.catalogs)

    def jumps(self, events: DistanceEvents) -> Jumps:
        """ln L drops at each H0 that brings a host within the threshold, by its share of weight."""
        parts, n_gw = [], events.n_gw[-1]
        for los in range(len(self.catalogs)):
            z, weight = self.hosts(los, n_gw).exact_galaxies(events.realizations[0])
            size = weight / np.maximum(weight.cumsum(), 1e-300) * n_gw / len(self.catalogs)
            large = size > SMALLEST_JUMP
            H0 = self.analysis.cosmology.scaled_distance(z[large]) / events.thresholds[0]
            parts.append(np.array([H0, size[large]]))
        return Jumps(*np.hstack(parts))

    def curves(self, events: DistanceEvents, points: H0Points) -> Curves:
        """Between galaxies that lie many errors apart, ln F has a sharp corner.

        Where events meet one near the likelihood's peak, which takes a very wrong catalogue, that
        part is done again with a finer step.
        """
        curves, error = self._unrefined(events, points)
        error[curves.failed()] = 0
        rough = np.flatnonzero((error > _TOLERANCE).any(axis=(1, 2)))
        if self.refinement == _REFINEMENTS or not len(rough):
            return curves
        values, finer = curves.values, replace(self, refinement=self.refinement + 1)
        # Realizations that peak at about the same H0 go together, so that their window is narrow.
        rough = rough[np.argsort(values[rough, 0, -1].argmax(axis=-1), kind="stable")]
        for rows in np.array_split(rough, 1 + len(rough) // 32):
            own = values[rows]
            near = own > own.max(axis=-1, keepdims=True) - _PEAK
            window = np.flatnonzero(near[error[rows] > _TOLERANCE].any(axis=0))
            better = finer.curves(events[rows], H0Points(points.values[window])).whole()
            # A curve that was good, and whose peak reaches past the window, must not get a seam.
            inside = near.sum(axis=-1) == near[..., window].sum(axis=-1)
            better -= curves.level[rows]
            own[..., window] = np.where(inside[..., None], better, own[..., window])
            values[rows] = own
        return curves

    def _unrefined(self, events: DistanceEvents, points: H0Points) -> tuple[Curves, Floats]:
        """ln L, and an estimate of the error that the step leaves in each posterior's CDF."""
        interpolate = points.interpolation(self._step(events.n_gw[-1]))
        numerator, denominator, failures = self._sums(events, points)
        if self.analysis.selection == "step":
            values = interpolate(numerator) - denominator
            peak = np.rint(interpolate.position[values.argmax(axis=-1)]).astype(np.intp)
            error = _error(_around(numerator, peak - interpolate.nodes[0]))
            return Curves(values, np.zeros((*peak.shape, 1)), failures), error

        on_nodes = np.subtract(numerator, denominator, out=numerator)
        margin = lattice.CURVE_ORDER // 2 - 1
        summit = _around(on_nodes, margin + on_nodes[..., margin:-margin].argmax(axis=-1))
        level = summit.max(axis=0)
        single = level.size > 1 and (level - summit).max() < _SINGLE_RANGE
        lowered = (on_nodes - level[..., None]).astype(np.float32 if single else float, copy=False)
        return Curves(interpolate(lowered), level[..., None], failures), _error(summit)

    def _sums(
        self, events: DistanceEvents, points: H0Points
    ) -> tuple[Floats, Floats, dict[str, Bools]]:
        """ln of the product of all numerators, ln of that of all denominators, and any failures.

        Both are taken at the nodes from which the `points` are interpolated. But a step in the
        selection is not smooth, so its denominators are taken at the points themselves.
        """
        analysis, step = self.analysis, self._step(events.n_gw[-1])
        histograms, nodes = events.histograms(step), points.interpolation(step).nodes
        pooled = analysis.sky_selection == "pooled"
        H0 = points.values if analysis.selection == "step" else np.exp(step * nodes)
        scaled = ScaledThresholds(tuple(events.thresholds.tolist()), tuple(H0.tolist()))

        numerator = np.empty((*events.shape, len(nodes)))
        numerator[...] = events.n_gw[:, None] * jacobian(analysis, nodes, step)
        if events.z_host is not None:
            numerator += self._known_hosts(events, events.z_host, np.exp(step * nodes))
        denominator = np.zeros((*events.shape, len(H0)))
        whole_sky = np.full((*events.shape[:2], len(H0)), -np.inf) if pooled else np.empty(0)
        none_within, no_host = np.zeros((2, *events.shape), bool)

        def add_denominators(rows: slice, count: Floats, detected: Floats) -> None:
            if (nothing := np.isneginf(detected)).any():
                none_within[rows] |= (count > 0) & nothing.any(axis=-1, keepdims=True)
                detected = np.where(nothing, 0, detected)
            denominator[rows] += count[..., None] * detected[:, :, None]

        follows = analysis.completeness == FOLLOW
        trend = sky_trend(self.catalogs, self.model.factors()[0]) if follows else None
        for los in range(len(self.catalogs)) if pooled else histograms:
            histogram = histograms.get(los)
            own = CatalogHosts(self.catalogs[los], analysis, self.model, step, trend)
            for rows, hosts in own.distributions(events.realizations):
                empty = hosts.weight.sum(axis=1).reshape(-1, 1, 1) == 0
                if empty.any():
                    if histogram:
                        no_host[rows] |= empty & (histogram.count[rows] > 0)
                    if empty.all():
                        continue
                    # Made-up hosts keep the sums finite. No posterior that succeeds uses them.
                    hosts = replace(hosts, weight=hosts.weight + empty[..., 0])
                detected = log_detected_weight(hosts, scaled, analysis)
                if pooled:
                    detected = np.where(empty, -np.inf, detected)
                    whole_sky[rows] = np.logaddexp(whole_sky[rows], detected)
                if histogram and not pooled:
                    add_denominators(rows, histogram.count[rows], detected)
                if histogram and events.z_host is None:
                    u, starts = histogram.products(nodes, step)
                    table = log_event_density(u, hosts, analysis)
                    _sum_over_events(histogram, rows, table, starts, numerator[rows])
        if pooled:
            add_denominators(slice(None), events.n_gw.astype(float), whole_sky)
        failures = {NONE_WITHIN: none_within & ~no_host, NO_HOST: no_host}
        return numerator, denominator, {why: own for why, own in failures.items() if own.any()}

    def _known_hosts(self, events: DistanceEvents, z: Floats, H0: Floats) -> Floats:
        """Σ ln[ψ(z) p(dl × H0 | D(z))] over bright sirens. ψ matters where the rate is fitted."""
        distance, total = (
            self.analysis.cosmology.scaled_distance(z),
            np.zeros((*events.shape, len(H0))),
        )
        for event in range(z.shape[-1]):
            u = events.dl[..., event, None] * H0
            total += log_kernel(u, distance[..., event, None], self.analysis)[:, :, None]
        return np.asarray(total + log_rates(self.model, z).sum(axis=-1)[..., None, None])


def _around(curves: Floats, peak: Ints) -> Floats:
    """Each curve at ten nodes around its `peak`, which run along a new first axis."""
    nodes = curves.shape[-1]
    length = min(10, nodes)
    first = (peak - length // 2).clip(0, nodes - length)
    first += np.arange(0, curves.size, nodes).reshape(peak.shape)
    return np.asarray(curves.take(np.add.outer(np.arange(length), first)))


def _error(summit: Floats) -> Floats:
    """Estimates the error of a posterior's CDF, from ln L at the nodes around its peak.

    Cubic interpolation errs by up to 3/128 of the fourth difference. Only a change of that error
    across the posterior's width moves the CDF, which gives the fifth difference times the width.
    """
    second = np.diff(summit, 2, axis=0)
    fifth = np.abs(np.diff(second, 3, axis=0)).max(axis=0)
    return np.asarray(0.02 * fifth / np.sqrt(1 + np.abs(second).min(axis=0)))


def _sum_over_events(
    histogram: Histogram, rows: slice, table: Floats, starts: Ints, total: Floats
) -> None:
    """Adds the sum of ln F over each row's events to `total` (realization, ..., H0 node)."""
    weight = histogram.rows(rows) if len(table) == 1 else histogram.dense(rows)
    runs = sliding_window_view(table, total.shape[-1], axis=1)
    for nodes in batches(total.shape[-1], max(1, 2**20 // len(starts))):
        part = total[..., nodes]
        if len(table) == 1:
            part += (weight @ runs[0, starts, nodes]).reshape(part.shape)
        else:
            for row, own in enumerate(weight.reshape(*total.shape[:-1], -1)):
                part[row] += own @ runs[row, starts, nodes]
