"""An observing run: O5 on a file of galaxies that cover an octant."""

import pstats
import time

import healpy
import inputs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w
from harness import duration, fresh_run, heading, python, row, sized
from stages import cumulative_seconds

import sirenscale as ss
from sirenscale.physics import snr_detector
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.masses import Masses, chirp_mass_density

HOST_MODELS = ["fiducial", "no_luminosity", "no_redshift", "uniform"]
#: The functions of each stage, as (module, name). They must not call each other.
STAGES = {
    "reading and checking the file": [("plan", "make_plan")],
    "binning the galaxies": [("survey", "true_hosts"), ("survey", "host_density")],
    "simulating events": [("detections", "simulate")],
    "the events' pixels": [("discs", "discs_around")],
    "the integrals over orientation, and the mass nodes": [("events", "kernels")],
    "the hosts in each event's pixels": [("survey_density", "towards")],
    "the sums over masses and distances": [("sums", "numerators")],
    "adding up events, and checking their errors": [
        ("likelihood", "_accumulate"),
        ("likelihood", "_matters"),
    ],
    "ranks and moments": [("summaries", "summarise")],
    "writing": [("chunk", "write")],
}


def octant(folder, count):
    """A file with the redshifts and magnitudes of the cone, scattered evenly over an octant."""
    cone, rng, file = inputs.cone()[0], np.random.default_rng(0), folder / f"{count}.parquet"
    schema = pa.schema(dict.fromkeys(("z", "abs_mag", "ra", "dec"), pa.float32()))
    with pq.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for start in range(0, count, 2**21):
            size = min(count - start, 2**21)
            rows = rng.integers(cone.sizes["galaxy"], size=size)
            columns = {
                "z": cone["z"].values[rows] * rng.uniform(0.99, 1.01, size),
                "abs_mag": cone["abs_mag"].values[rows],
                "ra": rng.uniform(0, 90, size),
                "dec": np.degrees(np.arcsin(rng.random(size))),
            }
            writer.write_table(pa.table(columns).cast(schema, safe=False))
    return file


def study(file, hosts="everywhere", n_gw=200, realizations=2000):
    """The file of a study, beside that of the galaxies."""
    keys = {
        "realizations": sized(realizations, 2),
        "los": [{"name": "octant", "path": str(file)}],
        "events": {"detector": "O5", "n_gw": sized(n_gw, min(n_gw, 10))},
        "truth": {"f_rate": "fiducial", "hosts": hosts},
        "analysis": {"f_rate": HOST_MODELS},
    }
    path = file.with_name("study.toml")
    path.write_text(tomli_w.dumps(keys), "utf-8")
    return path


def plain_seconds(file):
    """For one event's numerator by plain quadrature, once each galaxy's pixel and bin are known.

    The galaxies go into 400 bins of redshift, and the mass takes 40 nodes at each of 161 H0.
    """
    galaxies, events = pq.read_table(file).to_pandas(), ss.events(study(file, "catalog"))
    directions = healpy.ang2vec(galaxies["ra"].values, galaxies["dec"].values, lonlat=True)
    edges = np.geomspace(galaxies["z"].min(), 1.001 * galaxies["z"].max(), 401)
    bins, z = edges[1:].searchsorted(galaxies["z"]), np.sqrt(edges[1:] * edges[:-1])[:, None]
    distance = MICE_COSMOLOGY.scaled_distance(z) / np.linspace(40, 120, 161)[:, None, None]
    detector, prior = snr_detector.SnrDetector(), chirp_mass_density(Masses())
    theta, noise = np.linspace(0, 1, 200), np.linspace(-5, 5, 40)
    start, count = time.process_time(), sized(10, 1)
    for event in events.to_dataframe().head(count).itertuples():
        drop = 1 - directions @ healpy.ang2vec(event.ra, event.dec, lonlat=True)
        drop *= snr_detector.concentration(event.area_deg2)
        hosts = np.bincount(bins[drop < 8], np.exp(-drop[drop < 8]), len(z))[:, None]
        log_mass = np.log(event.chirp_mass) + detector.mass_error(event.snr) * noise
        weight = hosts * np.interp(log_mass - np.log1p(z), *prior) * np.exp(-(noise**2) / 2)
        best = event.snr * np.geomspace(0.1, 100, 400)
        misfit = (event.snr - np.outer(best, theta)) ** 2
        misfit += ((event.theta - theta) / detector.theta_error(event.snr)) ** 2
        curve = np.exp(-misfit / 2) @ snr_detector.orientation_density(theta)
        terms = np.interp(np.exp(detector.log_loudness(log_mass)) / distance, best, curve)
        np.einsum("hzm,zm->h", terms, weight)
    return (time.process_time() - start) / count


def speed(folder):
    file, store = octant(folder, sized(1_600_000, 20_000)), folder / "run.zarr"
    fresh_run(study(file, realizations=2), store, "-j", 1)  # numba compiles once, after an install
    plain = sized(200, 10) * plain_seconds(file)
    heading(f"O5 on an octant, with galaxies from {inputs.cone()[1]}")
    for hosts in sized(("everywhere", "catalog"), ("everywhere",)):
        timing = fresh_run(study(file, hosts), store, "-j", 1)
        total = ss.status(store)["total"]
        notes = f"{duration(timing.seconds / total)} a posterior, in {timing.gigabytes:.2f} GB"
        row(f'`run -j 1`, `hosts = "{hosts}"`', timing.seconds, "direct sum", total * plain, notes)

    run = ["run", study(file), "-o", folder / "profiled.zarr", "-j", 1]
    python("-m", "cProfile", "-o", folder / "profile", "-m", "sirenscale", *run)
    stats = pstats.Stats(str(folder / "profile"))
    parts = {
        stage: sum(cumulative_seconds(stats, *function) for function in functions)
        for stage, functions in STAGES.items()
    }
    parts["imports and all the rest"] = stats.total_tt - sum(parts.values())
    print("\n| Stage, in one profiled process | Time | Share |\n|---|--:|--:|")
    for stage, seconds in parts.items():
        print(f"| {stage} | {seconds:.1f} s | {seconds / stats.total_tt:.0%} |")


def scale(folder):
    """The cost of an event after set-up is the difference between a long run and a short one."""
    heading("The cost of one event for four analyses, after set-up")
    store, first = folder / "run.zarr", None
    cases = [(1.6, 200), (1.6, 10_000), (20, 200), (200, 200)]
    for millions, n_gw in sized(cases, cases[:1]):
        file = octant(folder, int(millions * sized(10**6, 1000)))
        realizations = sized(400_000 // n_gw, 2)
        short = fresh_run(study(file, n_gw=1, realizations=1), store, "-j", 1)
        long = fresh_run(study(file, n_gw=n_gw, realizations=realizations), store, "-j", 1)
        each = abs(long.seconds - short.seconds) / (realizations * n_gw)
        first = first or each
        notes = f"set-up takes {duration(short.seconds)}; {long.gigabytes:.2f} GB at most"
        row(f"{millions:g} million galaxies, {n_gw:,} events", each, "the first", first, notes)
        file.unlink()
