import io
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from sirenscale.catalogs.formats import contents
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Request
from sirenscale.errors import InputError

NAMES = ["a.parquet", "a.fits", "a.hdf5", "a.h5", "a.csv", "a.txt"]
PACKED = ["a.csv.gz", "a.csv.bz2", "a.txt.xz", "a.fits.gz", "a.parquet.gz", "a.hdf5.gz"]


def columns(rows=50):
    rng = np.random.default_rng(1)
    return {
        "z": rng.uniform(0.01, 2, rows),
        "abs_mag": -np.arange(rows, dtype=np.float32) / 8 - 18,
        "kind": rng.choice(["GALAXY", "QSO"], rows),
        "central": rng.random(rows) < 0.7,
        "flag": rng.integers(0, 2, rows, np.int16),
    }


@pytest.mark.parametrize("name", NAMES + PACKED)
def test_every_format_gives_the_same_galaxies_in_small_batches(read, monkeypatch, name):
    monkeypatch.setattr(contents, "BATCH_ROWS", 7)
    monkeypatch.setattr(contents, "BATCH_BYTES", 200)
    data = columns()
    where = {"kind": "galaxy", "central": True, "flag": 0}
    galaxies = read(data, name, ["abs_mag"], where=where)
    rows = np.flatnonzero((data["kind"] == "GALAXY") & data["central"] & (data["flag"] == 0))
    rows = rows[np.argsort(data["z"][rows])]
    np.testing.assert_array_equal(galaxies.z, data["z"][rows], strict=True)
    magnitudes = data["abs_mag"][rows].astype(float)
    np.testing.assert_array_equal(galaxies.columns["abs_mag"], magnitudes, strict=True)


@pytest.mark.parametrize("name", [*NAMES, "a.csv.gz", "a.fits.gz"])
def test_mangled_files_give_galaxies_or_an_input_error(write, read, name):
    rng = np.random.default_rng(2)
    whole = write(name, columns()).read_bytes()
    pieces = [b"", b"\n", b",", b";", b'"', b"#", b" ", b"\r", b"\0", b"\xff", b"9" * 400, b"-"]
    refusals = 0
    for _ in range(60):
        data = bytearray(whole[: rng.integers(len(whole))] if rng.random() < 0.15 else whole)
        for place in rng.integers(len(data) + 1, size=rng.integers(1, 9)):
            piece = pieces[rng.integers(len(pieces))]
            data[place : place + 1] = rng.bytes(1) if rng.random() < 0.7 else piece
        try:
            galaxies = read(bytes(data), name, ["abs_mag"], where={"kind": "QSO"})
        except InputError as error:
            assert name in str(error) and "\n" not in str(error) and len(str(error)) < 1000
            refusals += 1
        else:
            assert 0 < galaxies.z[0] <= galaxies.z[-1] <= 20
            assert np.isfinite(galaxies.columns["abs_mag"]).all()
    assert refusals


@pytest.mark.parametrize("head", [b"", b"PAR1", b"SIMPLE  =", b"\x89HDF\r\n\x1a\n", b"z\n0.1\n"])
def test_random_bytes_are_refused(read, head):
    rng = np.random.default_rng(3)
    for _ in range(20):
        with pytest.raises(InputError, match="galaxies"):
            read(head + rng.bytes(3000))


@pytest.mark.parametrize("name", ["a.parquet", "a.fits", "a.hdf5", "a.csv.bz2"])
def test_a_truncated_file_is_refused(write, read, name):
    whole = write(name, columns(1000)).read_bytes()
    with pytest.raises(InputError, match="cannot be read"):
        read(whole[: len(whole) // 2], name)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    for path in (tmp_path / "absent.csv", tmp_path):
        with pytest.raises(InputError, match=f"{path.name}: .*file or a glob"):
            CatalogReader([path], Request()).read()


@pytest.mark.parametrize(
    "mass",
    [
        pa.array([4, None, 6]),
        pa.array([Decimal("4.0"), None, Decimal("6.0")]),
        pa.array(["4", None, "6"]),
        pa.array(["4", "NULL", "6"]),
        pa.array([b"4", None, b"6"]),
        pa.array(["4", None, "6"]).dictionary_encode(),
    ],
)
def test_parquet_nulls_are_missing_whatever_the_type(read, mass):
    galaxies = read({"z": [0.1, 0.2, 0.3], "mass": mass}, "a.parquet", ["mass"])
    assert galaxies.columns["mass"].tolist() == [4, 6]


def test_fits_nulls_are_missing_and_offsets_are_applied(read):
    data = {
        "z": [0.1, 0.2],
        "n": MaskedColumn([5, 7], mask=[True, False], fill_value=-1),
        "u": np.array([1, 60_000], np.uint16),
    }
    galaxies = read(data, "a.fits", ["n", "u"])
    assert (galaxies.columns["n"].tolist(), galaxies.columns["u"].tolist()) == ([7], [60_000])


def test_blanks_and_nulls_in_an_ascii_fits_table_are_missing(read):
    hdu = fits.TableHDU.from_columns(
        [
            fits.Column("z", "F6.3", array=[0.1, 0.2, 0.3, 0.4]),
            fits.Column("n", "I4", array=[0, 7777, -1, 5], null="-1"),
            fits.Column("mass", "F6.2", array=[2.5, 2.5, 2.5, -1], null="-1.00"),
        ]
    )
    hdu.writeto(stream := io.BytesIO())
    galaxies = read(stream.getvalue().replace(b"7777", b"    "), "a.fits", ["n", "mass"])
    assert (galaxies.z.tolist(), galaxies.columns["n"].tolist()) == ([0.1], [0])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.parquet", {}),
        ("a.hdf5", {"path": "galaxies", "serialize_meta": True}),
        ("a.fits", {"serialize_method": "data_mask"}),
        ("a.ecsv", {"serialize_method": "data_mask"}),
        ("a.ecsv", {}),
    ],
)
def test_values_that_astropy_masked_are_missing(tmp_path, name, options):
    data = {"z": [0.1, 0.2, 0.3, 0.4], "abs_mag": [-20.0] * 4, "kind": ["a"] * 4}
    masked = Table(data, masked=True)
    for row, key in enumerate(data):
        masked[key].mask[row] = True
    masked.write(tmp_path / name, **options)
    request = Request(where={"kind": "a"}, needs={"abs_mag": "a test"})
    assert CatalogReader([tmp_path / name], request).read().z.tolist() == [0.4]


def test_a_big_endian_hdf5_table_with_padded_text_is_read(read):
    kinds = [("z", ">f4"), ("M_r", ">f8"), ("kind", "S4"), ("velocity", "f4", 3)]
    rows = np.array([(0.5, -20, b"GAL ", 0), (0.25, -21, b"QSO", 0)], kinds)
    galaxies = read({"galaxies": rows}, "a.hdf5", ["abs_mag"], where={"kind": "gal"})
    assert (galaxies.z.tolist(), galaxies.columns["abs_mag"].tolist()) == ([0.5], [-20])


def test_a_parquet_column_of_lists_is_refused_by_name(read):
    with pytest.raises(InputError, match="'z' holds an array in each row"):
        read({"z": [[0.1, 0.2]]}, "a.parquet")


def test_one_of_several_fits_tables_is_chosen_by_its_name(tmp_path):
    ascii_table = fits.TableHDU.from_columns([fits.Column("Z", "F6.3", array=[0.5])], name="DATA")
    randoms = fits.BinTableHDU(Table({"Z": [0.25]}), name="RANDOMS")
    fits.HDUList([fits.PrimaryHDU(), randoms, ascii_table]).writeto(path := tmp_path / "a.fits")
    with pytest.raises(InputError, match=r"'RANDOMS/Z' .* or 'DATA/Z'"):
        CatalogReader([path], Request()).read()
    assert CatalogReader([path], Request({"z": "data/z"})).read().z.tolist() == [0.5]


def test_other_hdf5_columns_come_from_the_group_of_the_redshift(read):
    data = {"a/z": [0.1], "a/abs_mag": [-19.0], "b/z": [0.2], "b/abs_mag": [-21.0], "n": [1, 2]}
    galaxies = read(data, "a.hdf5", ["abs_mag"], columns={"z": "b/z"})
    assert galaxies.columns["abs_mag"].tolist() == [-21]
    with pytest.raises(InputError, match="n has 2 rows, but b/z has 1"):
        read(data, "a.hdf5", ["n"], columns={"z": "b/z"})


def test_csv_and_parquet_load_no_heavy_library(write):
    data = {"z": [0.1, None], "kind": ["a", "b"]}
    paths = [write("a.parquet", data), write("a.csv", "z,kind\n0.1,a\n,b\n")]
    script = (
        "import sys, pathlib; from sirenscale.catalogs import reader, request;"
        "paths = [*map(pathlib.Path, sys.argv[1:])];"
        "reader.CatalogReader(paths, request.Request(where={'kind': 'a'})).read();"
        "print({'astropy', 'h5py', 'healpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, *paths], text=True) == "set()\n"


def test_hdf5_without_its_library_is_refused_with_the_remedy(read, monkeypatch):
    monkeypatch.setattr("sirenscale.catalogs.formats.hdf5.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"a\.hdf5: reading HDF5 needs h5py"):
        read({"z": [0.1]}, "a.hdf5")
