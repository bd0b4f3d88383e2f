import logging

import numpy as np
import pytest
from astropy import units

from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Interval, Request
from sirenscale.errors import InputError

POSITION = ["ra", "dec"]
RADIANS = {"z": [0.1, 0.2, 0.3], "ra": [np.pi, 6.2832, -99], "dec": [np.pi / 4, -1.5, -999]}


@pytest.mark.parametrize(
    ("heading", "value"),
    [("RA (h)", 1), ("ra [Degrees]", 15), ("RA(arcmin)", 900), ("RA (J2000)", 15), ("RAdeg", 15)],
)
def test_a_unit_in_a_name_is_converted_and_other_brackets_are_ignored(read, heading, value):
    galaxies = read(f"z (spec),{heading}\n0.1,{value}\n", needs=["ra"])
    assert (galaxies.z[0], galaxies.columns["ra"][0]) == pytest.approx((0.1, 15))


@pytest.mark.parametrize("request_", [{"needs": POSITION}, {"where": {"dec": Interval(min=-30)}}])
def test_positions_that_could_be_radians_need_a_unit(read, request_):
    with pytest.raises(InputError, match=r'a\.hdf5: .*radians.*units = \{ra = "rad"'):
        read(RADIANS, "a.hdf5", **request_)


@pytest.mark.parametrize(("unit", "dec"), [("rad", 45), ("deg", np.pi / 4)])
def test_the_key_units_settles_it(read, unit, dec):
    galaxies = read(RADIANS, "a.hdf5", POSITION, units=dict.fromkeys(POSITION, unit))
    assert galaxies.columns["dec"][0] == pytest.approx(dec)


def test_doubtful_positions_that_nothing_needs_are_left_out(read, caplog):
    caplog.set_level(logging.INFO)
    galaxies = read(RADIANS, "a.hdf5")
    assert (len(galaxies), galaxies.columns) == (3, {})
    assert "left out the optional ra and dec" in caplog.text


def test_a_tile_near_the_origin_is_in_degrees_like_the_rest_of_its_catalogue(write):
    paths = [write(f"{ra}.csv", f"z,ra,dec\n0.1,{ra},1\n") for ra in (1, 100)]
    request = Request(needs=dict.fromkeys(POSITION, "a test"))
    assert CatalogReader(paths, request).read().columns["ra"].tolist() == [1, 100]


def test_velocities_become_redshifts_and_999_is_a_real_one(read):
    text = "cz\n15\n999\n9999\n12000\n99999\n-300\n"
    galaxies = read(text, columns={"z": "cz"}, units={"z": "km/s"})
    assert galaxies.z == pytest.approx(np.array([15, 999, 9999, 12000]) / 299_792.458)
    with pytest.raises(InputError, match=r'velocities, set units = \{z = "km/s"\}'):
        read(text, columns={"z": "cz"})


@pytest.mark.parametrize("where", [{"cz": Interval(max=5000)}, {"z": Interval(max=0.02)}])
def test_where_is_in_the_studys_unit_for_a_role_and_in_the_files_for_a_name(read, where):
    galaxies = read("cz\n3000\n9000\n", columns={"z": "cz"}, units={"z": "km/s"}, where=where)
    assert galaxies.z == pytest.approx([3000 / 299_792.458])


@pytest.mark.parametrize(
    ("data", "given", "message"),
    [
        ({"z": [0.1], "ra": [1.0] * units.rad}, {"ra": "deg"}, "is in rad, but units.ra says"),
        ({"z": [0.1], "ra": [150.0]}, {"ra": "rad"}, "no row is usable|seems to hold degrees"),
        ({"z": [0.1] * 3, "ra": [3.0, 150, 200]}, {"ra": "rad"}, "'ra' seems to hold degrees"),
        ({"z": [0.1], "ra": [150.0]}, {"z": "km/s"}, "'z' seems to hold redshifts"),
        ({"z": [1.5] * units.Gpc, "ra": [150.0]}, {}, "'z' is in Gpc"),
    ],
)
def test_a_unit_that_cannot_be_true_is_refused(read, data, given, message):
    with pytest.raises(InputError, match=message):
        read(data, "a.fits", ["ra"], units=given)


@pytest.mark.parametrize("unit", ["---", "redshift", "N/A", "None"])
def test_a_unit_that_means_none_is_no_obstacle(read, unit):
    assert read(f"id,z [{unit}]\n1,0.1\n").z.tolist() == [0.1]


def test_viziers_decimal_positions_are_taken_beside_sexagesimal_ones(read):
    text = "_RAJ2000\t_DEJ2000\tRAJ2000\tDEJ2000\tz\n150.0\t+02.0\t10 00 00.0\t+02 00 00\t0.1\n"
    galaxies = read(text, needs=POSITION)
    assert (galaxies.columns["ra"][0], galaxies.columns["dec"][0]) == (150, 2)
    with pytest.raises(InputError, match=r"line 2 has '10 00 00.0' .*decimal degrees"):
        read(text, needs=POSITION, columns={"ra": "RAJ2000"})


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("a.csv", {"ra": ["10:00:00", "10:00:01"]}),
        ("a.csv", {"mag": ["20.5", "faint"]}),
        ("a.csv", {"mag": [-20.0, -21.0]}),
        ("a.csv", {"abs_mag": [20.0, 21.0]}),
        ("a.csv", {"mag_g": [20.0, 21.0], "mag_r": [20.0, 21.0]}),
        ("a.parquet", {"mag": [[20.0, 21.0], [20.0, 21.0]]}),
        ("a.fits", {"mag": [[20.0, 21.0], [20.0, 21.0]]}),
        ("a.fits", {"mag": [1.0, 2.0] * units.Jy}),
        ("a.hdf5", {"mag": [20.0]}),
        ("a.hdf5", {"mag": [20j, 21j]}),
    ],
)
def test_an_optional_column_that_cannot_be_used_is_left_out_and_drops_no_row(read, name, extra):
    galaxies = read({"z": [0.1, 0.2], **extra}, name, k_correction=(0,))
    assert (galaxies.z.tolist(), galaxies.columns) == ([0.1, 0.2], {})
