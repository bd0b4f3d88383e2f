import gzip

import h5py
import numpy as np
import pytest

from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Request
from sirenscale.errors import InputError


def redshifts(path):
    return CatalogReader([path], Request()).read().z.tolist()


@pytest.fixture
def virtual(write, tmp_path):
    layout = h5py.VirtualLayout((4,), float)
    for number, z in enumerate([[0.1, 0.2], [0.3, 0.4]]):
        part = write(f"part{number}.hdf5", {"z": z})
        layout[2 * number : 2 * number + 2] = h5py.VirtualSource(part.name, "z", (2,))
    with h5py.File(tmp_path / "all.h5", "w") as file:
        file.create_virtual_dataset("z", layout)
    return tmp_path / "all.h5"


def test_a_virtual_dataset_gives_the_rows_of_all_its_files(virtual):
    assert redshifts(virtual) == [0.1, 0.2, 0.3, 0.4]


def test_a_virtual_dataset_that_lacks_a_part_is_refused_and_not_filled_with_zeros(virtual, write):
    write("part1.hdf5", {"renamed": [0.3, 0.4]})
    with pytest.raises(InputError, match=r"part1\.hdf5:/?z, which is missing"):
        redshifts(virtual)
    virtual.with_name("part0.hdf5").unlink()
    with pytest.raises(InputError, match=r"part0\.hdf5:/?z, which is missing"):
        redshifts(virtual)


def test_a_packed_virtual_dataset_is_refused(virtual, write):
    with pytest.raises(InputError, match=r"virtual dataset. Unpack"):
        redshifts(write("all.h5.gz", gzip.compress(virtual.read_bytes())))


@pytest.mark.parametrize(
    ("name", "link"),
    [
        ("z", h5py.SoftLink("/data/third")),
        ("z", h5py.ExternalLink("other.hdf5", "galaxies/z")),
        ("galaxies", h5py.ExternalLink("other.hdf5", "galaxies")),
    ],
)
def test_links_are_followed(write, name, link):
    write("other.hdf5", {"galaxies/z": [0.5]})
    with h5py.File(path := write("a.hdf5", {"data/third": [0.5]}), "a") as file:
        file[name] = link
        file["data/up"], file["itself"] = h5py.SoftLink("/"), h5py.SoftLink("/itself")
    assert redshifts(path) == [0.5]


def test_a_second_name_for_the_redshifts_is_not_a_second_choice(write):
    with h5py.File(path := write("a.hdf5", {"z": [0.5]}), "a") as file:
        file["redshift"], file["z_spec"] = h5py.SoftLink("/z"), file["z"]
    assert redshifts(path) == [0.5]


def test_a_broken_link_is_named(write):
    with h5py.File(path := write("a.hdf5", {"id": [1]}), "a") as file:
        file["galaxies"] = h5py.ExternalLink("gone.h5", "galaxies")
    with pytest.raises(InputError, match=r"link 'galaxies' leads to .*missing"):
        redshifts(path)


def test_the_format_of_pandas_is_named_with_the_line_that_converts_it(write):
    with h5py.File(path := write("a.hdf5", {"df/axis0": ["z"], "df/axis1": [0]}), "a") as file:
        file["df"].attrs["pandas_type"], file["df/block0_values"] = "frame", [[0.5]]
    with pytest.raises(InputError, match=r"pandas\.read_hdf\('a\.hdf5', 'df'\)\.to_parquet"):
        redshifts(path)


def test_a_filter_that_is_not_installed_matters_only_for_a_needed_column(write):
    with h5py.File(path := write("a.hdf5", {"z": [0.5]}), "a") as file:
        mag = file.create_dataset("mag", (1,), float, compression=399, allow_unknown_filter=True)
        mag.id.write_direct_chunk((0,), np.array([20.0]).tobytes())
    assert redshifts(path) == [0.5]
    with pytest.raises(InputError, match=r"the filter .*399.*hdf5plugin"):
        CatalogReader([path], Request(needs={"mag": "a test"})).read()


@pytest.mark.parametrize("unit", [np.bytes_("Å".encode("latin-1")), "µm", 1.0, h5py.Empty("f")])
def test_a_strange_unit_attribute_is_no_obstacle(write, unit):
    with h5py.File(path := write("a.hdf5", {"z": [0.5], "other": [1]}), "a") as file:
        file["other"].attrs["Units"] = unit
    assert redshifts(path) == [0.5]


def test_a_refused_file_can_be_written_again_at_once(write):
    with pytest.raises(InputError) as refusal:
        redshifts(write("a.hdf5", {"z": [3000.0]}))
    assert redshifts(write("a.hdf5", {"z": [0.01]})) == [0.01]
    assert "cannot be a redshift" in str(refusal.value)


def test_extended_precision_is_read(write):
    assert redshifts(write("a.hdf5", {"z": np.longdouble([0.5])})) == [0.5]


def test_a_link_out_of_a_packed_file_is_not_taken_to_lead_back_into_it(write):
    with h5py.File(path := write("a.hdf5", {"data": [0.5]}), "a") as file:
        file["z"] = h5py.ExternalLink("other.hdf5", "data")
    with pytest.raises(InputError, match="link 'z'"):
        redshifts(write("a.h5.gz", gzip.compress(path.read_bytes())))
