"""How a field of `Truth` or `Analysis` becomes a key of the study file.

The study's schema, the arguments of `ss.log_likelihood` and the axes of the results are all built
from these declarations, so that a key is written down in one place.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args, get_origin, get_type_hints


@dataclass(frozen=True, eq=False)
class Key:
    """What users may write for one key, and what it means."""

    #: A few words that name the key on a plot's axis.
    title: str
    #: A sentence for the JSON Schema, which editors show.
    meaning: str
    #: The words that users may write, and the value for which each stands.
    words: Mapping[str, Any] = field(default_factory=dict)
    #: The least and the greatest number that users may write, if the key takes numbers.
    numbers: tuple[float, float] | None = None
    #: The table of the study file in which users name further models, if there is one.
    table: str | None = None
    units: str = "1"
    #: Whether users may write a range of such numbers.
    takes_range: bool = False
    #: What users would write to get the field's default. `keys_of` fills it in.
    default: Any = None


def keys_of(assumptions: type) -> dict[str, Key]:
    """The fields of a dataclass that are annotated with a `Key`. A Literal gives its own words."""
    keys = {}
    for name, hint in get_type_hints(assumptions, include_extras=True).items():
        kind, *notes = get_args(hint) or (hint,)
        for key in (note for note in notes if isinstance(note, Key)):
            words = {w: w for w in get_args(kind)} if get_origin(kind) is Literal else key.words
            default = getattr(assumptions, name)
            label = next((word for word in words if words[word] == default), default)
            keys[name] = replace(key, words=words, default=label)
    return keys
