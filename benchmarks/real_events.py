"""`measure` on 100 sky maps, beside the time that Astropy takes to read them.

The maps are copies of the public ones in SIRENSCALE_TEST_DATA, or else of a made-up one.
"""

import gzip
import time
from functools import partial

import healpy
import inputs
import numpy as np
import pandas as pd
import tomli_w
from astropy.io import fits
from astropy.table import Table
from harness import SMALL, command, heading, row, sized

import sirenscale as ss

FLAT = [
    "GW170817_skymap.fits.gz",
    "GW170814_LALInference.fits.gz",
    "S190814bv_LALInference.v1.fits.gz",
]
MULTI_ORDER = [
    "GW170817.multiorder.fits",
    "GW170818.multiorder.fits",
    "GW231223_032836_GWTC4.fits.gz",
    "simulated_bayestar_101.multiorder.fits",
]


def made_up(folder):
    """The path of a map around one direction, and that of a uniform catalogue."""
    pixel = np.arange(3072)
    density = np.exp(20 * healpy.pix2vec(16, pixel, nest=True)[0])
    table = Table({"UNIQ": 4**5 + pixel, "PROBDENSITY": density / density.mean() / (4 * np.pi)})
    table["DISTMU"], table["DISTSIGMA"], table["DISTNORM"] = 150.0, 30.0, 1 / (150**2 + 30**2)
    table.write(folder / "made_up.fits", overwrite=True)
    u = inputs.RNG.random((3, sized(67_000, 1000)))
    sky = {"ra": 360 * u[1], "dec": np.degrees(np.arcsin(2 * u[2] - 1)), "Ks": 11.0}
    pd.DataFrame({"z": 0.05 * np.cbrt(u[0]), **sky}).to_csv(folder / "made_up.csv", index=False)
    return folder / "made_up.fits", folder / "made_up.csv"


def write_copies(maps, count, folder):
    """Each copy has its own time and distances, as `measure` takes no event twice."""
    folder.mkdir()
    for place, path in enumerate(maps):
        with fits.open(path) as file:
            for number in range(place, count, len(maps)):
                file[1].header["MJD-OBS"] = 60_000.5 + number
                file[1].data["DISTMU"] *= 1 + 1e-5 * (number + 1)
                opener = partial(gzip.open, compresslevel=1) if path.suffix == ".gz" else open
                with opener(
                    folder / f"{number}.fits{'.gz' * (path.suffix == '.gz')}", "wb"
                ) as copy:
                    file.writeto(copy)


def study_of(maps, catalog, **analysis):
    function = {"phi_star": 0.0116, "M_star": -23.39, "alpha": -1.09, "M_faint": -19}
    return {
        "catalog": {"path": str(catalog), "columns": {"mag": "Ks"}, "k_correction": [0]},
        "events": {"skymaps": str(maps), "detector": "O3"},
        "analysis": {"mag_limit": 11.5, "completeness": "K", **analysis},
        "luminosity_function": {"K": function},
    }


def cpu_time(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def compare(title, maps, catalog, folder):
    count, file = sized(100, 2), folder.with_suffix(".toml")
    write_copies(maps, count, folder)
    heading(f"{count} maps, {title}, in CPU time")
    study = partial(study_of, folder / "*", catalog)
    ss.measure(study_of(next(folder.glob("0.*")), catalog))  # This imports and compiles.

    def read():
        for path in folder.iterdir():
            Table.read(path, memmap=False)

    one = cpu_time(partial(ss.measure, study()))
    row("`ss.measure`", one, "`Table.read` of each", cpu_time(read))
    if SMALL:
        return
    hosts = ["uniform", "fiducial", "no_luminosity", "no_redshift"]
    many = study(f_rate=hosts, masses=["gwtc3", "bns"], Om0=[0.25, 0.3])
    row("with 16 analyses", cpu_time(partial(ss.measure, many)), "one analysis", one)
    file.write_text(tomli_w.dumps(many), "utf-8")
    timing = command("measure", file, "-o", file.with_suffix(".zarr"))
    print(f"\nWith 16 analyses, the command takes {timing.gigabytes:.2f} GB.")


def speed(folder):
    public = inputs.DATA / "skymaps"
    if SMALL or not public.is_dir():
        sky_map, catalog = made_up(folder)
        compare("made up", [sky_map], catalog, folder / "maps")
        return
    mixes = {"all multi-order": MULTI_ORDER, "one in ten flat": [*MULTI_ORDER * 7, *FLAT][1:]}
    for title, names in mixes.items():
        maps = [public / name for name in names]
        compare(title, maps, inputs.DATA / "2mpp.csv", folder / str(len(names)))
