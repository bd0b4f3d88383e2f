"""Opens a catalogue file with the reader of its format."""

import importlib
import re
import warnings
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import IO

from sirenscale.catalogs.formats import fits, hdf5, parquet, text, whole_files
from sirenscale.catalogs.formats.contents import Contents
from sirenscale.errors import InputError

#: Each module is imported only when it is needed, because some builds of Python lack one.
_COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
#: How the files of each format begin. Any other file is read as plain text.
_READERS: dict[bytes, Callable[[Path, IO[bytes]], Contents]] = {
    rb"PAR1": parquet.read,
    rb"SIMPLE  =": fits.read,
    rb"(?s:.{512})*?\x89HDF": hdf5.read,  # A "user block" may come first.
    rb"\x93NUMPY|PK\x03\x04(?s:.{26})[^\0]*?\.npy": whole_files.read_numpy,
    rb"\s*<(?s:.{0,2000}?)VOTABLE": whole_files.read_votable,
    rb"# %ECSV": partial(whole_files.read_ascii, "ecsv"),
    rb"(\\.*\n|\s*\n)*+(\|.*\n+){1,4}+ +[^\s|]": partial(whole_files.read_ascii, "ipac"),
    rb"(.*\n){0,999}?Byte-by-byte Description": partial(whole_files.read_ascii, "cds"),
}
#: Formats that are not read: how they begin, their name, and code that reads them as a DataFrame.
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0|PK\x03(?s:.*?)(xl/|oasis)": ("a spreadsheet", "pandas.read_excel({!r})"),
    rb"ARROW1": ("a Feather file", "pandas.read_feather({!r})"),
    rb"\x80[\x02-\x05]": ("a Python pickle", "pandas.read_pickle({!r})"),
    rb"#ASDF": ("an ASDF file", "astropy.table.Table.read({!r}).to_pandas()"),
    rb"root\0": ("a ROOT file", "uproot.open({!r})[TREE].arrays(library='pd')"),
}


@contextmanager
def open_file(path: Path, is_column_name: Callable[[str], bool]) -> Iterator[Contents]:
    """The file's contents. Any error within the block becomes an InputError that names the file."""
    opener = importlib.import_module(_COMPRESSION.get(path.suffix.lower(), "io")).open
    try:
        with opener(path, "rb") as stream:
            start = stream.read(2**20 + 4).removeprefix(BOM_UTF8).replace(b"\r", b"\n")
            stream.seek(0)
            read = next((_READERS[mark] for mark in _READERS if re.match(mark, start)), None)
            for mark, (name, code) in _OTHER_FORMATS.items():
                if read is None and re.match(mark, start):
                    raise InputError(
                        f"it is {name}, which SirenScale does not read. Convert it in Python: "
                        f"{code.format(path.name)}.to_parquet('galaxies.parquet')"
                    )
            with warnings.catch_warnings(action="ignore"):  # Astropy warns of many harmless faults.
                contents = read(path, stream) if read else text.read(stream, is_column_name)
            with closing(contents):
                yield contents
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}. Set path to a file or a glob.") from None
    except Exception as error:  # On a damaged file, the libraries raise errors of every kind.
        cause = " ".join(str(error).split())[:150] or type(error).__name__
        raise InputError(
            f"{path}: it cannot be read ({cause}). If it is damaged, copy or export it again."
        ) from error
