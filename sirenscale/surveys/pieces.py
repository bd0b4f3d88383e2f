"""A catalogue with directions, which may be too large for memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from sirenscale.physics.footprint import DIRECTION, directions_at
from sirenscale.physics.galaxies import Galaxies
from sirenscale.surveys.scratch import Arrays, Kept, Scratch

_COLUMN = "column "


@dataclass(frozen=True, eq=False)
class Pieces:
    """The galaxies in pieces, each sorted by redshift, which lie one after another in `arrays`."""

    name: str
    arrays: Kept

    @classmethod
    def keep(cls, scratch: Scratch, name: str, pieces: Callable[[], Iterable[Galaxies]]) -> Self:
        """Each piece has either directions, or the columns `ra` and `dec`."""

        def parts() -> Iterator[Arrays]:
            none = np.empty(0)
            yield {"z": none, "direction": none.astype(np.int32), "kept": none}
            yield {"length": none.astype(np.intp)}
            for piece in filter(len, pieces()):
                columns = dict(piece.columns)
                directions = (
                    columns.pop(DIRECTION)
                    if DIRECTION in columns
                    else directions_at(columns["ra"], columns["dec"])
                )
                yield {"z": piece.z, "direction": directions.astype(np.int32)}
                yield {"length": np.array([len(piece)]), "kept": np.array([piece.kept], float)}
                yield {_COLUMN + key: values for key, values in columns.items()}

        return cls(name, scratch(name, parts))

    def __len__(self) -> int:
        return len(self.arrays["z"])

    def __iter__(self) -> Iterator[Galaxies]:
        for number, stop in enumerate(np.cumsum(self.arrays["length"])):
            arrays, rows = self.arrays, slice(stop - self.arrays["length"][number], stop)
            columns = {
                key.removeprefix(_COLUMN): arrays[key][rows].astype(float, copy=False)
                for key in arrays
                if key.startswith(_COLUMN)
            }
            columns[DIRECTION] = arrays["direction"][rows]
            yield Galaxies(arrays["z"][rows], columns, kept=float(arrays["kept"][number]))
