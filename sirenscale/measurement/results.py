"""Gathers the events' likelihoods, and makes a labelled Dataset of them and their posterior."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import softmax

from sirenscale.errors import InputError
from sirenscale.inference.posterior.stored import STORED_SUMMARIES, summarise_stored
from sirenscale.measurement.analyses import Analyses
from sirenscale.measurement.events import Event
from sirenscale.measurement.numerator import LOG_ZERO
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.highest_density import mode_and_interval
from sirenscale.store import variables
from sirenscale.study.cube import coordinate, describe
from sirenscale.study.quantities import HUBBLE_UNIT

#: Posteriors are summarised on so many even points, however few are stored. The narrowest event
#: that is taken spans a step of them at H0 = 50, under a prior from 20 to 220.
FINE_POINTS = 2001
#: The probability of an event's sky area, and that of the interval of H0.
AREA_LEVEL, INTERVAL_LEVEL = 0.9, 0.683
#: The most events times analyses. Each keeps about 10 kB until all events are known.
MAX_LIKELIHOODS = 100_000

_DESCRIPTIONS = {
    "event": ("event", "1"),
    "file": ("sky map", "1"),
    "has_counterpart": ("whether the host is known", "1"),
    "area_deg2": ("90% sky area", "deg2"),
    "n_galaxies": ("catalogued galaxies in the 90% area, at any redshift", "1"),
    "log_likelihood": (
        "natural logarithm of the likelihood, normalised over the prior",
        "ln(Mpc s/km)",
    ),
    "log_selection": ("natural logarithm of the likelihood's denominator, plus a constant", "1"),
    "catalog_share": ("probability that the host is in the catalogue", "1"),
    "log_mass_correction": ("term of the log posterior that would remove mass_pull", "1"),
    "mass_pull": ("shift of the mean that comes from leaving out the events' masses", HUBBLE_UNIT),
    "mode": ("posterior mode", HUBBLE_UNIT),
    "low": ("start of the shortest 68.3% interval", HUBBLE_UNIT),
    "high": ("end of the shortest 68.3% interval", HUBBLE_UNIT),
}


class Results:
    """Curves are given as (analysis, point): at the stored points of H0, and then the fine ones."""

    def __init__(self, analyses: Analyses, events: list[Event]) -> None:
        self._analyses, self._events, self._H0 = analyses, events, analyses.campaign.cube.H0
        self._step = (self._H0[-1] - self._H0[0]) / (FINE_POINTS - 1)
        self._total = np.zeros((len(analyses.labels), len(self._H0) + FINE_POINTS))
        self._correction = np.zeros_like(self._total)
        self._excluded = np.zeros((len(analyses.labels), FINE_POINTS), bool)
        self._rows: list[tuple[Any, ...]] = []

    def add(self, log_numerator: Floats, selection: Floats, share: Floats, n_galaxies: int) -> None:
        """Adds the next event. `share` is the part of its numerator that the catalogue gives.

        `selection` holds the result of `RealHosts.selection` for each analysis.
        """
        log_selection, correction = selection[:, 0], selection[:, 1]
        stored, values = len(self._H0), log_numerator - log_selection
        values -= values.max(axis=1, keepdims=True)
        area = np.trapezoid(np.exp(values[:, stored:].clip(-80)), dx=self._step)
        values -= np.log(area)[:, None]
        self._total += values
        self._correction += correction
        self._excluded |= log_numerator[:, stored:] < LOG_ZERO / 2
        curves = values[:, :stored], log_selection[:, :stored], share[:, stored:]
        self._rows.append((*(curve.astype(np.float32) for curve in curves), n_galaxies))

    def dataset(self) -> xr.Dataset:
        fine, events, axes = self._total[:, len(self._H0) :], self._events, self._analyses.axes
        for labels, curve, excluded in zip(
            self._analyses.labels, fine, self._excluded, strict=True
        ):
            if excluded[curve.argmax()]:
                where = f" with {describe(labels)}" if labels else ""
                raise InputError(
                    f"No H0 gives every event a possible host{where}. "
                    "The analysis excludes true hosts, by its completeness, hosts or z_max."
                )
        found = dict(zip(STORED_SUMMARIES, summarise_stored(fine, np.zeros(1)).T, strict=True))
        ends = [mode_and_interval(curve, INTERVAL_LEVEL) for curve in fine]
        places = dict(zip(("mode", "low", "high"), np.transpose(ends), strict=True))
        places |= {name: found[name] for name in ("mean", "median")}
        corrected = summarise_stored(fine + self._correction[:, len(self._H0) :], np.zeros(1))
        pull = found["mean"] - corrected[:, STORED_SUMMARIES.index("mean")]
        log_evidence = found["log_evidence"] + np.log(self._step)
        log_likelihood, log_selection, shares, n_galaxies = zip(*self._rows, strict=True)
        posterior = softmax(fine, axis=1)

        def spread(values: Any, before: list[str], after: list[str]) -> xr.Variable:
            """Gives the analyses their own dimensions, between those `before` and `after`."""
            shape = [len(events)] * len(before) + [*map(len, axes.values())] + [-1] * len(after)
            return xr.Variable([*before, *axes, *after], np.reshape(values, shape))

        measured = xr.Dataset(
            {
                "log_likelihood": spread(log_likelihood, ["event"], ["H0"]),
                "log_selection": spread(log_selection, ["event"], ["H0"]),
                "log_posterior": spread(
                    self._total[:, : len(self._H0)] - log_evidence[:, None], [], ["H0"]
                ),
                **{
                    name: spread(self._H0[0] + self._step * own, [], [])
                    for name, own in places.items()
                },
                "std": spread(self._step * found["std"], [], []),
                "log_mass_correction": spread(self._correction[:, : len(self._H0)], [], ["H0"]),
                "mass_pull": spread(self._step * pull, [], []),
                "catalog_share": spread(
                    [np.vecdot(own, posterior) for own in shares], ["event"], []
                ),
                "area_deg2": ("event", [event.sky_map.area_deg2(AREA_LEVEL) for event in events]),
                "n_galaxies": ("event", list(n_galaxies)),
                "has_counterpart": ("event", [event.counterpart is not None for event in events]),
                "file": ("event", coordinate([str(event.path) for event in events])),
            },
            {
                "event": coordinate([event.name for event in events]),
                **{name: coordinate(labels) for name, labels in axes.items()},
                "H0": self._H0,
            },
        )
        for name, variable in measured.variables.items():
            if name in _DESCRIPTIONS:
                variable.attrs = dict(
                    zip(("long_name", "units"), _DESCRIPTIONS[str(name)], strict=True)
                )
            else:
                variable.attrs = variables.attributes(str(name), self._analyses.campaign)
        return measured
