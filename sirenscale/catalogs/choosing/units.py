"""Converts positions to degrees, and velocities to redshifts by z = v / c."""

import math
import re
import warnings
from functools import cache

from sirenscale.catalogs.formats.contents import Heading
from sirenscale.errors import InputError

_STUDY_UNITS = {"z": "", "ra": "deg", "dec": "deg", "mag": "mag", "abs_mag": "mag"}
#: Spellings that Astropy does not know. To Astropy, "h" is an hour of time and not of angle.
_SPELLINGS = {"deg": "deg(ree)?s?|°", "rad": "rad(ian)?s?", "hourangle": "h|hrs?|hours?"}
_SPELLINGS["km/s"] = r"km/s(ec)?|kms|km ?s\^?-1"


def column_factor(role: str, heading: Heading, given: str | None) -> float | None:
    """What to multiply a column by, or None if its unit is unknown. `given` is from `units`."""
    in_name = re.findall(r"[(\[][^(\[]*[)\]]$|deg$|_rad$", heading.name)
    for stated in (text.strip("()[]_ ") for text in (heading.unit, *in_name)):
        if role in _STUDY_UNITS and (found := unit_size(role, stated)) is not None:
            fact = f"column '{heading}' is in {stated}"
            if math.isnan(found):
                raise InputError(f"{fact}, which is no unit for {role}. Choose another column.")
            if given and not math.isclose(found, unit_size(role, given) or 0):
                raise InputError(f"{fact}, but units.{role} says {given!r}. Remove that key.")
            return found
    return unit_size(role, given) if given else None


@cache
def unit_size(role: str, text: str) -> float | None:
    """A unit in terms of the study's own. It is NaN for the unit of another quantity.

    It is None for text that says nothing of the unit, such as the brackets of "RA (J2000)".
    """
    text = next((u for u, others in _SPELLINGS.items() if re.fullmatch(others, text, re.I)), text)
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
