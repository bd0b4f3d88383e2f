"""The likelihood of H0 (Gair et al. 2023, Eq. 15; Perna et al. 2025, Eq. 12).

    L(H0) = Π_i Σ_j w_j L(x_i | D_j / H0) / Σ_j w_j P_det(D_j / H0)

An event's numerator is H0 F(x_i H0), with F(u) = Σ_j w_j Normal(u; D_j, sigma_dl D_j). With ln F in
a table, the sum over events is a product of two matrices.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sirenscale.errors import InputError
from sirenscale.physics import lattice
from sirenscale.physics.arrays import Floats, Ints
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.catalog import Catalog
from sirenscale.physics.cosmology import scaled_distance
from sirenscale.physics.events import Events, Histogram
from sirenscale.physics.hosts import HostModel
from sirenscale.physics.tables import (
    log_detected_weight,
    log_event_density,
    log_weight_within,
    require_detectable,
)

_TOLERANCE = 1e-3  # of the estimated error, which is several times the true one
_REFINEMENTS = 4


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
) -> Floats:
    """ln L with the shape (realization, threshold, n_gw, H0).

    Each event is analysed with the catalogue of its own line of sight. Between galaxies that lie
    many errors apart ln F has a sharp corner. Where events meet one near the likelihood's peak,
    which takes a very wrong catalogue, that part is done again with a finer step.
    """
    values, error = _on_lattice(events, catalogs, model, analysis, H0, step)
    rough = np.flatnonzero((error > _TOLERANCE).any(axis=(1, 2)))
    if not (refinements and len(rough)):
        return values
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
        own[..., window] = np.where(inside[..., None], finer, own[..., window])
        values[rows] = own
    return values


def _on_lattice(
    events: Events,
    catalogs: Sequence[Catalog],
    model: HostModel,
    analysis: Analysis,
    H0: Floats,
    step: float,
) -> tuple[Floats, Floats]:
    """ln L at `H0`, and an estimate of the error that `step` leaves in each posterior's CDF."""
    position = np.log(H0) / step
    nodes = lattice.curve_nodes(position)
    histograms = events.histograms(step)
    pooled, sharp = analysis.sky_selection == "pooled", analysis.selection == "step"

    numerator = np.zeros((*events.shape, len(nodes)))
    numerator += events.n_gw[:, None] * jacobian(analysis, nodes, step)
    # A step in the selection is not smooth in H0, so it is never interpolated.
    points = len(H0) if sharp else len(nodes)
    denominator = np.zeros((*events.shape, points))
    whole_sky = np.full((*events.shape[:2], points), -np.inf) if pooled else np.empty(0)

    for los, catalog in enumerate(catalogs):
        if los not in histograms and not pooled:
            continue
        stretches = catalog.sources(model, analysis, events.realizations, events.sigma_dl, step)
        for rows, sources in stretches:
            if not sources.weight.any(axis=1).all():
                raise InputError("The analysis sees no possible host.")
            distance = scaled_distance(sources.z, analysis.Om0)
            if sharp:
                detected = log_weight_within(sources, events.thresholds, H0, analysis)
            else:
                reach = np.outer(events.thresholds, np.exp(step * nodes))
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
    if sharp:
        values = lattice.interpolate(numerator, position) - denominator
        peak = np.rint(position[values.argmax(axis=-1)]).astype(np.intp) - nodes[0]
        return values, _error(numerator, peak)
    curves, margin = (
        np.subtract(numerator, denominator, out=numerator),
        lattice.CURVE_ORDER // 2 - 1,
    )
    peak = margin + curves[..., margin:-margin].argmax(axis=-1)
    return lattice.interpolate(curves, position), _error(curves, peak)


def _error(curves: Floats, peak: Ints) -> Floats:
    """Cubic interpolation errs as the fourth difference, and a posterior feels its change."""
    length = min(10, curves.shape[-1])
    first = np.clip(peak.ravel() - length // 2, 0, curves.shape[-1] - length)
    window = curves.take(
        np.add.outer(np.arange(length), first + np.arange(0, curves.size, curves.shape[-1]))
    )
    second = np.diff(window, 2, axis=0)
    fifth = np.abs(np.diff(second, 3, axis=0)).max(axis=0)
    return np.asarray(0.02 * fifth / np.sqrt(1 + np.abs(second).min(axis=0))).reshape(peak.shape)


def _sum_over_events(
    histogram: Histogram, rows: slice, table: Floats, starts: Ints, total: Floats
) -> None:
    """Adds the sum of ln F over each row's events to `total` (realization, ..., H0 node)."""
    weight = histogram.rows(rows) if len(table) == 1 else histogram.dense(rows)
    runs = sliding_window_view(table, total.shape[-1], axis=1)
    width = max(1, 2**20 // len(starts))
    for nodes in (slice(start, start + width) for start in range(0, total.shape[-1], width)):
        part = total[..., nodes]
        if len(table) == 1:
            part += (weight @ runs[0, starts, nodes]).reshape(part.shape)
        else:
            for row, own in enumerate(weight.reshape(*total.shape[:-1], -1)):
                part[row] += own @ runs[row, starts, nodes]
