"""The likelihood of H0 (Gair et al. 2023, Eq. 15; Perna et al. 2025, Eq. 12).

    L(H0) = Π_i Σ_j w_j L(x_i | D_j / H0) / Σ_j w_j P_det(D_j / H0)

An event's numerator is H0 F(x_i H0), with F(u) = Σ_j w_j Normal(u; D_j, sigma_dl D_j). With ln F in
a table, the sum over events is a product of two matrices.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sirenscale.errors import InputError
from sirenscale.inference.events import Events, Histogram
from sirenscale.inference.host_sums import (
    log_detected_weight,
    log_event_density,
    log_weight_within,
    require_detectable,
)
from sirenscale.inference.observed_catalog import Catalog
from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import AnyFloats, Floats, Ints, batches
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.hosts import HostModel

_TOLERANCE = 1e-3  # of the estimated error, which is several times the true one
_REFINEMENTS = 4
_SINGLE_RANGE = 1000  # of ln L around its peak, up to which single precision is good to 1e-4


class Curves(NamedTuple):
    """ln L is `values` + `level`. Apart from its level, a peak is exact enough in float32."""

    #: (realization, threshold, n_gw, H0)
    values: AnyFloats
    #: (realization, threshold, n_gw, 1)
    level: Floats

    def whole(self) -> Floats:
        return np.asarray(self.values + self.level)


def lattice_step(sigma_dl: float, n_gw: int) -> float:
    """The step in ln distance and ln H0. Errors add up over events, so more need a finer one."""
    return float(min(sigma_dl, 0.3) / 8 * min(1.0, 500 / n_gw) ** (1 / 6))


def jacobian(analysis: Analysis, nodes: Ints, step: float) -> Floats:
    """ln of the factor H0 in an event's numerator, which comes from the normalisation."""
    return np.asarray(nodes * step * (analysis.gw_likelihood == "exact"), float)


def log_likelihood(
    events: Events,
    catalogs: Sequence[Catalog],
    model: HostModel,
    analysis: Analysis,
    H0: Floats,
    step: float,
    refinements: int = _REFINEMENTS,
) -> Curves:
    """ln L at `H0`. Each event is analysed with the catalogue of its own line of sight.

    Between galaxies that lie many errors apart ln F has a sharp corner. Where events meet one near
    the likelihood's peak, which takes a very wrong catalogue, that part is done again with a finer
    step.
    """
    curves, error = _with_step(events, catalogs, model, analysis, H0, step)
    rough = np.flatnonzero((error > _TOLERANCE).any(axis=(1, 2)))
    if not (refinements and len(rough)):
        return curves
    values = curves.values
    rough = rough[np.argsort(values[rough, 0, -1].argmax(axis=-1), kind="stable")]
    for rows in np.array_split(rough, 1 + len(rough) // 32):
        own = values[rows]
        near = own > own.max(axis=-1, keepdims=True) - 40
        window = np.flatnonzero(near[error[rows] > _TOLERANCE].any(axis=0))
        finer = log_likelihood(
            events[rows], catalogs, model, analysis, H0[window], step / 3, refinements - 1
        )
        # A curve that was good, and whose peak reaches past the window, must not get a seam.
        inside = near.sum(axis=-1) == near[..., window].sum(axis=-1)
        better = finer.whole() - curves.level[rows]
        own[..., window] = np.where(inside[..., None], better, own[..., window])
        values[rows] = own
    return curves


def _with_step(
    events: Events,
    catalogs: Sequence[Catalog],
    model: HostModel,
    analysis: Analysis,
    H0: Floats,
    step: float,
) -> tuple[Curves, Floats]:
    """ln L at `H0`, and an estimate of the error that `step` leaves in each posterior's CDF."""
    position = np.log(H0) / step
    nodes = lattice.curve_nodes(position)
    numerator, denominator = _sums(events, catalogs, model, analysis, H0, nodes, step)
    if analysis.selection == "step":
        values = lattice.interpolate(numerator, position) - denominator
        peak = np.rint(position[values.argmax(axis=-1)]).astype(np.intp) - nodes[0]
        return Curves(values, np.zeros((*peak.shape, 1))), _error(_around(numerator, peak))

    on_nodes = np.subtract(numerator, denominator, out=numerator)
    margin = lattice.CURVE_ORDER // 2 - 1
    summit = _around(on_nodes, margin + on_nodes[..., margin:-margin].argmax(axis=-1))
    level = summit.max(axis=0)
    single = level.size > 1 and (level - summit).max() < _SINGLE_RANGE
    lowered = (on_nodes - level[..., None]).astype(np.float32 if single else float, copy=False)
    return Curves(lattice.interpolate(lowered, position), level[..., None]), _error(summit)


def _sums(
    events: Events,
    catalogs: Sequence[Catalog],
    model: HostModel,
    analysis: Analysis,
    H0: Floats,
    nodes: Ints,
    step: float,
) -> tuple[Floats, Floats]:
    """ln of the product of all numerators, and of all denominators, at H0 = exp(step × nodes).

    A step in the selection is not smooth, so its denominators are taken at `H0` itself.
    """
    histograms = events.histograms(step)
    pooled, sharp = analysis.sky_selection == "pooled", analysis.selection == "step"
    reach = np.outer(events.thresholds, H0 if sharp else np.exp(step * nodes))

    numerator = np.empty((*events.shape, len(nodes)))
    numerator[...] = events.n_gw[:, None] * jacobian(analysis, nodes, step)
    denominator = np.zeros((*events.shape, reach.shape[1]))
    whole_sky = np.full((len(numerator), *reach.shape), -np.inf) if pooled else np.empty(0)

    for los, catalog in enumerate(catalogs):
        if los not in histograms and not pooled:
            continue
        stretches = catalog.sources(model, analysis, events.realizations, events.sigma_dl, step)
        for rows, sources in stretches:
            if not sources.weight.any(axis=1).all():
                raise InputError("The analysis sees no possible host.")
            distance = scaled_distance(sources.z, analysis.Om0)
            if sharp:
                detected = log_weight_within(sources, reach, analysis.Om0)
            else:
                detected = log_detected_weight(distance, sources.weight, reach, events.sigma_dl)
            if pooled:
                whole_sky[rows] = np.logaddexp(whole_sky[rows], detected)
            else:
                require_detectable(detected > -np.inf, events.thresholds, H0)
                denominator[rows] += histograms[los].count[rows, ..., None] * detected[:, :, None]
            if los in histograms:
                u, starts = histograms[los].products(nodes, step)
                table = log_event_density(u, distance, sources.weight, events.sigma_dl, analysis)
                _sum_over_events(histograms[los], rows, table, starts, numerator[rows])
    if pooled:
        require_detectable(whole_sky > -np.inf, events.thresholds, H0)
        denominator = events.n_gw[:, None] * whole_sky[:, :, None]
    return numerator, denominator


def _around(curves: Floats, peak: Ints) -> Floats:
    """Each curve at ten nodes around its `peak`, which run along a new first axis."""
    nodes = curves.shape[-1]
    length = min(10, nodes)
    first = (peak - length // 2).clip(0, nodes - length)
    first += np.arange(0, curves.size, nodes).reshape(peak.shape)
    return np.asarray(curves.take(np.add.outer(np.arange(length), first)))


def _error(summit: Floats) -> Floats:
    """Cubic interpolation errs as the fourth difference, and a posterior feels its change."""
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
