"""Draws the result figures of both papers, and of the studies beyond them.

python -m studies.figures FOLDER [NAME ...]

The results stay in FOLDER/stores, so that a second call only draws.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import sirenscale as ss
from sirenscale.errors import suggest

from . import beyond, gair, perna
from .canvas import save
from .runs import MICECAT, Runs

FIGURES = gair.FIGURES | perna.FIGURES | beyond.FIGURES


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    """Exits with status 2 if an argument is wrong."""
    description = __doc__.splitlines()[0]
    parser = argparse.ArgumentParser("python -m studies.figures", description=description)
    add = parser.add_argument
    add("folder", type=Path, help="for the figures, and for their stores in FOLDER/stores")
    add("names", nargs="*", default=[], help=f"by default all: {', '.join(FIGURES)}")
    add("--micecat", type=Path, metavar="FOLDER", help=f"holds {', '.join(MICECAT.values())}")
    add("--at-most", type=int, metavar="N", help="use N realizations, and N pixels of each area")
    add("--format", default="png", choices=["png", "pdf", "svg"], help="by default png")
    add("-j", "--workers", type=int, metavar="N", help="worker processes")
    options = parser.parse_intermixed_args(arguments)
    for name in options.names:
        if name not in FIGURES:
            parser.error(f"there is no figure {name!r}. {suggest(name, FIGURES)}")
    if options.at_most is not None and options.at_most < 2:
        parser.error("--at-most should be 2 or more.")
    for file in MICECAT.values():
        if options.micecat and not (options.micecat / file).is_file():
            parser.error(f"--micecat: {options.micecat} lacks {file}.")
    return options


def main(arguments: Sequence[str] | None = None) -> None:
    options = parse(arguments)
    runs = Runs(options.folder / "stores", options.micecat, options.at_most, options.workers)
    try:
        runs.folder.mkdir(parents=True, exist_ok=True)
        for name in options.names or FIGURES:
            path = options.folder / f"{name}.{options.format}"
            save(FIGURES[name](runs), path)
            print(path)
    except (ss.InputError, ss.RunError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(1 if isinstance(error, ss.RunError) else 2)


if __name__ == "__main__":
    main()
