"""From the labels of a cell to the physics that they name."""

from dataclasses import replace
from math import inf
from typing import Any

from sirenscale.physics import detectors
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH, Analysis, Truth
from sirenscale.physics.hosts import HostFamily, HostModel, hashable
from sirenscale.study.cube import Labels
from sirenscale.study.schema import MODEL_TABLES, Study


class Models:
    """The built-in and named models of a study."""

    def __init__(self, study: Study) -> None:
        self._meanings: dict[str, dict[Any, Any]] = {
            name: dict(key.words) for name, key in (TRUTH | ANALYSIS).items()
        }
        self.f_rate: dict[str, HostModel | HostFamily] = self._meanings["f_rate"]
        self.f_rate.update({name: hashable(model) for name, model in TRUTH["f_rate"].words.items()})
        for name, table in MODEL_TABLES.items():
            self._meanings[name] |= {own: m.build() for own, m in getattr(study, table).items()}

    def _values(self, labels: Labels, cell: Labels) -> dict[str, Any]:
        """The fields of a `Truth` or an `Analysis` whose keys have these `labels`."""
        values = {name: self._meanings[name].get(label, label) for name, label in labels.items()}
        detector = detectors.BUILT_IN[str(cell["detector"])](float(cell["sigma_dl"]))
        return values | {"detector": detector}

    def truth(self, cell: Labels) -> Truth:
        return Truth(**self._values({name: cell[f"true_{name}"] for name in TRUTH}, cell))

    def analysis(self, cell: Labels) -> Analysis:
        labels = {
            name: cell[f"true_{name}"] if name in TRUTH and cell[name] == FOLLOW else cell[name]
            for name in ANALYSIS
        }
        analysis = Analysis(**self._values(labels, cell))
        if analysis.completeness == FOLLOW and self.truth(cell).mag_limit == inf:
            return replace(analysis, completeness=None)  # No host is hidden.
        return analysis
