import logging

import numpy as np
import pytest

from sirenscale.catalogs.file_report import log_reports
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Request
from sirenscale.errors import InputError

NEEDS = {"abs_mag": "a test"}
MICE = Request({"mag": "r_des_true"}, k_correction=(0,), needs=NEEDS)


@pytest.mark.parametrize(
    ("name", "request_", "rows"),
    [
        ("micecat_451.csv", Request(), 2_125),
        ("micecat_455.csv", Request(), 48_028),
        ("micecat_901.csv", Request(), 944),
        ("micecat_905.csv", Request(), 23_661),
        ("micecat_cone.parquet", MICE, 119_520),
        ("micecat_export.csv.bz2", Request(), 2_988),
        ("micecat_export.csv.bz2", MICE, 2_986),
        ("zcosmos_sample.fits", Request(where={"Type": 0}), 17_092),
        (
            "zcosmos_sample.fits",
            Request({"abs_mag": "M_I"}, where={"Type": 0}, needs=NEEDS),
            17_031,
        ),
        ("dc2_training_9816.hdf5", Request(), 10_225),
        ("2mpp.csv", Request(needs=dict.fromkeys(["ra", "dec"], "a test")), 67_223),
        ("gladeplus_100.txt", Request({"ra": 8, "dec": 9, "abs_mag": 13, "z": 28}), 100),
    ],
)
def test_public_catalogues_give_their_known_rows(shared, name, request_, rows):
    assert len(CatalogReader([shared / "data" / name], request_).read()) == rows


def test_several_files_make_one_sorted_line_of_sight(write):
    paths = [
        write("a.csv", "z,abs_mag\n0.3,-20\n0.1,-21\n"),
        write("b.parquet", {"redshift": [0.2]}),
        write("c.csv", "z\n-99\n"),
    ]
    galaxies = CatalogReader(paths, Request()).read()
    assert (galaxies.z.tolist(), galaxies.area_deg2) == ([0.1, 0.2, 0.3], None)
    np.testing.assert_array_equal(galaxies.columns["abs_mag"], [-21, np.nan, -20])


def test_a_file_with_no_usable_row_is_refused_with_the_reasons(read):
    with pytest.raises(
        InputError, match=r"galaxies.csv: no row is usable: dropped 2 by where.Type"
    ):
        read("z,Type\n0.1,1\n0.2,1\n", where={"Type": 0})
    with pytest.raises(InputError, match="the table is empty"):
        read({"z": np.empty(0)}, "a.parquet")


def read_each(paths, request):
    readers = [CatalogReader([path], request) for path in paths]
    for reader in readers:
        reader.read()
    return [report for reader in readers for report in reader.reports]


def test_the_reports_of_many_files_make_one_line(write, caplog):
    caplog.set_level(logging.INFO)
    log_reports(read_each([write(f"{n}.csv", "z\n0.1\n0.2\n-1\n") for n in range(30)], Request()))
    (message,) = caplog.messages
    assert "0.csv and 29 more files: took z = 'z'; kept 60 rows; dropped 30 with" in message


def test_files_that_all_name_their_columns_differently_still_take_a_few_lines(write, caplog):
    caplog.set_level(logging.INFO)
    paths = [write(f"{n}.csv", f"z{n}\n0.1\n") for n in range(30)]
    log_reports(read_each(paths, Request({"z": 0})))
    assert len(caplog.messages) == 6
