"""From the labels of a cell to the physics that they name."""

from typing import Any

from sirenscale.physics.assumptions import Analysis, Truth
from sirenscale.physics.hosts import BUILT_IN, HostFamily, HostModel
from sirenscale.physics.luminosity import MICE
from sirenscale.physics.redshift_errors import EXACT, GAIR
from sirenscale.study import schema
from sirenscale.study.cube import ANALYSIS_KEYS, Labels

BUILT_IN_MODELS: dict[str, dict[str, Any]] = {
    "f_rate": BUILT_IN,
    "redshift_error": {"none": EXACT, "gair": GAIR},
    "completeness": {"none": None, "mice": MICE},
}


class Models:
    """The built-in and named models of a study."""

    def __init__(self, study: schema.Study) -> None:
        self._meanings: dict[str, dict[Any, Any]] = {
            key: BUILT_IN_MODELS[key]
            | {name: table.build() for name, table in getattr(study, kind).items()}
            for key, kind, _ in schema.MODEL_KEYS
        }
        self._meanings["z_max"] = self._meanings["mag_limit"] = {"none": float("inf")}
        self.f_rate: dict[str, HostModel | HostFamily] = self._meanings["f_rate"]

    def _resolve(self, labels: Labels) -> dict[str, Any]:
        return {key: self._meanings.get(key, {}).get(label, label) for key, label in labels.items()}

    def truth(self, cell: Labels) -> Truth:
        return Truth(
            **self._resolve({key: cell[f"true_{key}"] for key in schema.Truth.model_fields})
        )

    def analysis(self, cell: Labels) -> Analysis:
        own = {key: f"true_{key}" if cell[key] == schema.FOLLOW else key for key in ANALYSIS_KEYS}
        return Analysis(**self._resolve({key: cell[source] for key, source in own.items()}))
