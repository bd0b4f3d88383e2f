import tempfile

import numpy as np
import pytest

from sirenscale.catalogs.sky import spill
from sirenscale.errors import RunError


def test_arrays_past_the_memory_limit_are_not_held_and_come_back_whole(monkeypatch):
    monkeypatch.setattr(spill, "MEMORY_BYTES", 100)
    arrays = [np.arange(10.0), np.arange(20, dtype=np.uint16), np.arange(30.0)[::2]]
    with spill.open_spill() as store:
        kept = [store.keep(values) for values in arrays]
        for values, read in zip(arrays, kept, strict=True):
            np.testing.assert_array_equal(read(2, 9), values[2:9], strict=True)
            assert np.shares_memory(read(2, 9), values) == (values is arrays[0])


def test_an_unusable_temporary_folder_is_named_with_the_fix(monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(RunError, match=r"absent.*TMPDIR"), spill.open_spill():
        pass
