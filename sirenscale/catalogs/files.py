"""Opens a catalogue file of any format, and names the file in whatever goes wrong."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from sirenscale.catalogs.binary import Hdf5Table, ParquetTable
from sirenscale.catalogs.fits import FitsTable
from sirenscale.catalogs.table import Table
from sirenscale.catalogs.text import TextTable
from sirenscale.errors import InputError

#: Imported at need, since a Python built from source may lack one.
_COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_SIGNATURES: dict[bytes, Callable[[IO[bytes]], Table]] = {
    b"PAR1": ParquetTable,
    b"SIMPLE  =": FitsTable,
    b"\x89HDF": Hdf5Table,
}


@contextmanager
def open_table(path: Path, is_heading: Callable[[str], bool]) -> Iterator[Table]:
    """The file as a table. Its first bytes give the format, and its suffix the compression."""
    opener = importlib.import_module(_COMPRESSION.get(path.suffix.lower(), "io")).open
    try:
        with opener(path, "rb") as stream:
            head = stream.read(16)
            stream.seek(0)
            kind = next((k for mark, k in _SIGNATURES.items() if head.startswith(mark)), None)
            yield kind(stream) if kind else TextTable(stream, is_heading)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Set path to a file or a glob.") from None
    except Exception as error:  # The formats' libraries raise every kind on a damaged file.
        cause = " ".join(str(error).split())[:150] or type(error).__name__
        raise InputError(
            f"{path}: it cannot be read ({cause}). If it is damaged, copy or export it again."
        ) from error
