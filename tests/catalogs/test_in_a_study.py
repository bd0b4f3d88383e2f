"""Files as a study and its store use them."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from astropy import units

import sirenscale as ss
from sirenscale.errors import InputError

TEXT = "z,ra,dec,mag\n0.1,150,2,18\n0.2,151,,19\n0.15,152,3,99\n"


def study(path, **keys):
    los = {"name": "a", "path": str(path), **keys}
    return {"realizations": 2, "events": {"n_gw": 3}, "los": [los]}


def test_a_study_and_its_store_give_positions_and_magnitudes(write, tmp_path):
    own = study(write("a.csv", TEXT))
    ss.run(own, tmp_path / "a.zarr", progress=False)
    galaxies = ss.galaxies(tmp_path / "a.zarr")
    xr.testing.assert_identical(galaxies, ss.galaxies(own))
    found = galaxies[["z", "ra", "dec", "mag"]].to_dataarray()
    expected = [[0.1, 0.15, 0.2], [150, 152, 151], [2, 3, np.nan], [18, np.nan, 19]]
    np.testing.assert_array_equal(found, expected)
    assert galaxies["ra"].attrs["units"] == "deg"


def test_a_gap_in_a_stored_optional_column_is_not_taken_for_a_value_later(write, tmp_path):
    own = study(write("a.csv", TEXT)) | {"truth": {"f_rate": ["uniform"]}}
    ss.run(own, tmp_path / "a.zarr", progress=False)
    own |= {"truth": {"f_rate": ["uniform", "m"]}, "f_rate": {"m": {"column": "mag", "epsilon": 1}}}
    with pytest.raises(InputError, match="the galaxies of 'a' have changed"):
        ss.run(own, tmp_path / "a.zarr", progress=False)


def test_units_may_be_astropys_own_and_must_suit_the_column(write):
    path = write("a.csv", "z,ra,dec\n2997.92458,1,0.5\n")
    galaxies = ss.galaxies(study(path, units={"z": units.km / units.s, "ra": "rad", "dec": "RAD"}))
    assert (galaxies["z"].item(), galaxies["ra"].item()) == pytest.approx((0.01, 57.29578))
    for wrong in ({"ra": "km/s"}, {"z": "Mpc"}, {"dec": "radiant"}):
        with pytest.raises(InputError, match=r"units\.\w+: should be a unit of"):
            ss.galaxies(study(path, units=wrong))


def test_a_host_models_column_may_be_a_number(write, tmp_path):
    own = study(write("a.txt", "0.1 1.5\n0.2 2.5\n"), columns={"z": 0}) | {"truth": {"f_rate": "m"}}
    means = [
        ss.run(own | {"f_rate": {"m": {"column": c, "epsilon": 1}}}, tmp_path / f"{n}.zarr")["mean"]
        for n, c in enumerate([1, "1"])
    ]
    xr.testing.assert_equal(*means)


def test_a_partitioned_dataset_is_named_by_its_folder_or_by_a_glob(tmp_path):
    table = pa.table({"z": [0.1, 0.2, 0.3], "field": ["A", "B", "B"]})
    pq.write_to_dataset(table, tmp_path / "set", partition_cols=["field"])
    (tmp_path / "set" / "_metadata.parquet").touch()
    assert ss.galaxies(study(tmp_path / "set", where={"field": "B"}))["z"].size == 2
    [file] = (tmp_path / "set" / "field=A").iterdir()
    assert ss.galaxies(study(tmp_path / "set/*/*"), f"a/field=A/{file.stem}")["z"].size == 1
