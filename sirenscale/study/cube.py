"""The cube that a study spans: its dimensions, their labels, and the settings of each cell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH
from sirenscale.study.schema import BASELINE, Study
from sirenscale.study.sections import as_list
from sirenscale.study.sweeps import Sweep

Label = str | float | int | bool
Labels = Mapping[str, Label]

#: Dimensions that exist also where the study gives a single value.
ALWAYS = ("threshold", "n_gw", "f_rate")
#: Settings that change the events or the catalogue.
_TRUTH_KEYS = ("subsample", "n_bright", "sigma_dl", "detector", *(f"true_{key}" for key in TRUTH))
#: Keys of [events] that [analysis] has too. There, their settings' names begin with assumed_.
ASSUMED = ("detector", "sigma_dl")
_ANALYSIS_KEYS = (*ANALYSIS, *(f"assumed_{key}" for key in ASSUMED), "variant")


def settings(study: Study) -> dict[str, Any]:
    """Each key of the study's fixed tables that can be a dimension, under that dimension's name.

    Its value is one label, or a list of them.
    """
    truth: dict[str, Any] = dict(study.truth)
    analysis = _as_settings(dict(study.analysis))
    for key, value in analysis.items():
        if value == FOLLOW and key in truth and not isinstance(truth[key], list):
            analysis[key] = truth[key]
    found = {
        **dict(study.events),
        "subsample": study.catalog.subsample,
        **{f"true_{key}": value for key, value in truth.items()},
        **analysis,
    }
    return {key: as_list(found[key]) for key in ALWAYS} | {
        key: value for key, value in found.items() if key not in ALWAYS
    }


def _as_settings(analysis: Mapping[str, Any]) -> dict[str, Any]:
    """Some keys of [analysis], under the names of their dimensions."""
    assumed = {f"assumed_{key}": analysis[key] for key in ASSUMED if key in analysis}
    return {key: value for key, value in analysis.items() if key not in ASSUMED} | assumed


def study_key(setting: str) -> str:
    """How the study file spells a setting, such as truth.f_rate for true_f_rate."""
    if setting.startswith("true_"):
        return f"truth.{setting.removeprefix('true_')}"
    table = "analysis" if setting in _ANALYSIS_KEYS else "events"
    return f"{'catalog' if setting == 'subsample' else table}.{setting.removeprefix('assumed_')}"


def followed(setting: str) -> str | None:
    """The setting of the truth that a setting of the analysis can follow, if there is one."""
    if setting.startswith("assumed_"):
        return setting.removeprefix("assumed_")
    return f"true_{setting}" if f"true_{setting}" in _TRUTH_KEYS else None


def text(label: Label) -> str:
    """A label as it stands on an axis that mixes numbers and words."""
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def coordinate(labels: Sequence[Label]) -> NDArray[Any]:
    """The labels of an axis as an array. If any of them is a word, all of them become text."""
    if any(isinstance(label, str) for label in labels):
        return np.array([text(label) for label in labels], object)
    return np.array(labels)


def describe(labels: Labels) -> str:
    return ", ".join(f"{name} = {text(label)}" for name, label in labels.items())


@dataclass(frozen=True)
class Cube:
    #: The labels along each dimension but the last two, `realization` and `H0`.
    axes: dict[str, list[Any]]
    #: The settings that are not dimensions.
    fixed: dict[str, Any]
    realizations: int
    H0: Floats
    #: For each variant but the baseline, the settings in which it differs from that.
    variants: dict[str, dict[str, Any]]
    #: The dimensions that come from lists in named models.
    sweeps: dict[str, Sweep]

    @classmethod
    def of(
        cls, study: Study, los: list[str], before: Mapping[str, list[Any]] | None = None
    ) -> "Cube":
        """The labels in `before` come first and keep their order, so that no stored cell moves."""
        variants = {
            name: _as_settings(table.model_dump(exclude_none=True))  # type: ignore[attr-defined]
            for name, table in study.variant.items()
        }
        sweeps = {sweep.dim: sweep for sweep in study.sweeps}
        values = {
            "los": los,
            **settings(study),
            "variant": [BASELINE, *variants] if variants else BASELINE,
            **{dim: study.swept(sweep) for dim, sweep in sweeps.items()},
        }
        axes = {
            name: list(dict.fromkeys([*(before or {}).get(name, ()), *labels]))
            for name, labels in values.items()
            if isinstance(labels, list)
        }
        fixed = {name: value for name, value in values.items() if name not in axes}
        H0 = np.linspace(study.H0.min, study.H0.max, study.H0.points)
        return cls(axes, fixed, study.realizations, H0, variants, sweeps)

    @cached_property
    def truth_keys(self) -> tuple[str, ...]:
        """The settings that change the events or the catalogue, but for threshold and n_gw."""
        return (*_TRUTH_KEYS, *(dim for dim, sweep in self.sweeps.items() if sweep.is_true))

    @cached_property
    def analysis_keys(self) -> tuple[str, ...]:
        """The settings that change only the analysis."""
        return (*_ANALYSIS_KEYS, *(dim for dim, sweep in self.sweeps.items() if not sweep.is_true))

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each dimension but `H0`."""
        sizes = {name: len(labels) for name, labels in self.axes.items()}
        return sizes | {"realization": self.realizations}

    @property
    def posteriors(self) -> int:
        return prod(self.sizes.values())

    @property
    def most_events(self) -> int:
        """The dark and bright sirens of the largest posterior, but at least 1."""
        return int(max(max(self.values("n_gw")) + max(self.values("n_bright")), 1))

    def values(self, setting: str) -> list[Any]:
        """The labels of a setting, whether or not it is a dimension."""
        return self.axes[setting] if setting in self.axes else [self.fixed[setting]]

    def values_in_any_variant(self, setting: str) -> list[Any]:
        """The labels of a setting, and then any others that variants put in their place."""
        own = [changes[setting] for changes in self.variants.values() if setting in changes]
        return list(dict.fromkeys(self.values(setting) + own))

    def combinations(self, *names: str) -> Iterator[dict[str, Any]]:
        """Each combination of these settings, with the first value of all others."""
        first = {name: labels[0] for name, labels in self.axes.items()} | self.fixed
        for values in product(*map(self.values, names)):
            yield first | dict(zip(names, values, strict=True))
