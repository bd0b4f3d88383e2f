"""The words on a figure: the names of the cube's axes, and their labels."""

import xarray as xr
from matplotlib.font_manager import FontProperties, findfont, get_font

from sirenscale.diagnostics.cube import H0_UNITS as H0_UNITS_IN_CUBE
from sirenscale.diagnostics.parameters import subject
from sirenscale.diagnostics.text import label_text, shorten
from sirenscale.errors import InputError, suggest
from sirenscale.plots.style import H0_UNITS

# A panel's title has little room, so it uses these symbols.
_SYMBOLS = {
    "threshold": r"$d_\mathrm{thr}$",
    "n_gw": r"$N_\mathrm{GW}$",
    "n_bright": r"$N_\mathrm{bright}$",
    "sigma_dl": r"$\sigma_{d_L}/d_L$",
    "H0": r"$H_0$",
    "Om0": r"$\Omega_\mathrm{m}$",
    "w0": r"$w_0$",
    "Xi0": r"$\Xi_0$",
    "z_max": r"$z_\mathrm{max}$",
}
#: The labels of these axes are names that explain themselves.
SELF_EXPLAINING = ("los", "group", "f_rate", "variant")


def plain(value: object, width: int = 32) -> str:
    """A user's label as text that matplotlib draws as it is, in at most `width` characters.

    A $ would start a formula, so it is escaped. So is any character that the font lacks.
    """
    families = FontProperties().get_family()
    fonts = [get_font(findfont(FontProperties(family=[family]))) for family in families]
    drawable = (
        char if any(font.get_char_index(ord(char)) for font in fonts) else ascii(char)[1:-1]
        for char in label_text(value)
    )
    return shorten("".join(drawable), width).replace("$", r"\$")


def with_axis_titles(table: xr.Dataset) -> xr.Dataset:
    """The same table, in which a setting is called "true" or "assumed" only where both vary."""
    varying = {str(dim) for dim, size in table.sizes.items() if size > 1}
    table = table.copy()
    for name, coord in table.coords.items():
        key = str(name).removeprefix("true_")
        if title := coord.attrs.get("long_name"):
            if name == key and f"true_{key}" in varying:
                title = f"assumed {title}"
            elif name != key and not {key, f"assumed_{key}"} & varying:
                title = title.removeprefix("true ")
            coord.attrs = coord.attrs | {"long_name": title}
    return table


def axis_name(coord: xr.DataArray) -> str:
    """An axis of the cube in words, with its unit, such as "Detection threshold [Mpc]"."""
    title, unit = "true $H_0$" if coord.name == "H0_true" else _title(coord), _unit(coord)
    if "long_name" in coord.attrs:
        title = title[0].upper() + title[1:]
    return f"{title} [{unit}]" if unit else title


def short_axis_name(coord: xr.DataArray) -> str:
    """Like `axis_name`, but with a symbol where there is one."""
    symbol, unit = _symbol(coord), _unit(coord)
    return axis_name(coord) if symbol is None else f"{symbol} [{unit}]" if unit else symbol


def setting(coord: xr.DataArray) -> str:
    """One label of an axis, as the title of a panel or in a legend."""
    label = coord.item()
    if coord.name in SELF_EXPLAINING and not _is_assumed(coord):
        return plain(label)
    return keyed(coord, _symbol(coord))


def keyed(coord: xr.DataArray, key: str | None = None) -> str:
    """One label with the name of its axis, such as "detection threshold = 500 Mpc"."""
    label = coord.item()
    unit = "" if isinstance(label, str) else _unit(coord)
    return f"{key or _title(coord)} = {plain(label)} {unit}".strip()


def in_unit(quantity: str, unit: str, allowed: list[str]) -> tuple[str, str]:
    """The column of a table that holds a `quantity` in the user's `unit`, and that unit's text."""
    if unit not in allowed:
        raise InputError(f"Unknown unit {unit!r}. {suggest(unit, allowed)}")
    if unit == H0_UNITS_IN_CUBE:
        return quantity, H0_UNITS
    return f"{quantity}_{unit}", {"percent": "%", "sigma": "posterior widths"}[unit]


def symbol_of(parameter: str) -> str:
    return _SYMBOLS.get(parameter) or plain(parameter)


def named_with_unit(coord: xr.DataArray) -> str:
    """A parameter's symbol, and its unit if it has one."""
    return symbol_of(str(coord.name)) + f" [{_unit(coord)}]" * bool(_unit(coord))


def of_subject(results: xr.Dataset, unit_text: str = H0_UNITS) -> str:
    """The parameter that is judged, with its own unit unless `unit_text` is a relative one."""
    name, units = subject(results)
    if unit_text == H0_UNITS:
        return named_with_unit(xr.DataArray(0, name=name, attrs={"units": units}))
    return f"{symbol_of(name)} [{unit_text}]"


def _title(coord: xr.DataArray) -> str:
    return plain(coord.attrs.get("long_name") or coord.name, 48)


def _is_assumed(coord: xr.DataArray) -> bool:
    return str(coord.attrs.get("long_name")).startswith("assumed")


def _symbol(coord: xr.DataArray) -> str | None:
    """None also where a symbol would be ambiguous or wrong, as for a threshold on the SNR."""
    if _is_assumed(coord) or (coord.name == "threshold" and _unit(coord) != "Mpc"):
        return None
    return _SYMBOLS.get(str(coord.name))


def _unit(coord: xr.DataArray) -> str:
    unit = coord.attrs.get("units", "1")
    if unit == H0_UNITS_IN_CUBE:
        return H0_UNITS
    if unit == "solMass":
        return r"$M_\odot$"
    return "" if unit in ("1", "mag") else plain(unit)
