"""The inputs of the benchmarks. Real galaxies where SIRENSCALE_TEST_DATA has them."""

import os
import tomllib
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import tomli_w
from harness import SMALL, sized

import sirenscale as ss
from sirenscale.study.load import bundled_studies

DATA = Path(os.environ.get("SIRENSCALE_TEST_DATA", ""), "data").absolute()
RNG = np.random.default_rng(0)

CAMPAIGN = {
    "seed": 1,
    "realizations": 100,
    "los": [{"name": "cone", "path": "galaxies/*.parquet"}],
    "events": {"threshold": [500, 1550, 4250], "n_gw": [100, 200, 500]},
    "H0": {"points": 401},
    "truth": {"f_rate": "fiducial"},
    "analysis": {"f_rate": ["fiducial", "no_luminosity", "no_redshift", "uniform"]},
}


def redshifts(count):
    return 1.4 * RNG.random(count) ** (1 / 3)


def distances(count):
    return 1550 * RNG.random(count) ** (1 / 3)


def fitted(study):
    """The study's dict as it is, or for a small run with few lines of sight and events."""
    if not SMALL:
        return study
    los = study["los"][0]
    return study | {
        "realizations": 4,
        "los": [los | {"count": 2} if "count" in los else los],
        "events": study.get("events", {}) | {"threshold": 1550, "n_gw": 10},
    }


def saved(study, folder, name="study"):
    """The file of a study, fitted to the size of this run."""
    file = folder / f"{name}.toml"
    file.write_text(tomli_w.dumps(fitted(study)), "utf-8")
    return file


def settings(name):
    """A bundled study's dict."""
    return tomllib.loads(bundled_studies()[name].read_text("utf-8"))


def bundled(name, folder):
    return saved(settings(name), folder, name)


def cone():
    """z and abs_mag of a cone of radius 1°, and where they come from."""
    file = DATA / "micecat_cone.parquet"
    if file.exists():
        reading = {"path": str(file), "columns": {"mag": "r_des_true"}, "k_correction": [0]}
        study = {"los": [{"name": "cone", **reading}], "truth": {"f_rate": "fiducial"}}
        return ss.galaxies(study), file.name
    study = {"catalog": {"kind": "clustered"}, "los": [{"name": "cone", "area_deg2": np.pi}]}
    return ss.galaxies(study), "the clustered universe"


def campaign(folder):
    """A study of the size of Perna et al. 2025: 263 files of 3,000 galaxies."""
    galaxies, rng = cone()[0], np.random.default_rng(0)
    (folder / "galaxies").mkdir()
    for number in range(sized(263, 2)):
        rows = rng.choice(galaxies.sizes["galaxy"], 3000, replace=False)
        table = pa.table({name: galaxies[name].values[rows] for name in ("z", "abs_mag")})
        pq.write_table(table, folder / "galaxies" / f"{number:03d}.parquet")
    return saved(CAMPAIGN, folder, "campaign")


def gair_cone(name):
    """The [[los]] of a cone of Gair et al. 2023: the authors' file, or else its stand-in."""
    number = {"D15": 455, "D21": 901}[name]
    if (file := DATA / f"micecat_{number}.csv").exists():
        return {"name": name, "path": str(file)}
    [stand_in] = (los for los in settings("gair2023-exact")["los"] if los["name"] == name)
    return stand_in
