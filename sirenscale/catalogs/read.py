"""Reads the galaxies of catalogue files."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sirenscale.catalogs import tally
from sirenscale.catalogs.columns import is_heading
from sirenscale.catalogs.files import open_table
from sirenscale.catalogs.request import Request
from sirenscale.catalogs.rows import Rows, Sieve
from sirenscale.catalogs.tally import Tally, summarised
from sirenscale.errors import InputError
from sirenscale.numerics.arrays import reuse_freed_memory
from sirenscale.physics.galaxies import Galaxies

__all__ = ["as_galaxies", "read_galaxies", "read_rows", "summarised"]


def read_galaxies(paths: Sequence[Path], request: Request) -> Galaxies:
    """All the usable rows of the files, as one line of sight."""
    return as_galaxies(list(read_rows(paths, request)), None)


def read_rows(paths: Sequence[Path], request: Request) -> Iterator[Rows]:
    """The usable rows, a batch at a time. Files with none between them are refused."""
    reuse_freed_memory()
    tallies = [Tally(path) for path in paths]
    for counts in tallies:
        with open_table(counts.path, partial(is_heading, request)) as table:
            sieve = Sieve(table.headings, request, counts)
            for batch in table.batches(sieve.columns):
                with np.errstate(all="ignore"):  # Casts of huge values and of signalling NaNs
                    rows = sieve(batch)
                yield rows
            sieve.finish()
    if not any(counts.kept for counts in tallies):
        why = tally.reasons(tallies)
        cause = f"dropped {why}. Check columns and where" if why else "the table is empty"
        raise InputError(f"{tally.files(tallies)}: no row is usable: {cause}.")
    tally.report(tallies)


def as_galaxies(parts: Sequence[Rows], area_deg2: float | None) -> Galaxies:
    """Batches joined. An extra column that only some files have is NaN for the others."""
    keys = dict.fromkeys(key for part in parts for key in part)
    columns = {
        key: np.concatenate([p[key] if key in p else np.full_like(p["z"], np.nan) for p in parts])
        for key in keys
    }
    return Galaxies.sorted(columns.pop("z"), columns, area_deg2)
