"""Turning the objects of a notebook into plain numbers, without losing their units or masks.

`numpy.asarray` drops both in silence. So whatever a user passes to a public function, or writes
into a study dict, comes through here first. Astropy is imported only when a unit must be converted.
"""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats

log = logging.getLogger(__name__)

HUBBLE_UNIT = "km/s/Mpc"
#: The unit of a pure number, such as a redshift or a fraction.
NO_UNIT = "1"


def numbers(values: Any, name: str, unit: str | None = NO_UNIT) -> Floats:
    """`values` as an array in `unit`. Bare numbers are taken to be in that unit already.

    With the unit None any unit will do, as for weights. A masked value is an error.
    """
    array = masked_numbers(values, name, unit)
    if count := np.ma.getmaskarray(array).sum():
        raise InputError(
            f"{name} has {count:,} masked {'value' if count == 1 else 'values'}. "
            "Only galaxies may be masked: give a number in its place, or leave it out."
        )
    return np.asarray(array.data)


def number(value: Any, name: str, unit: str = NO_UNIT) -> float:
    """One value in `unit`, rounded where it was converted, so that 1.1 Gpc is the label 1100."""
    array = numbers(value, name, unit)
    if array.size != 1:
        raise InputError(f"{name} should be one number, not {array.size}.")
    return float(f"{array.item():.14g}") if has_unit(value) else float(array.item())


def masked_numbers(values: Any, name: str, unit: str | None) -> np.ma.MaskedArray[Any, Any]:
    """As `numbers`, but masked values stay masked."""
    if isinstance(values, list | tuple) and not set(map(type, values)) <= {float, int, np.float64}:
        unit = unit or str(_unit_of(values[0]))
        items = [masked_numbers(value, name, unit) for value in values]
        if any(item.shape != items[0].shape for item in items):
            raise InputError(f"{name} should hold numbers, not lists of unequal lengths.")
        return np.ma.stack(items)
    # NumPy's masked arrays and Astropy's both have this attribute. A Series has such a method.
    mask = getattr(values, "mask", False)
    try:
        array = np.asarray(getattr(values, "unmasked", values), float)
    except (TypeError, ValueError):
        raise InputError(f"{name} should hold numbers.") from None
    if unit and has_unit(values):
        array = _convert(array, _unit_of(values), unit, name)
    return np.ma.masked_array(array, False if callable(mask) else mask)


def unmasked_galaxies(columns: Mapping[str, np.ma.MaskedArray[Any, Any]]) -> dict[str, Floats]:
    """The columns, of equal length, without the galaxies that are masked in any of them."""
    masked = np.any([np.ma.getmaskarray(column) for column in columns.values()], axis=0)
    if not masked.any():
        return {name: column.data for name, column in columns.items()}
    log.warning("Dropped %s of %s galaxies, which are masked.", masked.sum(), masked.size)
    return {name: column.data[~masked] for name, column in columns.items()}


def inline_galaxies(los: Mapping[str, Any]) -> dict[str, Floats]:
    """The `z` and `abs_mag` of a [[los]] without its masked galaxies, or nothing if it has none."""
    columns = {
        name: masked_numbers(los[name], name, unit)
        for name, unit in {"z": NO_UNIT, "abs_mag": "mag"}.items()
        if los.get(name) is not None
    }
    # Columns of unequal lengths are left for the schema to refuse.
    alike = len({column.shape for column in columns.values()}) == 1
    return (
        unmasked_galaxies(columns) if alike and any(map(np.ma.is_masked, columns.values())) else {}
    )


def as_in_a_file(value: Any) -> Any:
    """An array as the list that a study file would hold. Each number keeps its unit."""
    if isinstance(value, list | tuple):
        return [as_in_a_file(item) for item in value]
    if not hasattr(value, "shape"):
        return value
    if not callable(mask := getattr(value, "mask", False)) and np.any(mask):
        raise InputError("only the z and abs_mag of galaxies may be masked")
    bare = np.asarray(getattr(value, "unmasked", value))
    if not has_unit(value):
        return bare.tolist()
    from astropy.units import Quantity

    quantity = Quantity(bare, _unit_of(value), subok=True)
    return list(quantity) if bare.ndim else quantity


def has_unit(value: Any) -> bool:
    return str(_unit_of(value)) not in ("", NO_UNIT)


def _unit_of(value: Any) -> Any:
    """Astropy's quantities and table columns have a `unit`, and xarray's arrays have `units`."""
    unit = getattr(value, "unit", None)
    return str(getattr(value, "units", "")) if unit is None else unit


def _convert(values: Floats, given: Any, wanted: str, name: str) -> Floats:
    if str(given) in (wanted, "redshift" if wanted == NO_UNIT else wanted):
        return values
    from astropy import units

    if wanted == "mag" and isinstance(given, units.MagUnit):  # such as AB magnitudes
        return values
    try:
        # Astropy warns of a unit that is written with two slashes.
        old, new = (
            units.Unit("km/(s Mpc)" if str(u) == HUBBLE_UNIT else u) for u in (given, wanted)
        )
        return np.asarray(old.to(new, values))
    except ValueError:
        target = "a pure number" if wanted == NO_UNIT else wanted
        raise InputError(
            f"{name} has the unit {given}, which cannot be converted to {target}."
        ) from None
