"""`ss.log_likelihood` with a detector: the likelihood of an observing run, on bare arrays."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from sirenscale.api.arguments import Call, read_vector
from sirenscale.errors import InputError
from sirenscale.inference.likelihood import Likelihood
from sirenscale.inference.observing_run.events import RunEvents
from sirenscale.inference.observing_run.likelihood import likelihood_of
from sirenscale.inference.observing_run.numerator import Population
from sirenscale.inference.smooth_hosts import AssumedRedshifts
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.footprint import Footprint, directions_at
from sirenscale.physics.hosts import HostModel, host_weights, own_weights, rates
from sirenscale.physics.snr_detector import Observed
from sirenscale.study.checks import MAX_RUN_EVENTS
from sirenscale.surveys.pixel_tables import PixelTables, cell_order
from sirenscale.surveys.scratch import in_memory
from sirenscale.surveys.sorted_galaxies import Weighted
from sirenscale.surveys.stretched_density import stretched
from sirenscale.surveys.survey_density import SurveyDensity
from sirenscale.surveys.uncertain_galaxies import SpreadGalaxies, UncertainRedshifts

#: The least and the greatest value of each column. The limits of theta are far in its noise.
_RANGES = {
    "snr": (0, 1e12),
    "chirp_mass": (1e-30, 1e6),
    "theta": (-30, 30),
    "ra": (-360, 360),
    "dec": (-90, 90),
    "area_deg2": (1e-30, np.inf),
}


def read_events(table: Any, threshold: float) -> RunEvents:
    """From anything that gives columns by name: a dict, a Dataset, a DataFrame or a Table."""
    columns = []
    for name in Observed._fields:
        try:
            values = table[name]
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"With a detector, the events are a table with the columns "
                f"{', '.join(Observed._fields)}, as ss.events gives it. There is no {name}."
            ) from None
        columns.append(read_vector(values, name, *_RANGES[name]))
        if len(columns[-1]) != (count := len(columns[0])):
            raise InputError(f"{name} has {len(columns[-1]):,} values, and snr has {count:,}.")
    if count > MAX_RUN_EVENTS:
        raise InputError(f"There are {count:,} events; the limit is {MAX_RUN_EVENTS:,}.")
    if (quietest := columns[0].min(initial=np.inf)) < threshold:
        raise InputError(f"snr holds {quietest:g}, which is below the threshold of {threshold:g}.")
    observed = Observed(*(values[None, None] for values in columns))
    return RunEvents(observed, np.array([threshold]), np.array([count]))


def read_likelihood(call: Call) -> Likelihood[RunEvents]:
    analysis, detector = call.analysis, call.analysis.snr_detector
    assert detector is not None
    if analysis.completeness:
        raise InputError(
            "With a detector, ss.log_likelihood takes the galaxies as the only hosts, since it "
            "does not know their footprint. Run a study for completeness."
        )
    for name in ("ra", "dec"):
        read_vector(call.catalog.load().galaxies.columns[name], name, *_RANGES[name])
    density = cache(
        partial(_uncertain_hosts if analysis.redshift_error.sigma else _exact_hosts, call)
    )

    def population(fixed: Analysis) -> Population:
        hosts = stretched(density(fixed.f_rate), analysis, fixed)
        return Population(hosts, fixed.masses, detector, fixed.cosmology)

    return likelihood_of(analysis, population)


def _exact_hosts(call: Call, model: HostModel) -> SurveyDensity:
    analysis, galaxies = call.analysis, call.catalog.load().galaxies
    galaxies = replace(galaxies, z=galaxies.z - analysis.redshift_error.bias)
    hosts = galaxies[galaxies.z > 0].below(analysis.z_max)
    ra, dec, weight = hosts.columns["ra"], hosts.columns["dec"], host_weights(model, hosts)
    return SurveyDensity.of_galaxies(hosts.z, ra, dec, weight, analysis.cosmology)


def _uncertain_hosts(call: Call, model: HostModel) -> SurveyDensity:
    analysis, galaxies = call.analysis, call.catalog.load().galaxies
    directions = directions_at(galaxies.columns["ra"], galaxies.columns["dec"])
    piece = Weighted(galaxies.z, own_weights(model, galaxies), directions)
    assumed = call.catalog.get(AssumedRedshifts.of(analysis, model))
    redshifts = UncertainRedshifts(
        assumed, partial(rates, model), analysis.z_max, analysis.cosmology
    )
    order = cell_order(len(galaxies), Footprint.around(directions))
    hosts = SpreadGalaxies(in_memory, "", order, lambda: [(piece, None)], redshifts)
    has_hosts = hosts.span[0] <= hosts.span[1]
    return SurveyDensity(PixelTables(in_memory, "", hosts) if has_hosts else None, None)
