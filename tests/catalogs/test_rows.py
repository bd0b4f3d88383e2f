import logging

import numpy as np
import pytest

from sirenscale.catalogs.request import Interval
from sirenscale.errors import InputError


def test_unusable_rows_are_dropped_and_counted_by_reason(read, caplog):
    caplog.set_level(logging.INFO)
    z = [np.nan, np.inf, 0, -1, 99, -99, 9.999, 0.5, 0.6, 0.7, 0.8]
    magnitudes = [-20] * 7 + [-99, np.nan, -21, -22]
    data = {
        "z": np.float32(z),
        "M_r": magnitudes,
        "mass": [1] * 10 + [-999],
        "unused": [np.nan] * 11,
    }
    assert read(data, "a.parquet", ["abs_mag", "mass"]).columns["abs_mag"].tolist() == [-21]
    for words in (
        "took z = 'z', abs_mag = 'M_r', mass = 'mass'",
        "2 with 'z' missing or not finite",
        "2 with 'z' ≤ 0",
        "3 with 'z' a sentinel",
        "1 with 'M_r' a sentinel",
        "1 with 'mass' a sentinel",
    ):
        assert words in caplog.text


def test_an_apparent_magnitude_of_zero_or_less_is_a_sentinel(read):
    text = "z,mag\n0.1,18\n0.2,0\n0.3,-1\n0.4,19\n0.5,20\n"
    assert read(text, needs=["abs_mag"], k_correction=(0,)).z.tolist() == [0.1, 0.4, 0.5]
    extra = read(text, k_correction=(0,)).columns["abs_mag"]
    assert np.isnan(extra).tolist() == [False, True, True, False, False]


def test_an_extra_column_drops_no_row(read):
    galaxies = read("z,abs_mag\n0.1,-20\n0.2,99\n0.3,\n")
    np.testing.assert_array_equal(galaxies.columns["abs_mag"], [-20, np.nan, np.nan])


@pytest.mark.parametrize(
    ("values", "needs", "message"),
    [
        ({"z": [17.2, 21.5]}, [], "'z' holds 21.5, which cannot be a redshift"),
        ({"z": [14.2, 17.5]}, [], "'z' seems to hold magnitudes"),
        ({"z_cmb": [3000.0, 15000.0]}, [], "'z_cmb' holds 15000.*velocities"),
        ({"z": [-20.0, -21.0]}, [], "no row is usable: dropped 2 with 'z' ≤ 0"),
        ({"z": [0.1], "M_r": [19.0]}, ["abs_mag"], "'M_r' seems to hold apparent magnitudes"),
        ({"z": [0.1], "mag": [-19.0]}, ["mag"], "'mag' seems to hold absolute magnitudes"),
        ({"z": ["near", "far"]}, [], "a row has 'near' in column 'z'"),
        ({"z": [[0.1, 0.2]]}, [], "'z' holds an array in each row"),
    ],
)
def test_a_column_that_holds_something_else_is_refused_by_name(read, values, needs, message):
    with pytest.raises(InputError, match=f"a.fits: .*{message}"):
        read(values, "a.fits", needs)


def test_where_includes_its_limits_in_the_precision_of_the_file(read):
    data = {"z_spec": np.float32([0.05, 0.1, 0.3, 0.4, 500])}
    for key in ("z_spec", "z"):
        assert read(data, "a.parquet", where={key: Interval(0.1, 0.3)}).z == pytest.approx(
            [0.1, 0.3]
        )


def test_where_means_the_files_own_column_before_a_role(read):
    text = "z,redshift\n17.5,0.1\n21.5,0.2\n"
    galaxies = read(text, columns={"z": "redshift"}, where={"z": Interval(max=20)})
    assert galaxies.z.tolist() == [0.1]
