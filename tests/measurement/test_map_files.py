"""Every form of a map gives the same pixels, and any other file is refused by name."""

import gzip

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from measurement.made_maps import blob, flat, saved

from sirenscale.errors import InputError
from sirenscale.measurement.map_files import read_header, read_map


def in_rows_of_1024(table):
    return Table(
        {name: np.float32(table[name]).reshape(-1, 1024) for name in table.colnames},
        meta=table.meta,
    )


def changed(table, **columns):
    for name, values in columns.items():
        table[name] = values
    return table


FORMS = {
    "nested.fits": lambda: flat(blob()),
    "ring.fits": lambda: flat(blob(), "RING"),
    "finer.fits.gz": lambda: flat(blob(), "RING", order=6),
    "healpy.fits": lambda: in_rows_of_1024(flat(blob())),
    "reversed.fits.gz": lambda: blob()[::-1],
    "unsigned.fits": lambda: changed(blob(), UNIQ=blob()["UNIQ"].astype(np.uint64)),
}


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_pixels_of_the_multi_order_map(name, tmp_path):
    expected = read_map(tmp_path / saved(blob(), tmp_path / "map.fits"))
    found = read_map(tmp_path / saved(FORMS[name](), tmp_path / name))
    assert len(found) == len(expected)
    rows, wanted = (np.argsort(own.directions()[0]) for own in (found, expected))
    found, expected = (vars(own) | vars(own.distances) for own in (found[rows], expected[wanted]))
    for key in ("order", "pixel", "probability", "mu", "sigma", "log_height"):
        np.testing.assert_allclose(found[key], expected[key], rtol=1e-5, atol=1e-5)


def test_compression_is_told_from_the_contents_and_not_from_the_name(tmp_path):
    plain = tmp_path / saved(blob(), tmp_path / "map.fits")
    (tmp_path / "packed.fits").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "unpacked.fits.gz").write_bytes(plain.read_bytes())
    assert len(read_map(tmp_path / "packed.fits")) == len(read_map(tmp_path / "unpacked.fits.gz"))


def test_the_area_is_that_of_a_gaussian(tmp_path):
    sky_map = read_map(tmp_path / saved(blob(radius=8), tmp_path / "map.fits"))
    assert sky_map.area_deg2(0.9) == pytest.approx(2 * np.pi * np.log(10) * 8**2, rel=0.04)


def with_header(table, **header):
    table.meta |= header
    return table


def in_gpc(table):
    table["DISTMU"].unit = "Gpc"
    return table


WRONG = {
    "has no distances, as it lacks DISTMU": lambda: flat(blob())[["PROB"]],
    "has no distances for 100%": lambda: changed(blob(), DISTMU=np.inf),
    "is no sky map": lambda: Table({"z": [0.1]}),
    "RING or NESTED": lambda: with_header(flat(blob()), ORDERING=""),
    "must be equatorial": lambda: with_header(blob(), COORDSYS="G"),
    "12 times a power of 4": lambda: flat(blob())[:1000],
    "overlap": lambda: blob()[[0, *range(len(blob()))]],
    "add up to": lambda: changed(blob(), PROBDENSITY=1.0),
    "is in Gpc": lambda: in_gpc(blob()),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_table_that_is_no_usable_map_is_refused_by_name(cause, tmp_path):
    with pytest.raises(InputError, match=f"wrong.fits: .*{cause}"):
        read_map(tmp_path / saved(WRONG[cause](), tmp_path / "wrong.fits"))


def test_other_files_are_refused_by_name(tmp_path):
    (tmp_path / "page.fits").write_text("<html>Please log in</html>")
    (tmp_path / "empty.fits").touch()
    fits.PrimaryHDU(np.zeros((40, 40))).writeto(tmp_path / "image.fits")
    for name in ("page", "empty", "image"):
        with pytest.raises(InputError, match=f"{name}.fits: it is no sky map"):
            read_header(tmp_path / f"{name}.fits")


@pytest.mark.parametrize("name", ["cut.fits", "cut.fits.gz"])
def test_half_a_download_is_refused(name, tmp_path):
    path = tmp_path / saved(blob(), tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"{name}: .*ownload it again"):
        read_map(path)
