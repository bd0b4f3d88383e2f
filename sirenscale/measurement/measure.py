"""From a study of real events to each event's likelihood and the combined posterior."""

import os
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr

from sirenscale.errors import InputError
from sirenscale.inference.likelihood import H0Points
from sirenscale.measurement.analyses import Analyses
from sirenscale.measurement.events import Event, read_events
from sirenscale.measurement.hosts import RealHosts
from sirenscale.measurement.numerator import LOG_ZERO, MapSums
from sirenscale.measurement.results import AREA_LEVEL, FINE_POINTS, MAX_LIKELIHOODS, Results
from sirenscale.measurement.study import RealStudyLike, load_real_study
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.store import measurements
from sirenscale.store.scratch_folder import ScratchFolder
from sirenscale.study.cube import describe


def measure(study: RealStudyLike, store: str | os.PathLike[str] | None = None) -> xr.Dataset:
    """H0 from the sky maps of real events, for each analysis of a study file or a dict.

    The result has `log_likelihood` (event, ..., H0) and `log_posterior` (..., H0), with their
    summaries. With a `store` it is saved there too, in place of any earlier measurement.
    """
    analyses = Analyses(load_real_study(study))
    if store is not None:
        measurements.require_free(store)
    events = read_events(analyses.study)
    if (count := len(events) * len(analyses.labels)) > MAX_LIKELIHOODS:
        raise InputError(
            f"{len(events):,} events under {len(analyses.labels):,} analyses give {count:,} "
            f"likelihoods; the limit is {MAX_LIKELIHOODS:,}."
        )
    with TemporaryDirectory(prefix="sirenscale-") as folder:
        measured = _measure(analyses, events, RealHosts(analyses, ScratchFolder(Path(folder))))
    measured.attrs = {
        "study": analyses.study.as_json(),
        "sirenscale_version": version("sirenscale"),
    }
    if store is not None:
        measurements.write(measured, store)
    return measured


def _measure(analyses: Analyses, events: list[Event], hosts: RealHosts) -> xr.Dataset:
    stored = analyses.campaign.cube.H0
    points = H0Points(np.append(stored, np.linspace(stored[0], stored[-1], FINE_POINTS)))
    results = Results(analyses, events)
    selections = np.array(
        [[hosts.selection(own, points) for own in row] for row in analyses.assumed]
    )
    for event, counts in zip(events, _galaxy_counts(events, hosts), strict=True):
        numerators = _numerators(event, analyses, hosts, counts, points)
        for labels, (log_numerator, _) in zip(analyses.labels, numerators, strict=True):
            if log_numerator.max() < LOG_ZERO / 2:
                raise InputError(
                    f"{event.name} has no possible host at any H0"
                    f"{f' with {describe(labels)}' if labels else ''}. The analysis excludes its "
                    "host, by its completeness, hosts or z_max, or by the prior on H0."
                )
        results.add(
            np.array([own for own, _ in numerators]),
            selections[:, event.group],
            np.array([share for _, share in numerators]),
            n_galaxies=round(float(event.sky_map.in_region(AREA_LEVEL) @ counts)),
        )
    return results.dataset()


def _galaxy_counts(events: list[Event], hosts: RealHosts) -> list[Ints]:
    """The number of the catalogue's galaxies in each pixel of each map, from one pass over them."""
    counts = [np.zeros(len(event.sky_map), np.intp) for event in events]
    for directions in hosts.directions():
        for event, own in zip(events, counts, strict=True):
            first, stop = event.sky_map.directions()
            rows = first.argsort()  # A search is several times as fast in order.
            own[rows] += directions.searchsorted(stop[rows]) - directions.searchsorted(first[rows])
    return counts


def _numerators(
    event: Event, analyses: Analyses, hosts: RealHosts, counts: Ints, points: H0Points
) -> list[tuple[Floats, Floats]]:
    """For each analysis: ln N at the `points`, and the share of N that catalogued galaxies give."""
    assumed = [groups[event.group] for groups in analyses.assumed]
    if host := event.counterpart:
        sums = MapSums(event.sky_map[np.array([event.sky_map.row_at(host.ra, host.dec)])], points)
        no_share = np.full(len(points.values), np.nan)
        return [
            (sums.log_at_points(sums.of_counterpart(host, own.analysis)), no_share)
            for own in assumed
        ]
    sums, wanted, found = MapSums(event.sky_map, points), list(map(hosts.of, assumed)), {}
    for own, parts in sums.of_hosts(dict.fromkeys(wanted), counts > 0).items():
        total = sums.log_at_points(parts.sum(axis=0))
        found[own] = total, np.exp((sums.log_at_points(parts[0]) - total).clip(max=0))
    return [found[own] for own in wanted]
