"""The galaxies of one line of sight."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import CACHE_BATCH, Bools, Floats, Ints, batches
from sirenscale.physics.cosmology import MAX_REDSHIFT

#: A large survey is worked through in pieces of about this many galaxies, or 17 MB a column.
PIECE = 2**21

_KL_BINS = 20  # Few enough that a subsample of a thousand galaxies fills most of them.


@dataclass(frozen=True, eq=False)
class Galaxies:
    """Redshifts in increasing order, and other columns in the same order.

    The column `abs_mag` holds M - 5 log h, and `mag` the apparent magnitude.
    """

    z: Floats
    columns: Mapping[str, Floats] = field(default_factory=dict)
    area_deg2: float | None = None
    #: The share of the line of sight's galaxies that subsampling kept.
    kept: float = 1.0
    #: The redshifts between which the catalogue was made.
    z_range: tuple[float, float] = (0.0, MAX_REDSHIFT)

    @classmethod
    def sorted(cls, z: Floats, columns: Mapping[str, Floats], area_deg2: float | None) -> Self:
        """Sorts galaxies by redshift. Those of equal redshift keep their order."""
        if not columns:
            return cls(np.sort(z), {}, area_deg2)
        # NumPy sorts integers several times as fast as it finds a stable order. So each row's
        # number replaces the last bits of its redshift, and a second sort mends what they hid.
        last_bits = 2 ** len(z).bit_length() - 1
        keys = z.view(np.int64) & ~last_bits
        keys |= np.arange(len(z))
        keys.sort()
        keys &= last_bits
        return cls(z, columns, area_deg2)[keys[np.argsort(z[keys], stable=True)]]

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, z=self.z[rows], columns=columns)

    def with_only(self, names: Container[str]) -> Self:
        """The same galaxies, without the columns that are not among `names`."""
        return replace(self, columns={n: v for n, v in self.columns.items() if n in names})

    @property
    def nbytes(self) -> int:
        return self.z.nbytes + sum(values.nbytes for values in self.columns.values())

    def below(self, z_max: float) -> Self:
        return self[: int(np.searchsorted(self.z, z_max))]

    def subsample(self, size: int, rng: np.random.Generator) -> Self:
        """So many of the galaxies, drawn at random. There must be at least `size` of them."""
        rows = np.sort(rng.choice(len(self), size, replace=False, shuffle=False))
        return replace(self[rows], kept=self.kept * size / len(self))


def slice_starts(z: Floats, step: float) -> Ints:
    """Cuts sorted redshifts into slices of at most `step` in ln distance, and gives their starts.

    Slices that hold no galaxy are left out.
    """
    step /= 1.3  # the greatest d ln D / d ln z of any usual cosmology
    edges = np.exp(step * np.arange(np.log(z[0]) // step + 1, np.log(z[-1]) // step + 1))
    starts = np.append(0, np.searchsorted(z, edges))
    return starts[starts < np.append(starts[1:], len(z))]


def kl_divergence(sample: Floats, full: Floats, *, ordered: bool = False) -> float:
    """Σ p ln(p/q) of a sample's histogram p from the full one q (Perna et al. 2025, App. A).

    `ordered` says that both are sorted.
    """
    low, high = (full[0], full[-1]) if ordered else (full.min(), full.max())
    if not low < high:
        return 0.0
    scale = _KL_BINS / (high - low) * (1 - 1e-12)

    def shares(values: Floats) -> Floats:
        """The histogram. `numpy.histogram` would take longer than it took to draw the galaxies."""
        if ordered:
            starts = values.searchsorted(low + np.arange(_KL_BINS) / scale)
            return np.asarray(np.diff(starts, append=len(values)) / len(values))
        counts = np.zeros(_KL_BINS)
        for block in batches(len(values), CACHE_BATCH):
            bins = (values[block] - low) * scale
            counts += np.bincount(bins.astype(np.intp), minlength=_KL_BINS)
        return counts / len(values)

    p, q = shares(sample), shares(full)
    return float(np.sum(p[p > 0] * np.log(p[p > 0] / q[p > 0])))
