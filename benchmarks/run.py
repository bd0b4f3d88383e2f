"""Every benchmark, as Markdown tables. Run it on a machine that does nothing else.

    python benchmarks/run.py [SECTION ...]

Each time stands beside a baseline or a floor from the same run. With SIRENSCALE_TEST_DATA the
galaxies are those of MICE; without it, stand-ins.
"""

import compileall
import pstats
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import inputs
import numpy as np
from baseline import direct_sum, direct_sum_with_kernels
from harness import bare_write, best, command, duration, fresh_run, heading, python, row, size
from threadpoolctl import threadpool_limits

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.physics import inference
from sirenscale.study.load import bundled_studies

RNG = np.random.default_rng(0)


def redshifts(count):
    return 1.4 * RNG.random(count) ** (1 / 3)


def distances(count):
    return 1550 * RNG.random(count) ** (1 / 3)


@cache
def direct_seconds(n_gw=200, galaxies=3000, points=401, dtype=np.float32):
    """One posterior by the direct sum. A long one is timed on fewer points, and scaled."""
    timed = int(np.clip(3e8 // (n_gw * galaxies), 1, points))
    arrays = distances(n_gw), np.linspace(40, 120, timed), redshifts(galaxies), np.ones(galaxies)
    return best(partial(direct_sum, *arrays, dtype=dtype)) * points / timed


@cache
def imports():
    return best(
        lambda: python("-c", "import numpy, scipy.special, zarr, xarray, dask.array, pydantic")
    )


def against_direct(case, timing, posteriors, each, cores, beside="direct sum"):
    cost = duration(timing.seconds * cores / posteriors)
    notes = f"{cost} a posterior and core, {timing.gigabytes:.2f} GB"
    row(case, timing.seconds, beside, each * posteriors, notes, cores)


def headline(folder):
    heading(f"946,800 posteriors, with galaxies from {inputs.cone()[1]}")
    study, store = inputs.campaign(folder), folder / "campaign.zarr"
    one = fresh_run(study, store, "-j", 1)
    two = sorted((fresh_run(study, store, "-j", 2) for _ in range(3)), key=lambda t: t.seconds)[1]
    against_direct("`run -j 2`, median of 3", two, 946_800, direct_seconds(), 2)
    against_direct(
        "the same", two, 946_800, direct_seconds(dtype=float), 2, "direct sum in float64"
    )
    against_direct("`run -j 1`", one, 946_800, direct_seconds(), 1)
    written = size(store)
    floor = imports() + bare_write(written, folder)
    row(
        "`run -j 2`",
        two.seconds,
        "imports and a bare write",
        floor,
        f"{written / 1e9:.2f} GB written",
    )
    paths = str(study), str(folder / "python.zarr")
    script = f"import sirenscale as ss; ss.run(*{paths!r}, workers=2)"
    against_direct("`ss.run(workers=2)`", python("-c", script), 946_800, direct_seconds(), 2)

    heading("Commands on that campaign")
    (folder / "bad.toml").write_text("sede = 1")
    interpreter = best(lambda: python("-c", "pass"))
    row("`--help`", best(lambda: command("--help")), "starting Python", interpreter)
    row(
        "a bad study",
        best(lambda: command("run", folder / "bad.toml", status=2)),
        "starting Python",
        interpreter,
    )
    row("`init`", best(lambda: command("init")), "starting Python", interpreter)
    for name, arguments in {
        "`plan`": ("plan", study),
        "`status`": ("status", store),
        "`run`, all done": ("run", study, "-o", store),
        "`summary`": ("summary", store),
    }.items():
        row(name, best(partial(command, *arguments)), "imports", imports())
    read = best(lambda: [len(file.read_bytes()) for file in store.rglob("c.*")], 1)
    row("`verify`", command("verify", store).seconds, "imports and a bare read", imports() + read)


def stages(folder):
    print("\n### Where that campaign's time goes, in one profiled process\n")
    study, profile = inputs.campaign(folder), folder / "profile"
    python(
        "-m",
        "cProfile",
        "-o",
        profile,
        "-m",
        "sirenscale",
        "run",
        study,
        "-o",
        folder / "a.zarr",
        "-j",
        1,
    )
    stats = pstats.Stats(str(profile))

    def seconds(file, function):
        own = [
            row[3]
            for key, row in stats.stats.items()
            if (Path(key[0]).stem, key[2]) == (file, function)
        ]
        return max(own)

    parts = {
        "reading and checking the files": seconds("plan", "make_plan"),
        "simulating events": seconds("simulate", "simulate"),
        "tables of ln F and of P_det": seconds("tables", "log_event_density")
        + seconds("tables", "log_detected_weight"),
        "histograms and matrix products": seconds("events", "histograms")
        + seconds("likelihood", "_sum_over_events"),
        "interpolating to the two grids": seconds("lattice", "interpolate"),
        "ranks and moments": seconds("posterior", "summarise"),
        "compressing, writing and syncing": seconds("task", "write"),
    }
    parts["the rest of the tasks"] = seconds("task", "run_task") - sum(list(parts.values())[1:])
    parts["imports, creating the store, the final table"] = stats.total_tt - sum(parts.values())
    print("| Stage | Time | Share |\n|---|--:|--:|")
    for name, own in parts.items():
        print(f"| {name} | {own:.1f} s | {own / stats.total_tt:.0%} |")


def perna(folder):
    heading("Perna et al. 2025")
    store = folder / "perna.zarr"
    subsampled = fresh_run("perna2025", store, "-j", 2)
    against_direct("`perna2025`", subsampled, 946_800, direct_seconds(), 2)
    against_direct(
        "the same",
        subsampled,
        946_800,
        direct_seconds(points=161),
        2,
        "direct sum on its 161 points",
    )
    study = ss.load_study("perna2025").model_dump(exclude_none=True)
    study["catalog"]["subsample"] = "all"
    for case, source in (("every galaxy", study), ("`perna2025-full`: both", "perna2025-full")):
        timing = fresh_run(source, store, "-j", 2)
        row(case, timing.seconds, "`perna2025`", subsampled.seconds, f"{timing.gigabytes:.2f} GB")


def gair(folder):
    heading("Uncertain redshifts")
    store, catalog = folder / "gair.zarr", {"kind": "clustered"}
    study = {"catalog": catalog, "truth": {"redshift_error": "gair"}}
    dense = study | {"los": [inputs.gair_cone("D15")], "realizations": 10_000}
    two = fresh_run(dense, store, "-j", 2)
    arrays = distances(200), np.linspace(40, 120, 161), redshifts(48_028)
    for dtype in ("float32", "float64"):
        each = best(partial(direct_sum_with_kernels, *arrays, dtype=dtype))
        beside = f"direct sum with kernels, {dtype}"
        against_direct("D15, 10,000 realizations", two, 10_000, each, 2, beside)


def full(folder):
    heading("The full likelihood")
    store = folder / "full.zarr"
    study = {"catalog": {"kind": "clustered"}, "truth": {"redshift_error": "gair"}}
    sparse = study | {"los": [inputs.gair_cone("D21")], "analysis": {"redshift_likelihood": "full"}}
    for sigma_dl in (0.1, 0.2):
        timing = fresh_run(
            sparse | {"realizations": 100, "events": {"sigma_dl": sigma_dl}}, store, "-j", 1
        )
        draws = ss.open_results(store)["ess"].mean().values
        beside = f"{400:,} exact-redshift direct sums"
        against_direct(
            f"D21, full, sigma_dl = {sigma_dl} (ESS {draws:.0f})",
            timing,
            100,
            400 * direct_seconds(200, 944, 161),
            1,
            beside,
        )


def scaling(folder):
    heading("A long run")
    study = ss.load_study("perna2025").model_dump(exclude_none=True) | {"realizations": 400}
    one, two = (fresh_run(study, folder / "long.zarr", "-j", workers) for workers in (1, 2))
    row("`perna2025` with 400 realizations, `-j 1`", one.seconds, "`-j 2`", two.seconds)


def features(folder):
    heading("What each feature costs, in `ss.run`")
    base = {
        "realizations": 1000,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 1, "count": 4}],
        "events": {"threshold": [1550, 4250], "n_gw": [100, 200]},
        "truth": {"f_rate": "fiducial"},
        "f_rate": {"free": {"epsilon": {"min": 0, "max": 3}, "gamma": 1.82}},
    }
    counter = iter(range(10**6))

    def seconds(study, repeats=3):
        return best(
            lambda: ss.run(study, folder / f"{next(counter)}.zarr", workers=1, progress=False),
            repeats,
        )

    plain = seconds(base)
    limited = {
        "truth": {"f_rate": "fiducial", "mag_limit": 21},
        "analysis": {"completeness": "mice"},
    }
    row("completeness", seconds(base | limited), "none", plain)

    calls, original = [], inference.log_likelihood
    inference.log_likelihood = lambda *a, **k: calls.append(a[0].dl.size) or original(*a, **k)
    marginalised = seconds(base | {"analysis": {"f_rate": "free"}}, 1)
    inference.log_likelihood = original
    nodes = sum(calls) / (4 * 1000 * 2 * 200)
    row("epsilon marginalised", marginalised, "fixed", plain, f"{nodes:.0f} nodes on average")


def shapes(folder):
    heading("Other shapes, on one core")
    base = {"catalog": {"kind": "clustered", "subsample": 3000}, "realizations": 10_000}
    base["los"] = [{"name": "a", "area_deg2": 0.1}]
    models = {f"m{n}": {"epsilon": n / 10} for n in range(30)}
    for case, change in {
        "100,000 realizations": {"realizations": 100_000},
        "1,000,000 realizations": {"realizations": 1_000_000},
        "5,000 lines of sight with 10": {
            "realizations": 10,
            "los": [base["los"][0] | {"count": 5000}],
        },
        "10,000 events": {"realizations": 2000, "events": {"n_gw": 10_000}},
        "`sigma_dl = 0.02`": {"events": {"sigma_dl": 0.02}},
        "2,001 points": {"realizations": 50_000, "H0": {"points": 2001}},
        "30 host models": {"f_rate": models, "analysis": {"f_rate": list(models)}},
    }.items():
        study = ss.load_study(base | change)
        posteriors = make_plan(study).manifest.campaign.cube.posteriors
        each = direct_seconds(study.events.n_gw, 3000, study.H0.points)
        against_direct(
            case, fresh_run(base | change, folder / "shape.zarr", "-j", 1), posteriors, each, 1
        )


def studies(folder):
    heading("The bundled studies, on one core")
    for name in bundled_studies():
        plan, store = make_plan(name), folder / "study.zarr"
        timing, written = fresh_run(name, store, "-j", 1), size(store)
        floor = imports() + bare_write(written, folder)
        notes = (
            f"`plan` is {plan.cpu_seconds / timing.seconds:.1f}× in time, "
            f"{plan.new_bytes / written:.1f}× in size"
        )
        row(f"`{name}`", timing.seconds, "imports and a bare write", floor, notes)


def functions(folder):
    heading("Functions")
    dl, H0 = distances(200), np.linspace(40, 120, 161)
    for count in (100, 3000, 10_000_000):
        z, w = redshifts(count), RNG.random(count)
        each = direct_seconds(200, count, 161)
        row(
            f"`log_likelihood`, {count:,} galaxies",
            best(partial(ss.log_likelihood, dl, H0, z)),
            "direct sum",
            each,
        )
        row("with weights", best(partial(ss.log_likelihood, dl, H0, z, w)), "direct sum", each)
        row(
            "`single_event_likelihood` at 200 distances",
            best(partial(ss.single_event_likelihood, dl, z)),
            "direct sum",
            each / 161,
        )
        row(
            "`redshift_density` at 300 redshifts",
            best(partial(ss.redshift_density, np.linspace(0, 1.5, 300), z)),
            "direct sum",
            direct_seconds(300, count, 1),
        )
        row(
            "`detection_probability`",
            best(partial(ss.detection_probability, z)),
            "`numpy.exp`",
            best(partial(np.exp, z)),
        )
    store = folder / "quickstart.zarr"
    ss.run("quickstart", store, progress=False)
    read = best(lambda: [file.read_bytes() for file in store.rglob("*") if file.is_file()])
    for name, call in {
        "load_study": partial(ss.load_study, "quickstart"),
        "open_results": partial(ss.open_results, store),
        "status": partial(ss.status, store),
        "galaxies": partial(ss.galaxies, store, "10deg2/000"),
        "events": partial(ss.events, store, "10deg2/all", 1550),
    }.items():
        row(f"`{name}` on `quickstart`", best(call), "a bare read of its store", read)


def script(name, _):
    print(f"\n### {name}.py\n", flush=True)
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=False)


SECTIONS = {
    section.__name__: section
    for section in (
        headline,
        stages,
        perna,
        gair,
        full,
        scaling,
        features,
        shapes,
        studies,
        functions,
    )
} | {name: partial(script, name) for name in ("sky_cut", "diagnostics", "scale")}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    threadpool_limits(1)
    compileall.compile_dir(Path(ss.__file__).parent, quiet=1)  # as an install does
    for chosen in sys.argv[1:] or SECTIONS:
        with tempfile.TemporaryDirectory() as scratch:
            SECTIONS[chosen](Path(scratch))
