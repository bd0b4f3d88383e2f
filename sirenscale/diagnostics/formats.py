"""Writing a table as aligned text, CSV, Markdown or LaTeX. A user's label stays text in each."""

import re
from collections.abc import Callable

import pandas as pd

from sirenscale.diagnostics.text import aligned, cell_text, for_reading, holds_numbers
from sirenscale.errors import InputError, suggest

_SPREADSHEET_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# An underscore between two letters or digits is plain text already, and looks better unescaped.
_MARKDOWN_MARKUP = re.compile(r"[\\`*\[\]<>|&$~:@]|(?<![^\W_])_|_(?![^\W_])|(?<=www)\.")
_LATEX_TEXT = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    # In braces these neither form ligatures nor become an option of the \\ before them.
    | {char: f"{{{char}}}" for char in "[]*-`'"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)


def format_table(table: pd.DataFrame, format: str = "text") -> str:
    """A table of `summary` or `budget` as "text", "csv", "markdown" or "latex".

    CSV keeps every digit. The others round, and are for people to read.
    """
    if format not in FORMATS:
        raise InputError(f"Unknown format {format!r}. {suggest(format, FORMATS)}")
    return FORMATS[format](table)


def _text(table: pd.DataFrame) -> str:
    return "\n".join(aligned(for_reading(table))) + "\n"


def _csv(table: pd.DataFrame) -> str:
    """A label that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(value: object) -> object:
        is_formula = isinstance(value, str) and _SPREADSHEET_FORMULA.match(value)
        return f"'{value}" if is_formula else value

    words = table.select_dtypes(exclude=["number", "bool"])
    table = table.assign(**{name: words[name].map(as_text) for name in words})
    return str(table.rename(columns=as_text).to_csv(index=False, lineterminator="\n"))


def _escaped_rows(
    table: pd.DataFrame, word: Callable[[str], str], number: Callable[[str], str]
) -> tuple[list[tuple[str, ...]], list[bool]]:
    """The header and the rows, escaped by `word` or `number`, and which columns hold numbers."""
    table = for_reading(table)
    numeric = [holds_numbers(table, name) for name in table]
    columns = [
        [word(name), *map(number if is_numeric else word, cells)]
        for (name, cells), is_numeric in zip(cell_text(table).items(), numeric, strict=True)
    ]
    return list(zip(*columns, strict=True)), numeric


def _markdown(table: pd.DataFrame) -> str:
    (header, *rows), numeric = _escaped_rows(
        table, lambda text: _MARKDOWN_MARKUP.sub(r"\\\g<0>", text), str
    )
    rule = tuple("--:" if is_numeric else "---" for is_numeric in numeric)
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def _latex(table: pd.DataFrame) -> str:
    """A `tabular` environment, which needs no package."""
    cells, numeric = _escaped_rows(table, lambda text: text.translate(_LATEX_TEXT), _latex_number)
    header, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\hline", header, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, "\\end{tabular}\n"])


def _latex_number(text: str) -> str:
    if text == "-":
        return "--"
    return "$" + re.sub(r"e\+?(-?)0*(\d+)", r"\\times 10^{\1\2}", text) + "$"


FORMATS = {"text": _text, "csv": _csv, "markdown": _markdown, "latex": _latex}
