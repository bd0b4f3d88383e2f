"""The input files of the benchmarks. Real galaxies where SIRENSCALE_TEST_DATA has them."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import sirenscale as ss

DATA = Path(os.environ.get("SIRENSCALE_TEST_DATA", "")) / "data"

CAMPAIGN = """\
seed = 1
realizations = 100

[[los]]
name = "cone"
path = "galaxies/*.parquet"

[events]
threshold = [500, 1550, 4250]
n_gw = [100, 200, 500]

[H0]
points = 401

[truth]
f_rate = "fiducial"

[analysis]
f_rate = ["fiducial", "no_luminosity", "no_redshift", "uniform"]
"""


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
    for number in range(263):
        rows = rng.choice(galaxies.sizes["galaxy"], 3000, replace=False)
        table = pa.table({name: galaxies[name].values[rows] for name in ("z", "abs_mag")})
        pq.write_table(table, folder / "galaxies" / f"{number:03d}.parquet")
    (folder / "campaign.toml").write_text(CAMPAIGN)
    return folder / "campaign.toml"


def gair_cone(name):
    """The [[los]] of a cone of Gair et al. 2023: the authors' file, or else its stand-in."""
    [stand_in] = (los for los in ss.load_study("gair2023-exact").los if los.name == name)
    file = DATA / f"micecat_{ {'D11': 451, 'D15': 455, 'D21': 901, 'D25': 905}[name] }.csv"
    return (
        {"name": name, "path": str(file)}
        if file.exists()
        else stand_in.model_dump(exclude_none=True)
    )
