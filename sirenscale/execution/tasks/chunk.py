"""One chunk of the cube in memory: what it lacks, and filling that in."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.inference.likelihood import H0Points
from sirenscale.store import variables
from sirenscale.store.files import Writer
from sirenscale.store.ledger import Failure
from sirenscale.store.manifest import Manifest
from sirenscale.store.stored_galaxies import StoredSky
from sirenscale.store.tiling import Index
from sirenscale.store.zarr_internals import open_array
from sirenscale.study.cube import ANALYSIS_KEYS, TRUTH_KEYS
from sirenscale.study.observing import Observer


class Workspace:
    """What a process keeps of a run from one task to the next."""

    def __init__(self, writer: Writer) -> None:
        self.root, manifest = writer.root, Manifest.read(writer.root)
        self.campaign, self.tiling = manifest.campaign, manifest.tiling
        self.sky = StoredSky(writer.root, manifest, writer)
        self.observer, self.stored_H0 = Observer(self.sky), H0Points(self.campaign.cube.H0)
        names = variables.cell_variables(self.campaign) + variables.line_variables(self.campaign)
        self.arrays = {name: open_array(writer, name) for name in names}


class Chunk:
    """The values of one chunk of each array, in memory."""

    def __init__(self, space: Workspace, index: Index) -> None:
        self._space, self._index, self._cube = space, index, space.campaign.cube
        self._region = space.tiling.region(index)
        self._labels = {
            name: labels[self._region[name]] for name, labels in self._cube.axes.items()
        }
        shape = tuple(part.stop - part.start for part in self._region.values())
        names = variables.cell_variables(space.campaign)
        self.values: dict[str, NDArray[Any]] = {}
        self.missing = np.zeros(shape, bool)
        for name in names:
            array = space.arrays[name]
            if (space.root / name / variables.chunk_file(name, index)).exists():
                self.values[name] = np.array(array[tuple(self._region.values())])
            else:
                self.values[name] = np.full(shape + array.shape[len(shape) :], np.nan, np.float32)
            self.missing |= np.isnan(self.values[name].reshape(*shape, -1)[..., 0])

    def _positions(self, names: Sequence[str]) -> Iterator[dict[str, int]]:
        dims = [name for name in names if name in self._labels]
        for positions in product(*(range(len(self._labels[dim])) for dim in dims)):
            yield dict(zip(dims, positions, strict=True))

    def _labels_at(self, position: dict[str, int]) -> dict[str, Any]:
        return {dim: self._labels[dim][number] for dim, number in position.items()}

    def _view(self, array: NDArray[Any], position: dict[str, int]) -> NDArray[Any]:
        """The part (realization, threshold, n_gw, ...) at a position along all other dimensions."""
        own = array[tuple(position.get(dim, slice(None)) for dim in self._region)]
        return own.transpose(2, 0, 1, *range(3, own.ndim))

    def compute(self) -> Iterator[Failure]:
        for truth in self._positions(["los", *TRUTH_KEYS]):
            wanted = [
                position
                for analysis in self._positions(ANALYSIS_KEYS)
                if self._view(self.missing, position := truth | analysis).any()
            ]
            if wanted:
                yield from self._fill(wanted)

    def _fill(self, positions: list[dict[str, int]]) -> Iterator[Failure]:
        """Fills cells that share their line of sight and their truth, and so their events."""
        lacking = np.any([self._view(self.missing, position) for position in positions], axis=0)
        rows, columns, shells = (np.unique(axis) for axis in np.nonzero(lacking))
        shells = shells[np.argsort(np.array(self._labels["n_gw"])[shells])]
        box = np.ix_(rows, columns, shells)
        whole = lacking.all() and (np.diff(shells) == 1).all()

        cells = [self._cube.fixed | self._labels_at(position) for position in positions]
        analyses = [self._space.campaign.models.analysis(cell) for cell in cells]
        experiment = Experiment(
            self._space.observer,
            cells[0],
            self._region["realization"].start + rows,
            [self._labels["threshold"][column] for column in columns],
            [self._labels["n_gw"][shell] for shell in shells],
        )
        results = experiment.posteriors(analyses, self._space.stored_H0)
        for position, found in zip(positions, results, strict=True):
            missing = self._view(self.missing, position)
            if isinstance(found, InputError):
                yield Failure(self._labels_at(position), int(missing.sum()), str(found))
                continue
            for name, array in self.values.items():
                view = self._view(array, position)
                if whole and missing.all():
                    view[...] = found[name]
                else:
                    old = view[box]
                    old[missing[box]] = found[name][missing[box]]
                    view[box] = old
            if np.isnan(found["rank"]).any():
                reasons = np.empty(missing.shape, object)
                reasons[box] = found["failure"]
                yield from self._failures(position, np.where(missing, reasons, np.array(None)))

    def _failures(self, position: dict[str, int], reasons: NDArray[Any]) -> Iterator[Failure]:
        """Names the failed realizations, given the reasons (realization, threshold, n_gw)."""
        for column, shell in np.argwhere(reasons.astype(bool).any(axis=0)).tolist():
            own = reasons[:, column, shell]
            labels = self._labels_at(position | {"threshold": column, "n_gw": shell})
            for reason in dict.fromkeys(filter(None, own)):
                rows = np.flatnonzero(own == reason) + self._region["realization"].start
                yield Failure(labels | {"realization": rows.tolist()}, len(rows), reason)

    def write(self) -> None:
        for name, values in self.values.items():
            self._space.arrays[name][tuple(self._region.values())] = values

    def write_line_facts(self) -> None:
        """Writes the counts and divergences of its lines of sight, if it is their first chunk."""
        campaign = self._space.campaign
        dims = variables.line_dims(campaign)
        others = [
            number for dim, number in zip(self._region, self._index, strict=True) if dim not in dims
        ]
        if campaign.subsampled and not any(others):
            facts = np.array([self._line_facts(position) for position in self._positions(dims)])
            shape = [len(self._labels[dim]) for dim in dims]
            region = tuple(self._region[dim] for dim in dims)
            for name, values in zip(variables.line_variables(campaign), facts.T, strict=True):
                self._space.arrays[name][region] = values.reshape(shape)

    def _line_facts(self, position: dict[str, int]) -> tuple[float, float, float]:
        """The number of galaxies and the two divergences; NaN for isotropic events."""
        cell = self._cube.fixed | self._labels_at(position)
        if self._space.campaign.lines[cell["los"]].isotropic:
            return np.nan, np.nan, np.nan
        return self._space.sky.facts(cell["los"], cell["subsample"])
