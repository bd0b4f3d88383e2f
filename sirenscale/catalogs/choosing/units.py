"""Converts positions to degrees, and velocities to redshifts by z = v / c."""

import math
import re
import warnings
from functools import cache

from sirenscale.catalogs.formats.contents import Heading
from sirenscale.errors import InputError

_STUDY_UNITS = {"z": "", "ra": "deg", "dec": "deg", "mag": "mag", "abs_mag": "mag"}
#: Spellings that Astropy does not know. To Astropy, "h" is an hour of time and not of angle.
_SPELLINGS = {"deg(ree)?s?|°": "deg", "rad(ian)?s?": "rad", "h|hrs?|hours?": "hourangle"}
_SPELLINGS |= {r"km/s(ec)?|kms|km ?s\^?-1": "km/s"}


def column_factor(role: str, heading: Heading, given: str | None) -> float | None:
    """What to multiply a column by, or None if its unit is unknown. `given` is from `units`."""
    in_name = re.search(r"[(\[][^(\[]*[)\]]$|deg$|_rad$", heading.name)
    for stated in (heading.unit, in_name[0] if in_name else ""):
        found = factor(role, stated.strip("()[]_ ")) if role in _STUDY_UNITS else None
        if found is None:
            continue
        if math.isnan(found) and given is None:
            raise InputError(
                f"column '{heading}' is in {stated}, so it is no {role}. Choose another."
            )
        if given is not None and not math.isclose(found, factor(role, given) or 0):
            raise InputError(
                f"column '{heading}' is in {stated}, but units.{role} says {given!r}. "
                "That key is only for files that state no unit."
            )
        return found
    return None if given is None else factor(role, given)


@cache
def factor(role: str, text: str) -> float | None:
    """The size of a unit in the study's own unit. It is NaN for the unit of another quantity.

    It is None for text that says nothing of the unit, such as the brackets of "RA (J2000)".
    """
    text = next(
        (unit for other, unit in _SPELLINGS.items() if re.fullmatch(other, text, re.I)), text
    )
    if text in ("", _STUDY_UNITS[role]):  # The usual cases need not wait for Astropy's import.
        return 1.0 if text else None
    from astropy import constants, units

    with warnings.catch_warnings(action="ignore"):
        unit = units.Unit(text, parse_strict="silent")
    if isinstance(unit, units.MagUnit | units.UnrecognizedUnit):
        return None
    target = constants.c if role == "z" and unit.physical_type == "speed" else _STUDY_UNITS[role]
    if isinstance(unit, units.UnitBase) and unit.is_equivalent(units.Unit(target)):
        return float(unit.to(units.Unit(target)))
    return math.nan if unit.physical_type in ("length", "speed", "spectral flux density") else None
