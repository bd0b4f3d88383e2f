"""What all tables of a study file share: any letter case, units, and errors that name the key."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import partial
from typing import Annotated, Any, ClassVar, TypeAlias, TypeVar

from annotated_types import Ge, GroupedMetadata, Le
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from sirenscale.errors import suggest
from sirenscale.study import quantities

MAX_AXIS = 1000

T = TypeVar("T")


class Table(BaseModel):
    """Keys are matched whatever their letter case, and an unknown one is an error."""

    model_config = ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    #: Where the table stands in a study file.
    place: ClassVar[str] = ""

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        matched = {}
        for key, value in data.items():
            name = spelling(str(key), cls.model_fields)
            if name not in cls.model_fields and not cls.takes_any_key(data):
                raise ValueError(f"unknown key {key!r}. {cls.hint(name)}")
            if name in matched:
                raise ValueError(f"the key {name!r} is given twice")
            matched[name] = value
        for name, value in cls.drop_masked_rows(matched).items():
            try:
                matched[name] = quantities.as_in_a_file(value)
            except ValueError as error:
                raise ValueError(f"{name}: {error}") from None
        return matched

    @classmethod
    def drop_masked_rows(cls, data: dict[str, Any]) -> dict[str, Any]:
        """A table that holds galaxies overrides this. In any other, a masked value is an error."""
        return data

    @classmethod
    def takes_any_key(cls, data: Mapping[str, Any]) -> bool:
        return False

    @classmethod
    def hint(cls, key: str) -> str:
        """Where an unknown key belongs, or what was meant.

        A user who follows a hint keeps their value, so the hint says what the other key means.
        """
        homes = {
            table.place: field.description
            for table in _tables(Table)
            # A field with a factory is a whole table, so a value cannot move there.
            if (field := table.model_fields.get(key)) and not field.default_factory and table.place
        }
        if homes and cls.place:
            return f"It belongs in {' or '.join(homes)}{_meaning(next(iter(homes.values())))}"
        for name, field in cls.model_fields.items():
            if _is_misspelt(key, name):
                return f"Did you mean {name!r}? {field.description or ''}".strip()
        return f"The keys here are: {', '.join(cls.model_fields)}."


#: For a table whose class is made at run time. It has no source with docstrings, and pydantic's
#: search for one would add a quarter of a second to every command.
NO_DOCSTRINGS: dict[str, Any] = {"use_attribute_docstrings": False}


def _meaning(description: str | None) -> str:
    return f", if you mean this: {description}" if description else "."


def _is_misspelt(typed: str, key: str) -> bool:
    """Whether `typed` is a slip for `key`, and not the name of some other quantity.

    snr_threshold is not threshold, and t_min_gyr is not t_min_myr. So no word may be added, and
    the short ones, which are symbols and units, must be the same.
    """
    ours, theirs = key.lower().split("_"), re.split(r"[-_ ]", typed.lower())
    if "".join(ours) == "".join(theirs):
        return True
    # Two swapped letters in a word of four give the ratio 0.75.
    return len(ours) == len(theirs) and all(
        own == other or (len(own) > 3 and SequenceMatcher(None, own, other).ratio() >= 0.75)
        for own, other in zip(ours, theirs, strict=True)
    )


def _tables(base: type[Table]) -> list[type[Table]]:
    return [table for child in base.__subclasses__() for table in (child, *_tables(child))]


def spelling(word: str, choices: Iterable[str]) -> str:
    """The choice that equals `word` apart from letter case, or else `word` itself."""
    same = [choice for choice in choices if choice.lower() == word.lower()]
    return same[0] if len(same) == 1 else word


def known(value: str | list[str], choices: list[str], key: str) -> Any:
    """The name of a model, or a list of them, spelt as in `choices`. Any other is an error."""
    if isinstance(value, list):
        names = [known(name, choices, key) for name in value]
        if len(set(names)) < len(names):
            raise ValueError(f"{key}: a model is listed twice")
        return names
    if (name := spelling(value, choices)) not in choices:
        raise ValueError(f"{key}: there is no model {value!r}. {suggest(value, choices)}")
    return name


def _plain_number(unit: str, value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should not be true or false")
    return quantities.number(value, "it", unit) if quantities.has_unit(value) else value


def _distinct(values: list[Any]) -> list[Any]:
    for position, value in enumerate(values):
        if value in values[:position]:
            raise ValueError(f"{value!r} is listed twice")
    return values


Real = Annotated[float, BeforeValidator(partial(_plain_number, quantities.NO_UNIT))]
#: A fixed word, in any letter case.
Word = Annotated[T, BeforeValidator(lambda word: word.lower() if isinstance(word, str) else word)]
#: One value, or a list of them that becomes a dimension of the cube.
Axis: TypeAlias = (
    T | Annotated[list[T], Field(min_length=1, max_length=MAX_AXIS), AfterValidator(_distinct)]
)


@dataclass(frozen=True)
class between(GroupedMetadata):
    """A number within limits. A quantity from Astropy is first converted to `unit`."""

    low: float
    high: float
    unit: str = quantities.NO_UNIT

    def __iter__(self) -> Iterator[object]:
        # The JSON Schema shows the limits only if they come before the validator.
        yield from (Ge(self.low), Le(self.high), BeforeValidator(partial(_plain_number, self.unit)))


def explain(error: ValidationError, data: Any) -> str:
    """One line on the first fault: the key, what it should be, and what it is."""
    faults = [(_path(fault["loc"], data), fault) for fault in error.errors()]
    # Each member of a union reports its own fault. The deepest are about what the user meant.
    first = faults[0][0]
    path = max((path for path, _ in faults if path[: len(first)] == first), key=len)
    rivals = [fault for own, fault in faults if own == path]
    vague = ("_type", "_parsing", "literal_error")
    telling = [fault for fault in rivals if not fault["type"].endswith(vague)]
    fault = (telling or rivals)[0]

    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
    if fault["type"] == "missing":
        return f"{key or 'the study'} needs the key {fault['loc'][-1]!r}."
    if fault["type"] == "value_error":
        message = fault["msg"].removeprefix("Value error, ")
    elif fault["type"] == "too_short":
        message = "should not be empty"
    elif fault["type"] == "list_type" and isinstance(fault["input"], Mapping) and len(rivals) == 1:
        message = f"should be a list of tables. Write [[{key}]], with two brackets"
    elif fault["msg"].startswith("Input should be"):
        wanted = " or ".join(dict.fromkeys(_wanted(own) for own in telling[:1] or rivals))
        message = f"should be {wanted}, not {repr(fault['input'])[:60]}"
    else:
        message = fault["msg"]
    message += "" if message.endswith((".", "?")) else "."
    return f"{key}: {message}" if key else message


def _wanted(fault: Mapping[str, Any]) -> str:
    """What pydantic wanted, in the words of a study file, such as "a whole number"."""
    kinds = {
        "int": "a whole number",
        "model": "a table",
        "dict": "a table",
        "bool": "true or false",
    }
    pydantic_says = fault["msg"].partition(", unable")[0].removeprefix("Input should be ")
    return kinds.get(fault["type"].partition("_")[0], pydantic_says.replace("valid ", ""))


def _path(location: Iterable[str | int], data: Any) -> tuple[str | int, ...]:
    """The parts of pydantic's location that are keys and positions in the user's data."""
    path: list[str | int] = []
    for part in location:
        if isinstance(data, Mapping) and (key := spelling(str(part), map(str, data))) in data:
            data = data[key]
        elif isinstance(data, list | tuple) and isinstance(part, int):
            data = data[part]
        else:
            continue
        path.append(part)
    return tuple(path)
