"""How text spells numbers and missing values."""

import re
from functools import cache
from typing import Any

import numpy as np

from sirenscale.catalogs.table import from_arrow
from sirenscale.numerics.arrays import Floats

#: How programs write a missing value, in lower case.
MISSING = frozenset(
    {"", "-", "--", "---", ".", "...", "?", "\\n", "na", "n/a", "#n/a", "nan", "none", "null"}
    | {"<na>", "indef", "–", "—", "#div/0!", "#name?", "#num!", "#ref!", "#value!"}
)
#: With either decimal mark, a typeset minus sign, or Fortran's exponent.
NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eEdD][-+−]?\d+)?")


def parse_numbers(cells: Any, decimal: str) -> Floats:
    """An Arrow array of text as numbers, with NaN where one is missing. Raises `ValueError`."""
    import pyarrow as pa
    import pyarrow.compute as pc

    words = pc.ascii_lower(pc.utf8_trim_whitespace(cells))
    missing = pc.is_in(words, _missing())
    if missing.true_count:
        words = pc.if_else(missing, pa.nulls(len(words), pa.string()), words)
    respellings = {"−": "-", "d": "e"}
    if decimal == ",":
        # Beside decimal commas a point may group thousands, so it is made an error.
        respellings |= {".": "?", ",": "."}
    characters = words.buffers()[-1].to_pybytes()
    for old, new in respellings.items():
        if old.encode() in characters:  # Far quicker than a replacement that finds nothing.
            words = pc.replace_substring(words, old, new)
    return from_arrow(words.cast(pa.float64()))


def first_non_number(cells: Any, decimal: str) -> str:
    """The first of the cells that `parse_numbers` refuses, found by bisection."""
    while len(cells) > 1:
        half = len(cells) // 2
        try:
            parse_numbers(cells[:half], decimal)
            cells = cells[half:]
        except ValueError:
            cells = cells[:half]
    return str(cells[0].as_py())


@cache
def _missing() -> Any:
    """`MISSING` as an Arrow array. `pyarrow.array` would import pandas."""
    import pyarrow as pa

    words = [word.encode() for word in MISSING]
    offsets = np.cumsum([0, *map(len, words)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(words), *map(pa.py_buffer, (offsets, b"".join(words))))
