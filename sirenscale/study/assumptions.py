"""From the labels of a cell to the physics that they name."""

from dataclasses import replace
from math import inf
from typing import Any

from sirenscale.physics import detectors, snr_detector
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH, Analysis, Truth
from sirenscale.physics.hosts import HostFamily, HostModel, hashable
from sirenscale.study.cube import ASSUMED, Label, Labels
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
        named = {name: table.build() for name, table in study.detector.items()}
        self._snr_detectors = snr_detector.BUILT_IN | named

    def _values(self, labels: Labels, detector: Label, sigma_dl: Label) -> dict[str, Any]:
        """The fields of a `Truth` or an `Analysis` whose keys have these `labels`."""
        values = {name: self._meanings[name].get(label, label) for name, label in labels.items()}
        if detector in self._snr_detectors:
            return values | {"snr_detector": self._snr_detectors[str(detector)]}
        return values | {"detector": detectors.BUILT_IN[str(detector)](float(sigma_dl))}

    def truth(self, cell: Labels) -> Truth:
        labels = {name: cell[f"true_{name}"] for name in TRUTH}
        return Truth(**self._values(labels, cell["detector"], cell["sigma_dl"]))

    def analysis(self, cell: Labels) -> Analysis:
        labels = {
            name: cell[f"true_{name}"] if name in TRUTH and cell[name] == FOLLOW else cell[name]
            for name in ANALYSIS
        }
        assumed = {
            key: cell[key] if cell[f"assumed_{key}"] == FOLLOW else cell[f"assumed_{key}"]
            for key in ASSUMED
        }
        analysis = Analysis(**self._values(labels, **assumed))
        if analysis.completeness == FOLLOW and analysis.mag_limit == inf:
            return replace(analysis, completeness=None)  # No host is taken to be hidden.
        return analysis
