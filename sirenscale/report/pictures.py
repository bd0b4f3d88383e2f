"""The report's figures, as PNG files to embed."""

import base64
import io
from dataclasses import dataclass

import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.text import label_text
from sirenscale.plots import style
from sirenscale.plots.bias import plot_bias
from sirenscale.plots.posteriors import plot_posteriors
from sirenscale.plots.ranks import plot_pp
from sirenscale.plots.verdicts import plot_verdicts

_MOST_GROUPS = 6
_MOST_CURVES = 240  # of one kind, over all groups
_DPI = 140


@dataclass(frozen=True)
class Picture:
    """A figure, ready for an `img` element."""

    title: str
    data: str  # a PNG file, in base 64
    width: int  # CSS pixels

    @classmethod
    def of(cls, title: str, figure: style.Figure) -> "Picture":
        data = base64.b64encode(_png(figure)).decode()
        return cls(title, data, round(100 * figure.get_figwidth()))


def _png(figure: style.Figure) -> bytes:
    """What `savefig` would write, in half the time and a third of the bytes. Spoils `figure`.

    Most of the report's time goes here, and most of that into measuring tick labels.
    """
    for ax in figure.axes:
        for axis in (ax.xaxis, ax.yaxis):
            if not axis.get_label_text():
                axis.set_label_coords(0.5, 0.5)  # or matplotlib would look for a place for it
    figure.set_dpi(_DPI)
    # This draws once, where `savefig` draws twice.
    rgba, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image = Image.frombytes("RGBA", size, rgba).convert("RGB")
    image = image.quantize(256, Image.Quantize.FASTOCTREE)
    # The palette averages like colours, which would leave the background darker than the page.
    image.putpalette([255 if value > 250 else value for value in image.getpalette() or []])
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return buffer.getvalue()


def maps(results: xr.Dataset, assessment: Assessment) -> list[Picture]:
    """The maps of all configurations."""
    if not assessment.pooled:
        return [Picture.of("One cell for each configuration", plot_verdicts(results))]
    return [
        Picture.of("Pooled by group", plot_verdicts(results, "group")),
        Picture.of("Each line of sight", plot_verdicts(results)),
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
