"""Chooses the columns of a file that a request needs. It never guesses between two."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache

from sirenscale.catalogs.request import Column, Request
from sirenscale.catalogs.table import Heading
from sirenscale.errors import InputError, suggest

_Z_KIND = "spec|sp|phot|photo|ph|true|obs|observed|cos|cosmo|cmb|hel|helio|best|cgal|cgal_v|v"
#: The usual names for each role, as `_plain` writes them.
_USUAL = {
    "z": rf"z|(({_Z_KIND})_?)?redshift(_gal)?|(z|redshift)_?({_Z_KIND})|(spec|photo?|true)_?z",
    "abs_mag": r"(\w+_)?(abs|absolute)_?mag(nitude)?(_\w+|[a-z])?|m(ag)?_?abs(_\w+)?",
    "mag": r"(?!.*abs)((\w+_|[a-z]|app)?mag(nitude)?(_\w+)?|\w_des_true)",
    "ra": r"ra(_?(gal|deg|j2000|icrs|true))?|right_ascension|alpha_j2000",
    "dec": r"dec(_?(gal|deg|j2000|icrs|true))?|de_?(deg|j2000|icrs)|declination|delta_j2000",
}
#: Only the letter case tells M_r from m_r.
_BY_CASE = {"abs_mag": r"M_[ugrizyUBVRIJHK]", "mag": r"m_[ugrizyUBVRIJHK]"}
_NOT_DEGREES = re.compile(r"[(\[](rad|radians?|h|hr|hours?|hourangle)[)\]]", re.IGNORECASE)
_MEANING = {
    "z": "redshift",
    "abs_mag": "absolute magnitude",
    "mag": "apparent magnitude",
    "ra": "right ascension",
    "dec": "declination",
}


@dataclass
class Choice:
    """Positions of columns in a file."""

    #: By the keys of `Request.needs`, and "z". A row that lacks one of these is dropped.
    needed: dict[str, int] = field(default_factory=dict)
    #: What gives `abs_mag` where it is only an extra.
    optional: dict[str, int] = field(default_factory=dict)
    #: By the keys of `Request.where`.
    filters: dict[str, int] = field(default_factory=dict)
    #: Astropy saves a masked column as two: "z", with the hidden values in it, and "z.mask".
    masks: dict[int, int] = field(default_factory=dict)


def _plain(name: str) -> str:
    """A name without letter case, a unit in brackets, or a choice of spaces and hyphens."""
    bare = re.sub(r"[(\[][^(\[]*[)\]]$", "", name)
    return re.sub(r"[\s_.-]+", "_", bare.strip().lower())


@lru_cache(maxsize=4096)
def _usual_role(name: str) -> str | None:
    plain = _plain(name[:100])
    if re.search("err|sigma|ivar|flag|^e_|_mask$", plain):
        return None
    for patterns, spelling in ((_BY_CASE, name), (_USUAL, plain)):
        for role, pattern in patterns.items():
            if re.fullmatch(pattern, spelling):
                return role
    return None


def is_heading(request: Request, name: str) -> bool:
    """Whether this is a name that the request could be looking for."""
    chosen = [column for column in request.columns.values() if isinstance(column, str)]
    return _usual_role(name) is not None or name.lower() in map(str.lower, chosen)


def choose_columns(headings: Sequence[Heading], request: Request) -> Choice:
    """Refuses a file that lacks a needed column, or has two that could be it."""
    finder = _Finder(headings, request)
    choice = Choice({"z": finder.role("z", "every study")})
    finder.group = headings[choice.needed["z"]].group
    for key, user in request.needs.items():
        if key == "abs_mag":
            choice.needed |= finder.luminosity(user)
        elif key in _USUAL:
            choice.needed[key] = finder.role(key, user)
        else:
            choice.needed[key] = finder.named(key, user)
        if key in ("ra", "dec"):
            _require_degrees(headings[choice.needed[key]])
    if request.extras and "abs_mag" not in request.needs:
        with suppress(InputError):
            choice.optional = finder.luminosity("")
    choice.filters = {key: finder.filtered(key) for key in request.where}
    places = {str(heading): column for column, heading in enumerate(headings)}
    for column in [*choice.needed.values(), *choice.optional.values(), *choice.filters.values()]:
        if (mask := f"{headings[column]}.mask") in places:
            choice.masks[column] = places[mask]
    return choice


def _require_degrees(heading: Heading) -> None:
    if unit := _NOT_DEGREES.search(f"{heading.name} [{heading.unit}]"):
        raise InputError(f"column '{heading}' has the unit {unit[1]!r}. Convert it to degrees.")


@dataclass
class _Finder:
    """Looks up one column at a time. `user` is what needs the column, for the message."""

    headings: Sequence[Heading]
    request: Request
    #: The redshift's group. A name that several groups have means the column in this one.
    group: str | None = None

    def named(self, name: Column, user: str) -> int:
        """The column with this name or number. An exact name wins over another letter case."""
        found = self._matches(name) if isinstance(name, str) else []
        if not found and str(name).isdecimal() and int(name) < len(self.headings):
            return int(name)
        if len(found) > 1:
            raise InputError(
                f"{name!r}, which {user} needs, could be {self._list(found)}. "
                "Give the exact name or the number."
            )
        if not found:
            raise InputError(f"it has no column {name!r}, which {user} needs. {self._hint(name)}")
        return found[0]

    def role(self, role: str, user: str) -> int:
        """The column that the user chose for a role, or else the one with a usual name."""
        if role in self.request.columns:
            return self.named(self.request.columns[role], f"columns.{role}")
        found = self._usual(role)
        if len(found) > 1:
            first, second = (str(self.headings[column]) for column in found[:2])
            example = found[0] if first == second else f'"{first}"'
            raise InputError(
                f"the {_MEANING[role]} could be {self._list(found)}. "
                f"Choose one, as in columns = {{{role} = {example}}}."
            )
        if not found:
            other = ", or give mag and k_correction" if role == "abs_mag" else ""
            raise InputError(
                f"found no {_MEANING[role]} column, which {user} needs. "
                f"Set columns = {{{role} = ...}}{other}. {self._hint('')}"
            )
        return found[0]

    def filtered(self, key: str) -> int:
        """The column that a key of `where` means: one of the file's, or else a role."""
        is_role = key in _USUAL and not self._matches(key)
        return self.role(key, "where") if is_role else self.named(key, "where")

    def luminosity(self, user: str) -> dict[str, int]:
        """The column of absolute magnitudes, or those from which they are computed."""
        chosen, k_correction = self.request.columns, self.request.k_correction
        if "abs_mag" in chosen:
            apparent = False
        elif self._usual("abs_mag"):
            apparent = "mag" in chosen and k_correction is not None
        else:
            apparent = "mag" in chosen or bool(self._usual("mag"))
        if not apparent:
            return {"abs_mag": self.role("abs_mag", user)}
        if k_correction is None:
            example = chosen["mag"] if "mag" in chosen else self.headings[self._usual("mag")[0]]
            raise InputError(
                f"{user} needs absolute magnitudes (columns.abs_mag). To compute them from "
                f"apparent ones such as '{example}', set columns.mag and k_correction: "
                "a column, or polynomial coefficients in z ([0] for none)."
            )
        found = {"mag": self.role("mag", user)}
        if isinstance(k_correction, str):
            found["k_correction"] = self.named(k_correction, "k_correction")
        return found

    def _matches(self, name: str) -> list[int]:
        """The columns of this name, in the strictest spelling that finds any."""
        with_group = [str(heading) for heading in self.headings]
        without_group = [heading.name for heading in self.headings]
        for spell in (str, str.lower, _plain):
            wanted = spell(name.removeprefix("/"))
            for names in (with_group, without_group):
                if found := [c for c, other in enumerate(names) if spell(other) == wanted]:
                    return self._nearest(found)
        return []

    def _usual(self, role: str) -> list[int]:
        return self._nearest(
            [c for c, h in enumerate(self.headings) if _usual_role(h.name) == role]
        )

    def _nearest(self, found: list[int]) -> list[int]:
        return [column for column in found if self.headings[column].group == self.group] or found

    def _list(self, found: list[int]) -> str:
        return " or ".join(f"'{self.headings[column]}' (column {column})" for column in found[:8])

    def _hint(self, name: Column) -> str:
        names = [str(heading)[:40] for heading in self.headings]
        if not names:
            return "It holds no table."
        if names == [str(column) for column in range(len(names))]:
            return f"It has no header: give a number from 0 to {len(names) - 1}."
        return suggest(str(name), names)
