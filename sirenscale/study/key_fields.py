"""Turning the declared keys of the truth and the analysis into fields that pydantic checks."""

from collections.abc import Mapping
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal

from pydantic import Field

from sirenscale.physics.assumptions import FOLLOW
from sirenscale.physics.keys import Key
from sirenscale.study.ranges import range_as_label
from sirenscale.study.validation import Axis, Word, between

#: The name of a model or of a line of sight.
Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]+$")]


def one_value(key: Key, *further_words: str) -> Any:
    """The type of one value of a key. The names of models are checked once all are known."""
    if key.table:
        return Name
    kinds: list[Any] = [bool] if isinstance(key.default, bool) else []
    if key.numbers:
        kinds.append(Annotated[float, between(*key.numbers, key.units)])
    if key.takes_range:
        kinds.append(range_as_label(kinds[-1]))
    if words := (*key.words, *further_words):
        kinds.append(Word[Literal[words]])  # type: ignore[misc, valid-type]
    return reduce(or_, kinds)


def study_fields(keys: Mapping[str, Key], followed: Mapping[str, Key]) -> dict[str, Any]:
    """The fields of a table of the study file. Those that are also `followed` default to that."""
    fields = {}
    for name, key in keys.items():
        words = [FOLLOW] if name in followed else []
        field = Field(FOLLOW if words else key.default, description=key.meaning)
        fields[name] = Axis[one_value(key, *words)], field  # type: ignore[misc]
    return fields
