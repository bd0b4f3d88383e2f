"""Every public name, called in this process on a small input and on a large one."""

import tomllib
from contextlib import suppress
from functools import partial

import inputs
import numpy as np
import real_events
from astropy.table import Table
from harness import best, heading, row, sized
from yardsticks import bare_read, direct_seconds, empty_panels, render

import sirenscale as ss

WITH_A_RANGE = {
    "catalog": {"kind": "uniform"},
    "los": [{"name": "a", "area_deg2": 0.1}],
    "truth": {"Xi0": {"min": 0.5, "max": 2}},
}
OBSERVING_RUN = {
    "catalog": {"kind": "uniform"},
    "los": [{"name": "survey", "area_deg2": 5000}],
    "events": {"detector": "O5"},
    "truth": {"mag_limit": 17},
}


class Luminous(ss.HostModel):
    """A user's own host model."""

    columns = ("abs_mag",)

    def weight(self, galaxies):
        return 10 ** (-0.4 * (galaxies["abs_mag"] + 20))


class Instant(ss.Pipeline):
    """A user's own pipeline, which takes no time."""

    def log_likelihood(self, mock: ss.Mock, H0):
        return -0.5 * ((H0 - 70) / 10) ** 2


def table(beside, floor, cases):
    for case, call in cases.items():
        row(case, best(call), beside, floor)


def functions(folder):
    for count in sized([100, 3000, 10_000_000], [100]):
        heading(f"Functions of {count:,} galaxies")
        on_arrays(count)
    heading("One range")
    seconds, floor = (best(partial(call, WITH_A_RANGE)) for call in (ss.joint_posterior, ss.events))
    row("`joint_posterior`", seconds, "`events`", floor)
    heading("Errors")
    errors(folder)
    heading("One sky map")
    on_a_map(folder)


def on_a_map(folder):
    sky_map, catalog = real_events.made_up(folder)
    measure = partial(ss.measure, real_events.study_of(sky_map, catalog))
    measured = measure()
    floor = best(lambda: (Table.read(sky_map), Table.read(catalog)))
    row("`measure`", best(measure), "reading its two files", floor)
    for plot in (ss.plot_measurement, ss.plot_analyses):
        seconds = best(lambda plot=plot: render(plot(measured)))
        row(
            f"`{plot.__name__}`, as a PNG",
            seconds,
            "empty panels",
            empty_panels(like=plot(measured)),
        )


def on_arrays(count):
    dl, H0, z = inputs.distances(200), np.linspace(40, 120, 161), inputs.redshifts(count)
    weights, nodes = inputs.RNG.random(count), np.linspace(0, 1.5, 300)
    likelihood, each = partial(ss.log_likelihood, dl, H0, z), direct_seconds(200, count, 161)
    hosts = {"abs_mag": -19 - 3 * weights, "f_rate": Luminous()}
    cases = {
        "`log_likelihood`": likelihood,
        "with weights": partial(likelihood, weights),
        "with a `HostModel`": partial(likelihood, **hosts),
    }
    table("direct sum", each, cases)
    seconds = best(partial(ss.single_event_likelihood, dl, z))
    row("`single_event_likelihood` at 200 distances", seconds, "direct sum", each / 161)
    seconds, direct = best(partial(ss.redshift_density, nodes, z)), direct_seconds(300, count, 1)
    row("`redshift_density` at 300 redshifts", seconds, "direct sum", direct)
    seconds = best(partial(ss.detection_probability, z))
    row("`detection_probability`", seconds, "`numpy.exp`", best(partial(np.exp, z)))


def errors(folder):
    """How soon a fault is reported, beside the same call without it."""

    def raising(error, call, *arguments):
        with suppress(error):
            call(*arguments)
            raise AssertionError(f"There was no {error.__name__}.")

    good = inputs.settings("quickstart")
    seconds = best(partial(raising, ss.InputError, ss.load_study, good | {"sede": 1}))
    row("`InputError` for an unknown key", seconds, "no fault", best(partial(ss.load_study, good)))

    store = folder / "damaged.zarr"
    ss.run(inputs.fitted(good), store, progress=False)

    def read():
        ss.open_results(store)["rank"].load()

    intact = best(read)
    next(store.glob("rank/c.*")).write_bytes(b"damaged")
    seconds = best(partial(raising, ss.RunError, read))
    row("`RunError` for a damaged chunk", seconds, "no fault", intact)


def stores(folder):
    studies = {"`quickstart`": inputs.bundled("quickstart", folder)}
    studies |= sized({"the headline campaign": inputs.campaign(folder)}, {})
    for title, study in studies.items():
        heading(f"Functions of {title}")
        store = study.with_suffix(".zarr")
        results = ss.run(study, store, progress=False)
        on_a_study(study)
        on_a_store(study, store, results["los"].values[0])
        diagnostics(store, results)
        plots(store, results)


def on_a_study(file):
    def parse():
        return tomllib.loads(file.read_text("utf-8"))

    cases = {
        "`load_study`": partial(ss.load_study, file),
        "`Study`, from a dict": partial(ss.Study.model_validate, parse()),
    }
    table("parsing the TOML", best(parse), cases)


def on_a_store(study, store, los):
    cases = {
        "`run`, all done": partial(ss.run, study, store, progress=False),
        "`open_results`": partial(ss.open_results, store),
        "`status`": partial(ss.status, store),
        "`verify`": partial(ss.verify, store),
        "`galaxies`": partial(ss.galaxies, store, los),
        "`events`": partial(ss.events, store, los, 1550),
        "`mock`": partial(ss.mock, store, los, 1550),
    }
    table("a bare read of the store", bare_read(store), cases)


def diagnostics(store, results):
    cases = {
        "`summary`": lambda: ss.summary(results),
        "`bias`": lambda: ss.bias(results).compute(),
        "`calibration`": lambda: ss.calibration(results).compute(),
        "`coverage`": lambda: ss.coverage(results).compute(),
        "`pp`": lambda: ss.pp(results).compute(),
        "`shift`": lambda: ss.shift(results).compute(),
        "`budget`": lambda: ss.budget(results),
        "`format_table`, with its `summary`": lambda: ss.format_table(ss.summary(results), "latex"),
    }
    table("loading the summaries", best(results.drop_dims("H0").compute), cases)
    cases = {"`reweight`": lambda: ss.reweight(results, 50, 100)["rank"].compute()}
    table("a bare read of the posteriors", bare_read(store / "log_posterior"), cases)


def plots(store, results):
    los = results["los"].values[0]
    for plot, data in [
        (ss.plot_pp, results),
        (ss.plot_bias, results),
        (ss.plot_precision, results),
        (ss.plot_budget, results),
        (ss.plot_shift, results),
        (ss.plot_verdicts, results),
        (ss.plot_posteriors, results.sel(los=los, realization=0)),
        (ss.plot_galaxies, ss.galaxies(store, los)),
        (ss.plot_events, ss.events(store, los, 1550)),
        (ss.plot_corner, ss.joint_posterior(WITH_A_RANGE)),
        (ss.plot_sky, ss.events(OBSERVING_RUN)),
    ]:
        floor = empty_panels(like=plot(data))
        seconds = best(lambda plot=plot, data=data: render(plot(data)))
        row(f"`{plot.__name__}`, as a PNG", seconds, "empty panels", floor)
