"""Lists inside named models, which sweep one of a model's parameters along a dimension.

`sigma = [0.003, 0.03]` under [redshift_error.photo] gives the dimension photo_sigma. The tables in
`study.models` describe one model each. `with_lists` makes of each the table that a study holds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Any, ClassVar, Self, get_args

from pydantic import Field, ValidationError, create_model, model_validator

from sirenscale.study import quantities
from sirenscale.study.validation import MAX_AXIS, NO_DOCSTRINGS, Axis, Table, between, explain

#: These keys are no parameters, so each choice of them needs a name of its own.
_SINGLE_KEYS = ("plugin", "column", "log10", "delay", "timeout")


def dimension(model: str, key: str) -> str:
    return f"{model}_{key}"


@dataclass(frozen=True, order=True)
class Sweep:
    """The `key` of the `model` that is defined in [`table`.`model`] is a list."""

    table: str
    model: str
    key: str
    units: str
    #: Whether the truth uses the model. The sweep then changes the events or the catalogue.
    is_true: bool

    @property
    def dim(self) -> str:
        return dimension(self.model, self.key)


class NamedModel(Table):
    """A table such as [redshift_error.NAME], whose keys may be lists."""

    #: The table with the same keys, and one value for each.
    single: ClassVar[type[Table]]

    @classmethod
    def takes_any_key(cls, data: Mapping[str, Any]) -> bool:
        return cls.single.takes_any_key(data)

    @property
    def lists(self) -> dict[str, list[Any]]:
        """The keys that are swept. A list among a plugin's own arguments is just an argument."""
        values = {key: getattr(self, key) for key in type(self).model_fields}
        return {key: value for key, value in values.items() if isinstance(value, list)}

    def models(self) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """Each combination of the values in `lists`, with its `single` table."""
        given, lists = self.model_dump(exclude_none=True), self.lists
        for values in product(*lists.values()):
            yield values, self.single.model_validate(given | dict(zip(lists, values, strict=True)))

    def units(self, key: str) -> str:
        field = self.single.model_fields[key]
        return next(_units([field.annotation, *field.metadata]), quantities.NO_UNIT)

    @model_validator(mode="after")
    def _each_is_a_model(self) -> Self:
        for key, values in self.lists.items():
            if not all(isinstance(value, float | int | str) for value in values):
                raise ValueError(f"{key}: a list cannot hold ranges. Name a model for each range")
        if (count := prod(map(len, self.lists.values()))) > MAX_AXIS:
            raise ValueError(f"its lists give {count:,} models; the limit is {MAX_AXIS:,}")
        try:
            list(self.models())
        except ValidationError as error:
            raise ValueError(explain(error, self.model_dump())) from None
        return self


def with_lists(single: type[Table]) -> Any:
    """The `NamedModel` with the keys of the table `single`."""
    fields: dict[str, Any] = {}
    for key, field in single.model_fields.items():
        one = field.rebuild_annotation()
        kind = one if key in _SINGLE_KEYS else Axis[one]  # type: ignore[misc, valid-type]
        fields[key] = (
            kind,
            Field(field.default, description=field.description, validate_default=True),
        )
    table = create_model(
        single.__name__,
        __base__=NamedModel,
        __cls_kwargs__={"extra": single.model_config["extra"]} | NO_DOCSTRINGS,
        **fields,
    )
    table.single = single
    return table


def _units(annotations: Any) -> Iterator[str]:
    """The units of each `between` anywhere inside some type annotations."""
    for annotation in annotations:
        if isinstance(annotation, between):
            yield annotation.unit
        yield from _units(get_args(annotation))
