"""From the labels of a cell to the physics that they name."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import Any

from sirenscale.physics import detectors, snr_detector
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH, Analysis, Truth
from sirenscale.physics.hosts import hashable
from sirenscale.physics.ranges import gathered
from sirenscale.study.cube import ASSUMED, Label, Labels
from sirenscale.study.ranges import number_or_range
from sirenscale.study.schema import NAMED_TABLES, Study
from sirenscale.study.sweeps import dimension


class Models:
    """The built-in and named models of a study."""

    def __init__(self, study: Study, variants: Mapping[str, Labels]) -> None:
        self._variants = variants
        #: For each key, what its built-in words stand for.
        self._words = {key: dict(own.words) for key, own in (TRUTH | ANALYSIS).items()}
        self._words["f_rate"] = {name: hashable(m) for name, m in self._words["f_rate"].items()}
        self._words["detector"] = dict(snr_detector.BUILT_IN)
        #: For each key and name, the model at each combination of its lists, and their dimensions.
        self._named: dict[tuple[str, Label], dict[tuple[Label, ...], Any]] = {}
        self._dims: dict[tuple[str, Label], list[str]] = {}
        for key in NAMED_TABLES:
            for name, table in study.models_in_use(key).items():
                self._named[key, name] = {values: own.build() for values, own in table.models()}
                self._dims[key, name] = [dimension(name, own) for own in table.lists]

    def all_of(self, key: str, name: str) -> dict[tuple[Label, ...], Any]:
        """The models that a name stands for, by the values of its lists. Most names have one."""
        return self._named.get((key, name)) or {(): self._words[key][name]}

    def describe(self, key: str, model: object) -> str:
        """A text that tells one of these models from the others: its name and its swept values."""
        names = [*self._words[key], *(str(name) for own, name in self._named if own == key)]
        return next(
            repr((name, *values))
            for name in names
            for values, own in self.all_of(key, name).items()
            if own is model
        )

    def _meaning(self, key: str, label: Label, cell: Labels) -> Any:
        """What a label stands for in a cell. A number stands for itself."""
        if (key, label) in self._named:
            return self._named[key, label][tuple(cell[dim] for dim in self._dims[key, label])]
        if key in TRUTH and TRUTH[key].takes_range:
            return number_or_range(key, label)
        return self._words[key].get(label, label)  # type: ignore[arg-type]

    def _values(
        self, labels: Labels, cell: Labels, detector: Label, sigma_dl: Label
    ) -> dict[str, Any]:
        """The fields of a `Truth` or an `Analysis` whose keys have these `labels`."""
        values = gathered({key: self._meaning(key, label, cell) for key, label in labels.items()})
        if detector in detectors.BUILT_IN:
            return values | {"detector": detectors.BUILT_IN[str(detector)](float(sigma_dl))}
        return values | {"snr_detector": self._meaning("detector", detector, cell)}

    def truth(self, cell: Labels) -> Truth:
        labels = {name: cell[f"true_{name}"] for name in TRUTH}
        return Truth(**self._values(labels, cell, cell["detector"], cell["sigma_dl"]))

    def analysis(self, cell: Labels) -> Analysis:
        cell = {**cell, **self._variants.get(str(cell["variant"]), {})}
        labels = {
            name: cell[f"true_{name}"] if name in TRUTH and cell[name] == FOLLOW else cell[name]
            for name in ANALYSIS
        }
        assumed = {
            key: cell[key] if cell[f"assumed_{key}"] == FOLLOW else cell[f"assumed_{key}"]
            for key in ASSUMED
        }
        analysis = Analysis(**self._values(labels, cell, **assumed))
        if analysis.completeness == FOLLOW and analysis.mag_limit == inf:
            return replace(analysis, completeness=None)  # No host is taken to be hidden.
        return analysis
