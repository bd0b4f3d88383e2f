"""The corner plot of a joint posterior."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sirenscale.errors import InputError
from sirenscale.plots import style
from sirenscale.plots.labels import named_with_unit

#: The share of the probability within each contour, from the outside in, and its colour.
_REGIONS = {0.95: "#B3D5E8", 0.68: "#4D9CC9"}
_TRUTH: dict[str, Any] = {"color": "#D55E00", "linewidth": 1.0, "linestyle": "--"}
_PANEL = 1.6  # inches


def plot_corner(joint: xr.DataArray) -> style.Figure:
    """The result of `ss.joint_posterior`: each parameter alone, and each pair with its contours.

    The contours hold 68% and 95% of the probability, and dashed lines mark the true values.
    """
    if not isinstance(joint, xr.DataArray) or joint.name != "density" or not joint.ndim:
        raise InputError("plot_corner draws the result of ss.joint_posterior(store, ...).")
    names = [str(dim) for dim in joint.dims]
    side = max(_PANEL * len(names) + 0.7, 3.6)
    figure = style.Figure((side, side), layout="constrained")
    axes = figure.subplots(len(names), len(names), sharex="col", squeeze=False)
    for (row, column), ax in np.ndenumerate(axes):
        if column > row:
            ax.remove()
            continue
        x, y = names[column], names[row]
        others = [name for name in names if name not in (x, y)]
        marginal = joint.integrate(others) if others else joint
        style.tidy(ax)
        if x == y:
            ax.plot(joint[x], marginal, **style.line_style(0))
            ax.set(yticks=[], ylim=(0, None))
        else:
            _draw_regions(ax, marginal.transpose(y, x))
            ax.axhline(float(joint.coords.get(f"{y}_true", np.nan)), **_TRUTH)
        ax.axvline(float(joint.coords.get(f"{x}_true", np.nan)), **_TRUTH)
        ax.set_xlabel(named_with_unit(joint[x]) if row == len(names) - 1 else "")
        ax.set_ylabel(named_with_unit(joint[y]) if row and not column else "")
        ax.tick_params(labelleft=not column)
    entries: list[style.Entry] = [
        (Patch(color=colour), f"{share:.0%}") for share, colour in reversed(_REGIONS.items())
    ]
    style.add_legend(figure, [*entries * (len(names) > 1), (Line2D([], [], **_TRUTH), "truth")])
    return figure


def _draw_regions(ax: Axes, density: xr.DataArray) -> None:
    """Shades the regions of highest `density` (y, x)."""
    falling = np.sort(density.values.ravel())[::-1]
    levels = falling[(falling.cumsum() / falling.sum()).searchsorted(list(_REGIONS))]
    y, x = (density[dim] for dim in density.dims)
    for level, colour in zip(levels, _REGIONS.values(), strict=True):
        ax.contourf(x, y, density, [level, 2 * falling[0]], colors=[colour])
