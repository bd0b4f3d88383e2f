"""Turns the cells of a column, in any format, into numbers or into words."""

import re
from bisect import bisect
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sirenscale.catalogs.formats.contents import Batch, Heading
from sirenscale.errors import InputError

#: The ways in which programs write a missing value, in lower case.
MISSING = frozenset(
    {"", "-", "--", "---", ".", "...", "?", "\\n", "na", "n/a", "#n/a", "nan", "none", "null"}
    | {"<na>", "indef", "–", "—", "#div/0!", "#name?", "#num!", "#ref!", "#value!"}
)


def as_words(cells: Any, heading: Heading) -> Any:
    """The cells as an Arrow array of text, without padding."""
    if pa.types.is_nested(cells.type):
        raise InputError(f"column '{heading}' holds an array in each row. Choose another.")
    return pc.utf8_trim_whitespace(cells.cast(pa.string()).fill_null(""))


def as_numbers(batch: Batch, column: int, heading: Heading) -> NDArray[Any]:
    """A column's numbers, with NaN for missing ones. Single precision stays single."""
    cells = batch.cells(column)
    if pa.types.is_boolean(cells.type):
        cells = cells.cast(pa.int8())
    if not (pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)):
        words, mark = pc.ascii_lower(as_words(cells, heading)), batch.decimal_mark
        if (parsed := _parse(words, mark)) is None:
            row = bisect(range(len(words)), 0, key=lambda n: _parse(words[: n + 1], mark) is None)
            cell = cells.cast(pa.string())[row].as_py().strip()
            fix = f"Write a number like 0{mark}25 or NaN, or choose another column."
            if re.match(r"[-+]?\d+[ :hd]\d+[ :m]", cell):
                fix = "Sexagesimal angles are not read. Choose a column of decimal degrees."
            place = batch.locate(column, cell)
            raise InputError(f"{place} has {cell[:40]!r} in column '{heading}'. {fix}")
        cells = parsed
    if not cells.null_count:  # `to_numpy` would first import pandas, which takes 0.2 s.
        return np.from_dlpack(cells)
    numbers: NDArray[Any] = cells.to_numpy(zero_copy_only=False)
    return numbers


def _parse(words: Any, decimal_mark: str) -> Any:
    """Words as an Arrow array of numbers, or None if one of them is not a number."""
    missing = pc.is_in(words, pa.array(MISSING))
    if missing.true_count:
        words = pc.if_else(missing, None, words)
    respellings = {"−": "-", "d": "e"}  # A typeset minus sign, and Fortran's exponent
    if decimal_mark == ",":  # A point may then group thousands, so it is made an error.
        respellings |= {".": "?", ",": "."}
    characters = words.buffers()[-1].to_pybytes()
    for old, new in respellings.items():
        if old.encode() in characters:  # This is far quicker than a replacement that finds nothing.
            words = pc.replace_substring(words, old, new)
    try:
        return words.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
