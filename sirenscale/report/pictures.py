"""The report's figures, as SVG files to embed."""

import base64
import io
from dataclasses import dataclass

import xarray as xr
from matplotlib.backends.backend_svg import FigureCanvasSVG

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.text import label_text
from sirenscale.plots import style
from sirenscale.plots.bias import plot_bias
from sirenscale.plots.posteriors import plot_posteriors
from sirenscale.plots.ranks import plot_pp
from sirenscale.plots.verdicts import draw_map, map_cells, plot_verdicts

# Drawing takes most of the report's time, so it stops at this many groups of lines of sight, or at
# about this many curves of each kind of plot.
_MOST_GROUPS, _MOST_CURVES = 6, 240


@dataclass(frozen=True)
class Picture:
    """A figure, ready for an `img` element."""

    title: str
    data: str  # an SVG file, in base 64
    width: int  # CSS pixels

    @classmethod
    def of(cls, title: str, figure: style.Figure) -> "Picture":
        """This changes `figure`, which should not be used again."""
        for ax in figure.axes:
            for axis in (ax.xaxis, ax.yaxis):
                if not axis.get_label_text():
                    axis.set_label_coords(0.5, 0.5)  # or matplotlib would search for a place for it
        buffer = io.BytesIO()
        # This draws the figure once, where `savefig` would draw it twice.
        canvas, no_stamp = FigureCanvasSVG(figure), {"Date": None, "Creator": None}
        canvas.print_svg(buffer, metadata=no_stamp)  # type: ignore[no-untyped-call]
        data = base64.b64encode(buffer.getvalue()).decode()
        return cls(title, data, round(100 * figure.get_figwidth()))


def maps(results: xr.Dataset, singles: Assessment | None) -> list[Picture]:
    """The map of all configurations, and that of the `singles` that it pools."""
    if singles is None:
        return [Picture.of("One cell for each configuration", plot_verdicts(results))]
    cells = map_cells(results, "realization").sel(los=list(singles.rows["los"].unique()))
    return [
        Picture.of("Pooled by group", plot_verdicts(results, "group")),
        Picture.of("Each pooled line of sight", draw_map(cells, "")),
    ]


def groups(
    results: xr.Dataset, assessment: Assessment
) -> tuple[list[tuple[str, list[Picture]]], int]:
    """The worst groups of lines of sight, each with its pictures, and how many are not drawn."""
    if "group" not in assessment.labels or "los" not in results.dims:
        return [("All results", _pictures(results, assessment, pool=False))], 0
    names = assessment.worst_first()["group"].unique()
    curves_each = len(assessment.rows) // len(names)
    drawn = []
    for name in names[: max(min(_MOST_GROUPS, _MOST_CURVES // curves_each), 1)]:
        group = results.isel(los=results["group"].values == name)
        drawn.append((label_text(name), _pictures(group, assessment, pool=group.sizes["los"] > 1)))
    return drawn, len(names) - len(drawn)


def _pictures(results: xr.Dataset, assessment: Assessment, pool: bool) -> list[Picture]:
    dim = "group" if pool else "realization"
    pictures = [] if assessment.fixed else [Picture.of("PP plots", plot_pp(results, dim))]
    if x := _bias_axis(assessment):
        pictures.append(Picture.of("Bias", plot_bias(results, dim, x=x)))
    if "log_posterior" in results:
        example = results.isel(los=[0]) if pool else results
        pictures.append(Picture.of("The posteriors of one realization", plot_posteriors(example)))
    return pictures


def _bias_axis(assessment: Assessment) -> str | None:
    """What to draw the bias against: the number of events, unless only other axes vary."""
    varying = [name for name in assessment.varying if name not in ("los", "group")]
    if varying and "n_gw" not in varying:
        return varying[0]
    return "n_gw" if "n_gw" in assessment.labels else None
