import numpy as np
import pytest

from sirenscale.store import scratch_folder
from sirenscale.store.files import StoreUnusable
from sirenscale.store.scratch_folder import ScratchFolder


def parts():
    yield {"none": np.empty(0), "records": np.ones(2, [("a", "f4"), ("b", "i4")])}
    yield {"records": np.zeros(1, [("a", "f4"), ("b", "i4")])}


def never():
    raise AssertionError("It was made a second time.")


def test_what_one_process_kept_another_only_reads(tmp_path):
    ScratchFolder(tmp_path)("a/../name", parts)
    arrays = ScratchFolder(tmp_path)("a/../name", never)
    assert arrays["records"].tolist() == [(1, 1), (1, 1), (0, 0)]
    assert arrays["none"].size == 0


def test_an_interrupted_write_leaves_nothing(tmp_path):
    def interrupted():
        yield from parts()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ScratchFolder(tmp_path)("name", interrupted)
    assert not list(tmp_path.iterdir())


def test_two_processes_may_make_the_same_arrays_at_once(tmp_path):
    def overtaken():
        ScratchFolder(tmp_path)("name", parts)
        yield from parts()

    assert len(ScratchFolder(tmp_path)("name", overtaken)["records"]) == 3
    assert len(list(tmp_path.iterdir())) == 1


def test_a_folder_that_is_gone_stops_the_run(tmp_path):
    with pytest.raises(StoreUnusable):
        ScratchFolder(tmp_path / "gone")("name", parts)


@pytest.mark.parametrize("large_bytes", [0, 2**28])
def test_rows_are_taken_alike_from_large_and_small_arrays(tmp_path, monkeypatch, large_bytes):
    monkeypatch.setattr(scratch_folder, "_LARGE_BYTES", large_bytes)
    kept = ScratchFolder(tmp_path)("name", lambda: [{"values": np.arange(9.0)}])
    assert kept.take("values", np.array([7, 0, 7]), 2).tolist() == [[7, 8], [0, 1], [7, 8]]
    assert kept["values"].sum() == 36
