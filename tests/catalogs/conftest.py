import bz2
import gzip
import lzma

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.table import Table

from sirenscale.catalogs.file_report import log_reports
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Request

PACKERS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture
def write(tmp_path):
    """Writes columns, text or bytes to a file, in the format that its name gives."""

    def write(name, content):
        path = tmp_path / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix in PACKERS:
            path.write_bytes(PACKERS[path.suffix](write(path.stem, content).read_bytes()))
        elif path.suffix == ".parquet":
            pq.write_table(pa.table(content), path)
        elif path.suffix == ".hdf5":
            with h5py.File(path, "w") as file:
                for key, values in content.items():
                    values = np.asarray(values)
                    file[key] = values.astype("S") if values.dtype.kind == "U" else values
        elif path.suffix == ".h5":
            Table(content).write(path, path="galaxies", overwrite=True)
        else:
            kind = {".fits": "fits", ".csv": "ascii.csv", ".txt": "ascii.commented_header"}
            Table(content).write(path, format=kind[path.suffix], overwrite=True)
        return path

    return write


@pytest.fixture
def read(write):
    """Writes a file and reads it. `needs` is a list of keys."""

    def read(content, name="galaxies.csv", needs=(), **request):
        wanted = Request(needs=dict.fromkeys(needs, "f_rate 'test'"), **request)
        reader = CatalogReader([write(name, content)], wanted)
        galaxies = reader.read()
        log_reports(reader.reports)
        return galaxies

    return read
