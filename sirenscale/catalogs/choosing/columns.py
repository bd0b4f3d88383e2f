"""Chooses the columns that a request needs. It never guesses between two.

A role is what a column means to a study: z, abs_mag, mag, ra or dec.
"""

import re
from contextlib import suppress
from functools import lru_cache

from sirenscale.catalogs.formats.contents import Contents
from sirenscale.catalogs.request import Column, Request
from sirenscale.errors import InputError, suggest

ROLES = {
    "z": "redshift",
    "abs_mag": "absolute magnitude",
    "mag": "apparent magnitude",
    "ra": "right ascension",
    "dec": "declination",
}
_Z_KIND = "spec|sp|phot|photo|ph|true|obs|observed|cos|cosmo|cmb|hel|helio|best|cgal|cgal_v|v"
#: The usual names for each role, as `_simplified` writes them.
_USUAL = {
    "z": rf"z|(({_Z_KIND})_?)?redshift(_gal)?|(z|redshift)_?({_Z_KIND})|(spec|photo?|true)_?z",
    "abs_mag": r"(\w+_)?(abs|absolute)_?mag(nitude)?(_\w+|[a-z])?|m(ag)?_?abs(_\w+)?",
    "mag": r"(?!.*abs)((\w+_|[a-z]|app)?mag(nitude)?(_\w+)?|\w_des_true)",
    "ra": r"ra(_?(gal|deg|j2000|icrs|true))?|_raj2000|right_ascension|alpha_j2000",
    "dec": r"dec(_?(gal|deg|j2000|icrs|true))?|_?de_?(deg|j2000|icrs)|declination|delta_j2000",
}
#: Only the letter case tells M_r from m_r.
_BY_CASE = {"abs_mag": r"M_[ugrizyUBVRIJHK]", "mag": r"m_[ugrizyUBVRIJHK]"}
#: VizieR adds these in decimal degrees, beside a catalogue's own positions, which may be in h:m:s.
_PREFERRED = ("_RAJ2000", "_DEJ2000")


def _simplified(name: str) -> str:
    """A name in lower case, without a unit in brackets, and with "_" between its words."""
    bare = re.sub(r"[(\[][^(\[]*[)\]]$", "", name)
    return re.sub(r"[\s_.-]+", "_", bare.strip().lower())


@lru_cache(maxsize=4096)
def _usual_role(name: str) -> str | None:
    simple = _simplified(name[:100])
    if re.search("err|sigma|ivar|flag|^e_|_mask$", simple):
        return None
    for patterns, spelling in ((_BY_CASE, name), (_USUAL, simple)):
        for role, pattern in patterns.items():
            if re.fullmatch(pattern, spelling):
                return role
    return None


def is_column_name(request: Request, name: str) -> bool:
    """Whether the request could be looking for a column of this name."""
    chosen = [str(column).lower() for column in request.columns.values() if isinstance(column, str)]
    return _usual_role(name) is not None or name.lower() in chosen


class ChosenColumns:
    """The places of the columns to read. In the methods, `user` says what needs a column."""

    def __init__(self, contents: Contents, request: Request) -> None:
        self._headings, self._advice, self._request = contents.headings, contents.advice, request
        self._group: str | None = None
        self.needed = {"z": self._role("z", "every study")}
        self._group = self._headings[self.needed["z"]].group
        for key, user in request.needs.items():
            self.needed |= self._sources(key, user)
        self.optional: dict[str, int] = {}
        for role in ROLES:
            with suppress(InputError):
                found = self._sources(role, "")
                self.optional |= {key: found[key] for key in found if key not in self.needed}
        self.filters: dict[str, int] = {}
        for key in request.where:  # A key is one of the file's columns, or else a role.
            find = self._role if key in ROLES and not self._matches(key) else self._named
            self.filters[key] = find(key, "where")
        #: Astropy saves a masked column as two: "z", which has the hidden values too, and "z.mask".
        places = {str(heading): column for column, heading in enumerate(self._headings)}
        used = [*self.needed.values(), *self.optional.values(), *self.filters.values()]
        masks = {column: places.get(f"{self._headings[column]}.mask") for column in used}
        self.masks = {column: mask for column, mask in masks.items() if mask is not None}
        self.all = list(dict.fromkeys([*used, *self.masks.values()]))

    def _sources(self, key: str, user: str) -> dict[str, int]:
        """The column for a key. For abs_mag, it may be the columns from which that is computed."""
        chosen, k_correction = self._request.columns, self._request.k_correction
        if key != "abs_mag" or "abs_mag" in chosen:
            computed = False
        elif self._usual("abs_mag"):
            computed = "mag" in chosen and k_correction is not None
        else:
            computed = "mag" in chosen or bool(self._usual("mag"))
        if not computed:
            return {key: self._role(key, user) if key in ROLES else self._named(key, user)}
        if k_correction is None:
            example = chosen["mag"] if "mag" in chosen else self._headings[self._usual("mag")[0]]
            raise InputError(
                f"{user} needs absolute magnitudes (columns.abs_mag). To compute them from "
                f"apparent ones such as '{example}', set columns.mag and k_correction: "
                "a column, or polynomial coefficients in z ([0] for none)."
            )
        found = {"mag": self._role("mag", user)}
        if isinstance(k_correction, str):
            found["K(z)"] = self._named(k_correction, "k_correction")
        return found

    def _named(self, name: Column, user: str) -> int:
        """The column that has this name or number."""
        found = self._matches(name) if isinstance(name, str) else []
        if not found and str(name).isdecimal() and int(name) < len(self._headings):
            return int(name)
        if not found:
            raise InputError(f"it has no column {name!r}, which {user} needs. {self._hint(name)}")
        return self._only(found, f"{name!r}, which {user} needs,", "Give the exact name or number.")

    def _role(self, role: str, user: str) -> int:
        """The column that the study names for a role, or else the one with a usual name."""
        if role in self._request.columns:
            return self._named(self._request.columns[role], f"columns.{role}")
        if not (found := self._usual(role)):
            other = ", or give mag and k_correction" if role == "abs_mag" else ""
            fix = self._advice or f"Set columns = {{{role} = ...}}{other}. {self._hint('')}"
            raise InputError(f"it has no {ROLES[role]} column, which {user} needs. {fix}")
        example = f'columns = {{{role} = "{self._headings[found[0]]}"}}'
        return self._only(found, f"the {ROLES[role]}", f"Give its name or number, as in {example}.")

    def _only(self, found: list[int], what: str, fix: str) -> int:
        if len(found) > 1:
            choices = " or ".join(f"'{self._headings[c]}' (column {c})" for c in found[:8])
            raise InputError(f"{what} could be {choices}. {fix}")
        return found[0]

    def _matches(self, name: str) -> list[int]:
        """The columns of this name. The exact spelling is tried first, and then looser ones."""
        with_group = [str(heading) for heading in self._headings]
        without_group = [heading.name for heading in self._headings]
        for spell in (str, str.lower, _simplified):
            wanted = spell(name.removeprefix("/"))
            for names in (with_group, without_group):
                if found := [c for c, other in enumerate(names) if spell(other) == wanted]:
                    return self._best(found)
        return []

    def _usual(self, role: str) -> list[int]:
        return self._best([c for c, h in enumerate(self._headings) if _usual_role(h.name) == role])

    def _best(self, found: list[int]) -> list[int]:
        """Of several columns, those in the redshift's group come first, and then direct ones."""
        ranks = [
            (heading.group == self._group, not heading.indirect, heading.name in _PREFERRED)
            for heading in map(self._headings.__getitem__, found)
        ]
        return [column for column, rank in zip(found, ranks, strict=True) if rank == max(ranks)]

    def _hint(self, name: Column) -> str:
        names = [str(heading)[:40] for heading in self._headings]
        if self._advice or not names:
            return self._advice or "It holds no table."
        if names == [str(column) for column in range(len(names))]:
            return f"It has no header: give a number from 0 to {len(names) - 1}."
        return suggest(str(name), names)
