"""One table gives the same galaxies in every format, whatever its units and masks."""

import itertools
from functools import partial

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import constants, units
from astropy.coordinates import SkyCoord
from astropy.io import fits, votable
from astropy.table import MaskedColumn, Table

from sirenscale.catalogs.formats import contents, whole_files
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Request
from sirenscale.errors import InputError

STUDY_UNITS = {"z": constants.c, "ra": units.deg, "dec": units.deg, "mag": units.mag}
ANGLES = ["deg", "rad", "arcmin"]


def random_table(seed, rows=40):
    """The true columns with NaN for gaps, and a masked table of them in other units."""
    rng = np.random.default_rng(seed)
    true = {
        "z": rng.uniform(0.01, 0.3, rows),
        "ra": rng.uniform(0, 360, rows),
        "dec": rng.uniform(-90, 90, rows),
        "mag": rng.uniform(12, 22, rows),
        "count": rng.integers(1, 60_000, rows).astype(float),
    }
    own_units = {
        "z": ["km/s", None, "m/s"][seed % 3],
        "ra": rng.choice(ANGLES),
        "dec": rng.choice(ANGLES),
        "mag": rng.choice(["mag", "mmag"]),
    }
    table = Table({"name": [f"Gal {n} # {n % 2}" for n in range(rows)]})
    for key, values in true.items():
        unit, mask = own_units.get(key), rng.random(rows) < 0.15
        stored = (values * STUDY_UNITS[key]).to_value(unit) if unit else values.copy()
        kind = rng.choice(["u2", "u4", "i4", "i8"]) if key == "count" else "f8"
        table[key] = MaskedColumn(stored, unit=unit, mask=mask, dtype=kind)
        values[mask] = np.nan
    table["kind"] = true["kind"] = rng.choice(["field galaxy", "QSO"], rows, p=[0.8, 0.2])
    return true, table


def plain(table):
    """The columns as NumPy arrays, for the formats that have no masks."""
    return {
        name: np.asarray(
            column if column.dtype.kind == "U" else column.astype(float).filled(np.nan)
        )
        for name, column in table.columns.items()
    }


def stated(table):
    return {name: str(column.unit) for name, column in table.columns.items() if column.unit}


def in_study_magnitudes(table):
    """`units` has no key for magnitudes, so a file that states no unit has them in mag."""
    table = table.copy()
    table["mag"].convert_unit_to("mag")
    return table


def by_astropy(format_, **options):
    return lambda table, path: table.write(path, format=format_, **options)


def as_hdf5_datasets(table, path):
    with h5py.File(path, "w", userblock_size=1024) as file:
        for name, values in plain(table).items():
            file[f"galaxies/{name}"] = values.astype(object if values.dtype.kind == "U" else ">f8")
            file[f"galaxies/{name}"].attrs["units"] = np.bytes_(stated(table).get(name, ""))


def as_parquet_with_field_units(table, path):
    arrays = [pa.array(np.asarray(c), mask=np.ma.getmaskarray(c)) for c in table.itercols()]
    fields = [
        pa.field(name, array.type, metadata={"unit": stated(table).get(name, "")})
        for name, array in zip(table.colnames, arrays, strict=True)
    ]
    pq.write_table(pa.table(arrays, schema=pa.schema(fields)), path)


def as_voparquet(table, path):
    metadata = {name: dict.fromkeys(["unit", "ucd", "utype"], "") for name in table.colnames}
    for name, unit in stated(table).items():
        metadata[name]["unit"] = unit
    table = Table(plain(table))
    table.write(path, format="parquet.votable", metadata=metadata)


def as_csv_with_units_in_names(table, path):
    table = table.copy()
    for name, unit in stated(table).items():
        table.rename_column(name, f"{name} [{unit}]")
    table.write(path, format="ascii.csv")


def as_text_with_a_row_of_units(table, path):
    table.write(path, format="ascii.tab")
    header, rows = path.read_text().split("\n", 1)
    row_of_units = "\t".join(stated(table).get(name, "") for name in table.colnames)
    path.write_text(f"{header}\n{row_of_units}\n{rows}")


def as_votable(table, path, encoding="tabledata"):
    table["count"] = table["count"].astype("i8")  # A VOTable has no unsigned integers.
    table.write(path, format="votable", tabledata_format=encoding)


def as_journal_table(table, path):
    table["count"] = table["count"].astype(float)  # Astropy gives masked integers a wrong width.
    for name in (*STUDY_UNITS, "count"):
        table[name].format = ".12f"
    table.write(path, format="ascii.mrt")


WITH_UNITS = {
    "a.fits": by_astropy("fits"),
    "a.fits.gz": by_astropy("fits"),
    "masks.fits": by_astropy("fits", serialize_method="data_mask"),
    "a.ecsv": by_astropy("ascii.ecsv"),
    "masks.ecsv": by_astropy("ascii.ecsv", serialize_method="data_mask"),
    "a.vot": as_votable,
    "binary.xml": partial(as_votable, encoding="binary2"),
    "a.tbl": by_astropy("ascii.ipac"),
    "datafile1.txt": as_journal_table,
    "a.h5": by_astropy("hdf5", path="galaxies", serialize_meta=True),
    "datasets.h5": as_hdf5_datasets,
    "a.parquet": by_astropy("parquet"),
    "vo.parquet": as_voparquet,
    "fields.parquet": as_parquet_with_field_units,
    "names.csv": as_csv_with_units_in_names,
    "a.tsv": as_text_with_a_row_of_units,
}
WITHOUT_UNITS = {
    "a.csv": by_astropy("ascii.csv"),
    "a.txt": by_astropy("ascii.basic"),
    "a.npz": lambda table, path: np.savez_compressed(path, **plain(table)),
    "a.npy": lambda table, path: np.save(path, Table(plain(table)).as_array()),
}


# Astropy's writers warn of what a format cannot hold, such as the unit mmag in FITS.
@pytest.mark.filterwarnings("ignore::astropy.utils.exceptions.AstropyWarning")
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", WITH_UNITS | WITHOUT_UNITS)
def test_a_random_table_gives_the_same_galaxies_in_every_format(name, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(contents, "BATCH_ROWS", 16)
    monkeypatch.setattr(contents, "BATCH_BYTES", 1500)
    true, table = random_table(seed)
    given = {}
    if name in WITHOUT_UNITS:
        table = in_study_magnitudes(table)
        given = {key: unit for key, unit in stated(table).items() if key != "mag"}
    (WITH_UNITS | WITHOUT_UNITS)[name](table, tmp_path / name)

    request = Request(where={"kind": "Field Galaxy"}, units=given, needs={"count": "a test"})
    galaxies = CatalogReader([tmp_path / name], request).read()

    rows = np.flatnonzero((true.pop("kind") != "QSO") & np.isfinite(true["z"] + true["count"]))
    rows = rows[np.argsort(true["z"][rows])]
    found = {"z": galaxies.z, **galaxies.columns}
    assert found.keys() == true.keys()
    for key, values in true.items():
        np.testing.assert_allclose(found[key], values[rows], rtol=1e-9, err_msg=key)


def read_path(path, needs=(), **request):
    return CatalogReader([path], Request(needs=dict.fromkeys(needs, "a test"), **request)).read()


@pytest.mark.parametrize(
    ("kind", "fill"), [*itertools.product(["u2", "u4", "u8"], [None, 0, 65535])]
)
def test_an_unsigned_fits_column_loses_its_masked_cells_and_no_others(read, kind, fill):
    values = [5, 7, 16959 + 32768, 32768]
    column = MaskedColumn(values, dtype=kind, mask=[True, False, False, False], fill_value=fill)
    galaxies = read({"z": [0.1, 0.2, 0.3, 0.4], "n": column}, "a.fits", ["n"])
    assert galaxies.columns["n"].tolist() == values[1:]


@pytest.mark.parametrize("null", [-32768, 32767])
def test_an_unsigned_fits_null_that_follows_the_standard_is_missing_too(tmp_path, null):
    values = np.array([null + 32768, 32767], np.uint16)
    count = fits.Column("n", "I", bzero=32768, null=null, array=values)
    hdu = fits.BinTableHDU.from_columns([fits.Column("z", "D", array=[0.1, 0.2]), count])
    hdu.writeto(tmp_path / "a.fits")
    assert read_path(tmp_path / "a.fits", ["n"]).columns["n"].tolist() == [32767]


@pytest.mark.parametrize("format_", ["ascii.ipac", "ascii.mrt", "ascii.ecsv"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_number_counts_a_tables_columns_and_not_its_words(tmp_path, format_, line_end):
    table = Table({"name": ["Gal 0", "Gal 1"], "z_phot": [0.5, 0.6], "z_spec": [0.1, 0.2]})
    table.meta["comments"] = ["made for a test"]
    table.write(path := tmp_path / "a.txt", format=format_)
    path.write_text(path.read_text(), "utf-8-sig", newline=line_end)
    assert read_path(path, columns={"z": 2}).z.tolist() == [0.1, 0.2]


def test_null_is_missing_in_ecsv(tmp_path):
    Table({"z": [0.1, 0.2]}).write(path := tmp_path / "a.ecsv")
    path.write_text(path.read_text().replace("0.2", "null"))
    assert read_path(path).z.tolist() == [0.1]


def test_one_of_several_votable_tables_is_chosen_by_its_name(tmp_path):
    file = votable.from_table(Table({"z": [0.1]}))
    randoms = votable.tree.TableElement.from_table(
        file, Table({"z": [0.2]}, meta={"name": "randoms"})
    )
    file.resources[0].tables.append(randoms)
    file.to_xml(str(tmp_path / "a.vot"))
    with pytest.raises(InputError, match=r"'1/z' .* or 'randoms/z'"):
        read_path(tmp_path / "a.vot")
    assert read_path(tmp_path / "a.vot", columns={"z": "randoms/z"}).z.tolist() == [0.2]


@pytest.mark.parametrize("name", ["a.ecsv", "a.fits"])
def test_a_sky_coordinate_gives_two_columns(tmp_path, name):
    Table({"z": [0.1], "c": SkyCoord([150], [2], unit="deg")}).write(tmp_path / name)
    galaxies = read_path(tmp_path / name, columns={"ra": "c.ra", "dec": "c.dec"})
    assert (galaxies.columns["ra"][0], galaxies.columns["dec"][0]) == (150, 2)


def test_a_table_too_large_to_read_whole_is_refused_with_the_conversion(tmp_path, monkeypatch):
    monkeypatch.setattr(whole_files, "MAX_TEXT_BYTES", 100)
    Table({"z": np.full(100, 0.1)}).write(tmp_path / "a.ecsv")
    with pytest.raises(InputError, match=r"read whole, up to .*\.parquet"):
        read_path(tmp_path / "a.ecsv")


def test_plain_numpy_arrays_have_numbered_columns(tmp_path):
    rows = np.array([[-20, 0.1], [-21, 0.2], [-22, 0.3]])
    for name, array in {"one.npy": rows[:, 1], "two.npy": rows, "turned.npy": rows.T}.items():
        np.save(tmp_path / name, array)
    assert read_path(tmp_path / "one.npy", columns={"z": 0}).z.tolist() == [0.1, 0.2, 0.3]
    assert read_path(tmp_path / "two.npy", columns={"z": 1}).z.tolist() == [0.1, 0.2, 0.3]
    with pytest.raises(InputError, match=r"shape \(2, 3\).*one row per galaxy"):
        read_path(tmp_path / "turned.npy", columns={"z": 1})


def test_python_objects_in_a_numpy_file_are_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", z=[0.1], notes=np.array([{"a": 1}]))
    assert read_path(tmp_path / "a.npz").z.tolist() == [0.1]
    with pytest.raises(InputError, match="Python objects"):
        read_path(tmp_path / "a.npz", ["notes"])


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"PK\x03\x04" + bytes(26) + b"xl/workbook.xml", "a spreadsheet.*read_excel"),
        (b"ARROW1\0\0", "a Feather file.*read_feather"),
        (b"\x80\x05\x95", "a Python pickle.*read_pickle"),
        (b"#ASDF 1.0.0\n", "an ASDF file.*Table.read"),
        (b"root\0\0", "a ROOT file.*uproot"),
    ],
)
def test_another_format_is_named_with_the_line_that_converts_it(read, start, words):
    with pytest.raises(InputError, match=f"{words}.*'a.bin'.*to_parquet"):
        read(start, "a.bin")


def test_the_keys_of_a_partitioned_dataset_are_columns(tmp_path):
    table = pa.table({"redshift": [0.1, 0.2, 0.3], "field": ["A 1", "B", None], "n": [1, 2, 2]})
    pq.write_to_dataset(table, tmp_path / "z=0.5", partition_cols=["field", "n"])
    paths = sorted(tmp_path.rglob("*.parquet"))
    for where, z in [({}, [0.1, 0.2, 0.3]), ({"field": "a 1"}, [0.1]), ({"n": 2}, [0.2, 0.3])]:
        assert CatalogReader(paths, Request(where=where)).read().z.tolist() == z
