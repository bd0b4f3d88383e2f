"""What store/zarr_internals.py assumes of Zarr. If one fails, Zarr has changed inside."""

import json
from unittest import mock

import google_crc32c
import numpy as np
import pytest
import zarr
from zarr.codecs import Crc32cCodec

from sirenscale.store import zarr_internals
from sirenscale.store.files import Writer, exclusive

ARRAY = {
    "shape": (2, 3),
    "chunks": (1, 3),
    "dtype": "f4",
    "fill_value": np.nan,
    "compressors": [Crc32cCodec()],
    "chunk_key_encoding": {"name": "default", "separator": "."},
}


@pytest.fixture
def writer(tmp_path):
    with exclusive(tmp_path / "store") as writer:
        for key, data in zarr_internals.metadata_files({}, {"a": ARRAY}).items():
            writer.write(key, data)
        yield writer


def test_the_root_holds_a_copy_of_each_arrays_metadata(writer):
    own = json.loads((writer.root / "a/zarr.json").read_text())
    root = json.loads((writer.root / "zarr.json").read_text())
    assert root["consolidated_metadata"]["metadata"] == {"a": own}
    (writer.root / "a/zarr.json").unlink()
    store = zarr_internals.CheckedStore(writer.root)
    assert zarr_internals.described_array(store, "a", own).shape == (2, 3)


def test_every_chunk_is_written_through_our_writer_even_if_it_is_all_nan(writer):
    with mock.patch.object(Writer, "write", autospec=True) as write:
        zarr_internals.open_array(writer, "a")[1] = np.nan
    assert [call.args[1] for call in write.mock_calls] == [f"a/{zarr_internals.chunk_name([1, 0])}"]
    assert not zarr_internals.chunk_files(writer.root / "a")


def test_a_chunk_ends_in_the_checksum_of_the_rest(writer):
    zarr_internals.open_array(writer, "a")[0] = 1
    data = (writer.root / "a/c.0.0").read_bytes()
    assert int.from_bytes(data[-4:], "little") == google_crc32c.value(data[:-4])


def test_every_chunk_is_read_through_our_store(writer):
    zarr_internals.open_array(writer, "a")[:] = 1
    after_read = mock.Mock()
    store = zarr_internals.CheckedStore(writer.root, after_read=after_read)
    array = zarr.open_array(store, path="a", mode="r")
    after_read.reset_mock()
    assert array[:].sum() == 6 and after_read.call_count == 2


def test_a_chunk_keeps_its_bytes_when_it_gains_a_dimension_of_length_one(writer):
    wider = ARRAY | {"shape": (2, 2, 3), "chunks": (1, 1, 3)}
    writer.write("b/zarr.json", zarr_internals.metadata_files({}, {"b": wider})["b/zarr.json"])
    zarr_internals.open_array(writer, "a")[0] = [1, 2, 3]
    zarr_internals.open_array(writer, "b")[0, 0] = [1, 2, 3]
    assert (writer.root / "a/c.0.0").read_bytes() == (writer.root / "b/c.0.0.0").read_bytes()


def test_a_store_that_is_marked_as_open_does_not_make_its_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        store = zarr_internals.CheckedStore(tmp_path / "gone", read_only=False)
        zarr.open_array(store, path="a", mode="r+", zarr_format=3)
    assert not (tmp_path / "gone").exists()
