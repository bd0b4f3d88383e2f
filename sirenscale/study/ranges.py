"""Ranges in a study file, such as `peak = {min = 25, max = 45}`."""

from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, PlainSerializer, model_validator

from sirenscale.physics.ranges import Place, Range, WithRanges
from sirenscale.study.validation import NO_DOCSTRINGS, Table

T = TypeVar("T", bound=float)
Model = TypeVar("Model")

#: Each parameter that may have a range, under its name in the results, with its title and units.
PARAMETERS = {
    "Om0": ("matter density", "1"),
    "w0": ("dark energy's equation of state", "1"),
    "Xi0": ("modified propagation", "1"),
    "epsilon": ("hosts' power of luminosity", "1"),
    "gamma": ("exponent of the merger rate", "1"),
    "t_min_myr": ("shortest delay", "Myr"),
    "slope": ("slope of the delays", "1"),
    "alpha": ("slope of the heavier mass", "1"),
    "beta": ("slope of the lighter mass", "1"),
    "m_min": ("least mass", "solMass"),
    "m_max": ("greatest mass", "solMass"),
    "delta_m": ("rise above the least mass", "solMass"),
    "peak": ("mass of the peak", "solMass"),
    "peak_width": ("width of the mass peak", "solMass"),
    "peak_fraction": ("share of the mass peak", "1"),
    "phi_star": ("density of the luminosity function", "h3/Mpc3"),
    "M_star": ("characteristic magnitude", "mag"),
    "faint_slope": ("faint slope of the luminosity function", "1"),
    "M_faint": ("faintest host's magnitude", "mag"),
    "Q": ("evolution of the luminosities", "1"),
    "P": ("evolution of the density", "1"),
}

_BETWEEN = " to "


class RangeTable(Table, Generic[T], **NO_DOCSTRINGS):
    """Marginalised in the analysis, and drawn for each realization in the truth. Flat."""

    min: T
    max: T

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min >= self.max:
            raise ValueError("min should be below max")
        return self

    def label(self) -> str:
        return _BETWEEN.join(repr(float(end)).removesuffix(".0") for end in (self.min, self.max))

    def range(self, name: str, place: Place) -> Range:
        return Range(name, place, self.min, self.max)


def _as_table(value: Any) -> Any:
    if isinstance(value, str) and _BETWEEN in value:
        return dict(zip(("min", "max"), value.split(_BETWEEN, 1), strict=True))
    return value


def range_as_label(number: Any) -> Any:
    """The type of a range of such a `number` that can stand on an axis, as in "0.1 to 0.5"."""
    return Annotated[
        RangeTable[number],
        BeforeValidator(_as_table),
        AfterValidator(RangeTable.label),
        PlainSerializer(lambda label: label),
    ]


def is_range(label: object) -> bool:
    """For a label of a key that takes numbers."""
    return _as_table(label) is not label


def number_or_range(key: str, label: Any) -> Any:
    """What a label of a key that takes numbers stands for."""
    if not is_range(label):
        return label
    own = Range(key, (), *map(float, _as_table(label).values()))
    return WithRanges(own.at(0.5), (own,))


def middles(table: Table) -> dict[str, Any]:
    """The keys of a table, with the middle of each range in its place."""
    return {
        key: value.range(key, ()).at(0.5) if isinstance(value, RangeTable) else value
        for key, value in table
    }


def ranges_in(table: Table) -> tuple[Range, ...]:
    """The ranges of a named model, in the order of its keys."""
    found = []
    for key, value in table:
        if isinstance(value, RangeTable):
            # A luminosity function and a mass model both have an alpha.
            is_faint_slope = key == "alpha" and hasattr(table, "M_star")
            found.append(value.range("faint_slope" if is_faint_slope else key, (key,)))
        elif isinstance(value, Table):  # A table inside a table becomes a tuple in the model.
            for number, (name, inner) in enumerate(value):
                if isinstance(inner, RangeTable):
                    found.append(inner.range(name, (key, number)))
    return tuple(found)


def with_ranges(middle: Model, table: Table) -> Model | WithRanges[Model]:
    """The model of a `table`, given that at the `middle` of its ranges."""
    return WithRanges(middle, ranges) if (ranges := ranges_in(table)) else middle
