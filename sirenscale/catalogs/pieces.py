"""Reads a catalogue that may be too large for memory, in pieces of a fixed number of rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from sirenscale.catalogs.choosing.rows import Rows
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.numerics.arrays import Bools
from sirenscale.physics.footprint import Cap
from sirenscale.physics.galaxies import PIECE, Galaxies


def read_pieces(reader: CatalogReader, within: Cap | None = None) -> Iterator[Galaxies]:
    """The usable rows, or those `within` a cap. Only the last piece has fewer than `PIECE`.

    The pieces do not depend on how the files batch their rows. A catalogue that fits in one piece
    keeps its optional columns, and a larger one has only those that are needed.
    """
    waiting: list[Rows] = []
    count, is_large = 0, False
    for rows in reader.batches():
        if within:
            rows = _take(rows, _is_within(rows, within))
        while count + len(rows["z"]) >= PIECE:
            waiting.append(_take(rows, slice(PIECE - count)))
            yield reader.as_galaxies(waiting, None).with_only(reader.request.needs)
            rows, waiting, count, is_large = _take(rows, slice(PIECE - count, None)), [], 0, True
        waiting.append(rows)
        count += len(rows["z"])
    last = reader.as_galaxies(waiting, None)
    yield last.with_only(reader.request.needs) if is_large else last


def _take(rows: Rows, which: slice | Bools) -> Rows:
    return {key: values[which] for key, values in rows.items()}


def _is_within(rows: Rows, cap: Cap) -> Bools:
    ra, dec, own_dec = np.radians(rows["ra"] - cap.ra), np.radians(rows["dec"]), np.radians(cap.dec)
    cosine = np.sin(dec) * np.sin(own_dec) + np.cos(dec) * np.cos(own_dec) * np.cos(ra)
    return np.asarray(cosine >= np.cos(cap.radius) - 1e-15)


def even_sample(pieces: Iterable[Galaxies]) -> Galaxies:
    """All the galaxies if they are one piece, and otherwise between half a piece and a whole one.

    It takes every n-th galaxy in each piece's order of redshift, and says so in `kept`.
    """
    parts: list[Galaxies] = []
    total, stride = 0, 1
    for piece in pieces:
        # Indexing with an array makes a copy, which lets the piece itself be freed.
        parts.append(piece[np.arange((stride // 2 - total) % stride, len(piece), stride)])
        total += len(piece)
        if sum(map(len, parts)) > PIECE:
            # Taking the odd and the even rows in turn keeps the sample's mean redshift.
            odd = stride.bit_length() % 2
            parts, stride = [part[np.arange(odd, len(part), 2)] for part in parts], 2 * stride
    if len(parts) == 1:
        return parts[0]
    columns = {
        key: np.concatenate([part.columns[key] for part in parts]) for key in parts[0].columns
    }
    sample = Galaxies.sorted(np.concatenate([part.z for part in parts]), columns, None)
    return replace(sample, kept=len(sample) / total)
