"""A lognormal density field in three dimensions, which repeats like the tiles of a floor.

The box is divided into cells of constant density, and the cells are grouped into cubic blocks.
Points are drawn from the field block by block, so the empty parts of a survey cost nothing.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numba
import numpy as np
from scipy import fft

from sirenscale.numerics.arrays import Floats, Ints, Singles
from sirenscale.physics.footprint import Cap
from sirenscale.universes.power_spectrum import linear_power

#: The width of a cell in Mpc/h. An event's distance is at best known to several times this.
CELL = 4.0
#: Cells along the edge of the box. It is 1,024 Mpc/h wide, and takes about a second to make.
CELLS = 256
# Along the edge of a block. Smaller blocks are more to visit, and larger ones waste candidates.
_BLOCK_CELLS = 8
_BLOCKS = CELLS // _BLOCK_CELLS
_BLOCK = CELL * _BLOCK_CELLS
_BLOCK_RADIUS = _BLOCK * 3**0.5 / 2
# Mean densities are tabulated at this step in Mpc/h, over which they change by about 0.1%.
_STEP = 0.25


def _filter(amplitude: float) -> Floats:
    """The root of the spectrum of g = ln(1 + δ), where δ has amplitude² times the linear one.

    The correlation function of g is ln(1 + ξ), where ξ is that of δ (Coles & Jones 1991). Both
    are even along each axis, so cosine transforms of one eighth of the box give them.
    """
    squares = np.arange(CELLS // 2 + 1) ** 2
    k_squared = squares[:, None, None] + squares[:, None] + squares
    k = np.sqrt(np.arange(k_squared.max() + 1)) * 2 * np.pi / (CELL * CELLS)
    correlation = fft.idctn((amplitude**2 * linear_power(k) / CELL**3)[k_squared], type=1)
    root = np.sqrt(fft.dctn(np.log1p(correlation), type=1).clip(0))
    mirrored = np.minimum(np.arange(CELLS), CELLS - np.arange(CELLS))
    return np.asarray(root[mirrored][:, mirrored])


@dataclass(frozen=True, eq=False)
class DensityBox:
    """1 + δ ∝ exp(b g) for populations of galaxies that trace one Gaussian field g."""

    #: The running sum of 1 + δ over the cells of each block, as (population, block, cell).
    running: Singles
    #: Turns the box's axes to the sky's, so that no special direction looks along its edges.
    rotation: Floats

    @classmethod
    def draw(cls, amplitude: float, bias: Floats, rng: np.random.Generator) -> Self:
        """`bias` holds each population's b, relative to the field's own."""
        # Processors round single precision differently, and one count that changed with it would
        # change all the galaxies after it. So only the finished sums are cut to that precision.
        spectrum = fft.rfftn(rng.standard_normal((CELLS,) * 3))
        spectrum *= _filter(amplitude)
        field = fft.irfftn(spectrum, overwrite_x=True).reshape((_BLOCKS, _BLOCK_CELLS) * 3)
        field = field.transpose(0, 2, 4, 1, 3, 5).reshape(_BLOCKS**3, _BLOCK_CELLS**3)
        running, sums = np.empty((len(bias), *field.shape), np.float32), spectrum.view(float)
        sums = sums.ravel()[: field.size].reshape(field.shape)  # The spectrum's memory is free now.
        for population, own in enumerate(bias):
            np.exp(np.multiply(own, field, out=sums), out=sums).cumsum(axis=1, out=sums)
            np.multiply(sums, _BLOCK_CELLS**3 / sums[:, -1].mean(), out=running[population])
        return cls(running, np.linalg.qr(rng.standard_normal((3, 3))).Q)

    def sample(
        self,
        population: int,
        density: Callable[[Floats], Floats],
        nearest: float,
        depth: float,
        cap: Cap,
        rng: np.random.Generator,
    ) -> Iterator[tuple[Floats, Floats]]:
        """A Poisson sample of a population, in slabs of distances (point,) and vectors (3, point).

        `density` gives the mean number per (Mpc/h)³ at a comoving distance from `nearest` to
        `depth`. The sample covers the cap, and a margin around it.

        Each block gets as many candidates as the greatest mean density in it would give. Each
        candidate is then kept with the ratio of the mean density at its own distance to that.
        """
        from scipy.ndimage import maximum_filter1d

        mean = density(np.arange(_STEP / 2, depth + 3 * _BLOCK_RADIUS, _STEP))
        greatest = maximum_filter1d(mean, 2 * int(_BLOCK_RADIUS / _STEP) + 3)
        running = self.running[population]
        for corners in _blocks_in(cap.centre @ self.rotation, cap.radius, depth):
            blocks = np.ravel_multi_index(tuple(corners), (_BLOCKS,) * 3, mode="wrap")
            bound = greatest[(np.linalg.norm(corners + 0.5, axis=0) * _BLOCK / _STEP).astype(int)]
            counts = rng.poisson(bound * running[blocks, -1] * CELL**3)
            uniform = rng.random((counts.sum(), 5), np.float32)
            points = _place(corners, blocks, counts, bound, running, mean, nearest, depth, uniform)
            yield points[:, 3], self.rotation @ points[:, :3].T


def _blocks_in(axis: Floats, radius: float, depth: float) -> Iterator[Ints]:
    """The blocks that may touch a cone, one plane at a time, as their corners (3, block)."""
    # The cone's extent along each axis is set by the direction in it that is nearest to the axis.
    angles = np.arccos(np.clip([-axis, axis], -1, 1))
    extent = np.ceil(depth * np.cos((angles - radius).clip(0, np.pi / 2)) / _BLOCK).astype(int) + 1
    planes, rows, columns = (np.arange(-below, above) for below, above in extent.T)
    in_plane = np.array(np.meshgrid(rows, columns, indexing="ij")).reshape(2, -1)
    for plane in planes:
        corners = np.vstack([np.full(in_plane.shape[1], plane), in_plane])
        centres = (corners + 0.5) * _BLOCK
        distance = np.linalg.norm(centres, axis=0)
        angle = np.arccos(np.clip(axis @ centres / distance, -1, 1))
        # A pixelated footprint reaches a little past its cap.
        to_cone = distance * np.sin((angle - 1.02 * radius - 2e-4).clip(0, np.pi / 2))
        near = (distance <= depth + _BLOCK_RADIUS) & (to_cone <= 1.001 * _BLOCK_RADIUS)
        if near.any():
            yield np.ascontiguousarray(corners[:, near])


@numba.njit(cache=True)
def _place(
    corners: Ints,
    blocks: Ints,
    counts: Ints,
    bound: Floats,
    running: Singles,
    mean: Floats,
    nearest: float,
    depth: float,
    uniform: Singles,
) -> Floats:
    """The x, y, z and distance of the candidates that are kept, as (point, 4)."""
    points = np.empty((len(uniform), 4))
    candidate = kept = 0
    for number, block in enumerate(blocks):
        for _ in range(counts[number]):
            target = uniform[candidate, 0] * running[block, -1]
            cell, half = 0, _BLOCK_CELLS**3 // 2
            while half:  # a binary search without branches, which the processor cannot predict
                cell += half * (running[block, cell + half - 1] <= target)
                half >>= 1
            squared = 0.0
            for axis in range(2, -1, -1):
                offset = cell % _BLOCK_CELLS + np.float64(uniform[candidate, axis + 1])
                points[kept, axis] = corners[axis, number] * _BLOCK + offset * CELL
                squared += points[kept, axis] ** 2
                cell //= _BLOCK_CELLS
            distance = points[kept, 3] = np.sqrt(squared)
            wanted = uniform[candidate, 4] * bound[number] < mean[int(distance / _STEP)]
            kept += wanted & (nearest < distance) & (distance < depth)
            candidate += 1
    return points[:kept]
