"""One chunk of the cube in memory: what it lacks, and filling that in."""

import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.errors import InputError
from sirenscale.execution.pipelines.calls import PipelineCalls
from sirenscale.execution.pipelines.mocks import Mocks
from sirenscale.execution.tasks import pieces
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.execution.tasks.pieces import Box
from sirenscale.inference.likelihood import H0Points
from sirenscale.numerics.arrays import Ints
from sirenscale.store import variables
from sirenscale.store.files import Writer
from sirenscale.store.ledger import Failure
from sirenscale.store.manifest import Manifest
from sirenscale.store.stored_galaxies import StoredSky
from sirenscale.store.tiling import Index
from sirenscale.store.zarr_internals import open_array
from sirenscale.study import cost
from sirenscale.study.cube import Labels
from sirenscale.study.observing import Observer

if TYPE_CHECKING:
    from sirenscale.execution.tasks.run_experiment import RunExperiment
    from sirenscale.study.observing_runs import ObservingRuns

#: A place in a chunk along some of its dimensions.
Position = dict[str, int]


class Workspace:
    """What a process keeps of a run from one task to the next."""

    def __init__(self, writer: Writer) -> None:
        self.root, manifest = writer.root, Manifest.read(writer.root)
        self.campaign, self.tiling = manifest.campaign, manifest.tiling
        self.sky = StoredSky(writer.root, manifest, writer)
        self.observer, self.stored_H0 = Observer(self.sky), H0Points(self.campaign.cube.H0)
        names = variables.cell_variables(self.campaign) + variables.line_variables(self.campaign)
        self.arrays = {name: open_array(writer, name) for name in names}
        self._staging, self._code = writer.staging, manifest.code
        counts = {los: held.count for los, held in manifest.holdings.items()}
        self._sizes = cost.sky_sizes(self.campaign, counts)
        self._costs: dict[object, cost.Cost] = {}

    def cost_of(self, cell: Labels, thresholds: list[float], n_gw: list[int]) -> cost.Cost:
        """`cost.of_cell`, which is the same on all lines of sight of one size."""
        size = self._sizes[str(cell["los"])]
        key = (size, *(label for name, label in cell.items() if name != "los"), *thresholds, *n_gw)
        if key not in self._costs:
            self._costs[key] = cost.of_cell(self.campaign, size, cell, thresholds, n_gw)
        return self._costs[key]

    @cached_property
    def runs(self) -> "ObservingRuns":
        """For a study with a detector. Its modules import numba, which other studies do without."""
        from sirenscale.store.scratch_folder import ScratchFolder
        from sirenscale.study.observing_runs import ObservingRuns
        from sirenscale.study.surveys import Surveys

        scratch = ScratchFolder(self._staging)
        # Caches may outlive the run, and a deleted file keeps its disk space while it is mapped.
        weakref.finalize(self, scratch.mapped.clear)
        return ObservingRuns(Surveys(self.sky, scratch))

    @cached_property
    def pipelines(self) -> PipelineCalls:
        runs = self.runs if self.campaign.study.has_detector else None
        return PipelineCalls(Mocks(self.observer, runs), self._code)

    def experiment(
        self, cell: Labels, realizations: Ints, thresholds: Sequence[float], n_gw: Sequence[int]
    ) -> "Experiment | RunExperiment":
        if not self.campaign.study.has_detector:
            return Experiment(self.observer, cell, realizations, thresholds, n_gw)
        from sirenscale.execution.tasks.run_experiment import RunExperiment

        return RunExperiment(self.runs, cell, realizations, thresholds, n_gw)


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
        #: For each cell that could not be computed, why not.
        self._reasons = np.empty(shape, object)
        for name in names:
            array = space.arrays[name]
            if (space.root / name / variables.chunk_file(name, index)).exists():
                self.values[name] = np.array(array[tuple(self._region.values())])
            else:
                self.values[name] = np.full(shape + array.shape[len(shape) :], np.nan, np.float32)
                self.missing[...] = True
            if name not in variables.OF_PARAMETERS:
                self.missing |= np.isnan(self.values[name].reshape(*shape, -1)[..., 0])

    @property
    def done(self) -> int:
        """The number of posteriors that it has in memory."""
        return int(np.count_nonzero(~self.missing))

    def count_stored(self) -> int:
        """The number of posteriors that the store has of it now."""
        ranks = np.asarray(self._space.arrays["rank"][tuple(self._region.values())])
        return int(np.count_nonzero(~np.isnan(ranks)))

    def _positions(self, names: Sequence[str]) -> Iterator[Position]:
        dims = [name for name in names if name in self._labels]
        for positions in product(*(range(len(self._labels[dim])) for dim in dims)):
            yield dict(zip(dims, positions, strict=True))

    def _labels_at(self, position: Position) -> dict[str, Any]:
        return {dim: self._labels[dim][number] for dim, number in position.items()}

    def _view(self, array: NDArray[Any], position: Position) -> NDArray[Any]:
        """The part (realization, threshold, n_gw, ...) at a position along all other dimensions."""
        own = array[tuple(position.get(dim, slice(None)) for dim in self._region)]
        return own.transpose(2, 0, 1, *range(3, own.ndim))

    def compute(self) -> Iterator[None]:
        """Fills the missing cells. It yields after each piece, when the chunk can be saved."""
        models, labels = self._space.campaign.models, self._labels
        for truth in self._positions(["los", *self._cube.truth_keys]):
            wanted: dict[Box, list[tuple[Position, cost.Cost]]] = {}
            outside = []
            for analysis in self._positions(self._cube.analysis_keys):
                if (missing := self._view(self.missing, position := truth | analysis)).any():
                    cell = self._cube.fixed | self._labels_at(position)
                    if (assumed := models.analysis(cell)).pipeline:
                        outside.append(position)
                        continue
                    own = self._space.cost_of(cell, labels["threshold"], labels["n_gw"])
                    for box in pieces.cut(missing, models.truth(cell), assumed, own):
                        wanted.setdefault(box, []).append((position, own))
            for box, analyses in wanted.items():
                for group in pieces.share_events(box, [own for _, own in analyses]):
                    yield from self._fill(box, [analyses[number][0] for number in group])
            for position in outside:
                yield from self._ask_pipeline(position)

    def _ask_pipeline(self, position: Position) -> Iterator[None]:
        """Fills the cells of an analysis that a user's code does, one call at a time."""
        missing, reasons = self._view(self.missing, position), self._view(self._reasons, position)
        # The threshold changes slowest, since a pipeline's set-up depends on it.
        for column, row, shell in np.argwhere(missing.swapaxes(0, 1)).tolist():
            labels = self._labels_at(position | {"threshold": column, "n_gw": shell})
            realization, place = self._region["realization"].start + row, (row, column, shell)
            try:
                found = yield from self._space.pipelines.posterior(
                    self._cube.fixed | labels, realization
                )
            except InputError as error:
                reasons[place] = str(error)
            else:
                for name, array in self.values.items():
                    self._view(array, position)[place] = (variables.UNUSED_VALUES | found)[name]
                missing[place] = False
            yield

    def _fill(self, box: Box, positions: list[Position]) -> Iterator[None]:
        """Fills a box for analyses that share their line of sight, truth and so their events."""
        shells = sorted(box.n_gw, key=self._labels["n_gw"].__getitem__)
        cells = [self._cube.fixed | self._labels_at(position) for position in positions]
        experiment = self._space.experiment(
            cells[0],
            self._region["realization"].start + np.array(box.realizations),
            [self._labels["threshold"][column] for column in box.thresholds],
            [self._labels["n_gw"][shell] for shell in shells],
        )
        analyses = [self._space.campaign.models.analysis(cell) for cell in cells]
        results = experiment.posteriors(analyses, self._space.stored_H0)
        inside = np.ix_(box.realizations, box.thresholds, shells)
        for position, found in zip(positions, results, strict=True):
            missing = self._view(self.missing, position)
            reasons = self._view(self._reasons, position)
            lacking = missing[inside]
            if isinstance(found, InputError):
                reasons[inside] = str(found)
                yield
                continue
            is_whole = lacking.sum() == missing.size and shells == sorted(shells)
            for name in self.values.keys() & found.keys():
                view = self._view(self.values[name], position)
                if is_whole:
                    view[...] = found[name]
                else:
                    old = view[inside]
                    old[lacking] = found[name][lacking]
                    view[inside] = old
            missing[inside] = failed = lacking & np.isnan(found["rank"])
            if failed.any():
                reasons[inside] = found["failure"]
            yield

    def failures(self) -> Iterator[Failure]:
        """The cells that `compute` has tried in vain, with the reasons."""
        if not self.missing.any():
            return
        for position in self._positions(["los", *self._cube.truth_keys, *self._cube.analysis_keys]):
            missing = self._view(self.missing, position)
            reasons = self._view(self._reasons, position)
            missing = missing & reasons.astype(bool)
            for column, shell in np.argwhere(missing.any(axis=0)).tolist():
                own, failed = reasons[:, column, shell], missing[:, column, shell]
                labels = self._labels_at(position | {"threshold": column, "n_gw": shell})
                for reason in dict.fromkeys(own[failed]):
                    rows = np.flatnonzero(failed & (own == reason))
                    rows += self._region["realization"].start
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

    def _line_facts(self, position: Position) -> tuple[float, float, float]:
        """The number of galaxies and the two divergences; NaN for isotropic events."""
        cell = self._cube.fixed | self._labels_at(position)
        if self._space.campaign.lines[cell["los"]].isotropic:
            return np.nan, np.nan, np.nan
        if self._space.campaign.study.has_detector:
            return self._space.runs.surveys.facts(cell["los"], cell["subsample"])
        return self._space.sky.facts(cell["los"], cell["subsample"])
