"""Parameters that have a range: the truth draws them, and the analysis marginalises over them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, Self, TypeVar

T = TypeVar("T")

#: The most ranges of one analysis. The sum over a fourth would take twenty times as long.
MAX_RANGES = 3

#: Where a number lies in a model: the names of fields, one inside the other, or places in a tuple.
Place = tuple[str | int, ...]


@dataclass(frozen=True)
class Range:
    """A flat prior on one number of a model."""

    #: The parameter's name in the results.
    name: str
    place: Place
    min: float
    max: float

    def at(self, quantile: float) -> float:
        return float(self.min + (self.max - self.min) * quantile)

    def inside(self, field: str) -> Self:
        """The same range, as seen from the object that holds its model in this `field`."""
        return replace(self, place=(field, *self.place))


@dataclass(frozen=True)
class WithRanges(Generic[T]):
    """A number or a model, with each of its `ranges` at the middle."""

    middle: T
    ranges: tuple[Range, ...]


def gathered(values: Mapping[str, Any]) -> dict[str, Any]:
    """Fields for a `Truth` or an `Analysis`, from `values` of which some are `WithRanges`."""
    free = {field: own for field, own in values.items() if isinstance(own, WithRanges)}
    ranges = tuple(each.inside(field) for field, own in free.items() for each in own.ranges)
    return {**values, **{field: own.middle for field, own in free.items()}, "ranges": ranges}


def with_value(model: Any, place: Place, value: float) -> Any:
    """A copy of a frozen `model` that has this `value` at a `place`."""
    if not place:
        return value
    step, rest = place[0], place[1:]
    if isinstance(step, int):
        return (*model[:step], with_value(model[step], rest, value), *model[step + 1 :])
    return replace(model, **{step: with_value(getattr(model, step), rest, value)})


def value_at(model: Any, place: Place) -> float | None:
    """The number at a `place`, or None if this model has no such number."""
    for step in place:
        if model is not None:
            model = model[step] if isinstance(step, int) else getattr(model, step, None)
    return None if model is None else float(model)
