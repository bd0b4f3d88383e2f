"""Assembling the report."""

import base64
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import xarray as xr

from sirenscale.diagnostics.cube import SUMMARIES, axes, variable
from sirenscale.diagnostics.survey import Survey
from sirenscale.diagnostics.text import cell_text, label_text, shorten
from sirenscale.errors import InputError
from sirenscale.plots import style
from sirenscale.plots.moments import plot_bias
from sirenscale.plots.posteriors import plot_posteriors
from sirenscale.plots.ranks import plot_pp
from sirenscale.plots.verdicts import plot_verdicts
from sirenscale.report.findings import counted, findings

_MOST_ROWS, _MOST_GROUPS, _MOST_CURVES, _DPI = 1000, 6, 240, 140
_HEADINGS = {
    "bias_error": "error",
    "bias_percent": "in %",
    "bias_sigma": "in widths",
    "edge_pull": "pull",
    "mean_rank": "rank",
    "coverage_68": "68%",
    "coverage_90": "90%",
    "p_value": "p",
}
_ORIGIN = {
    "study": "Study",
    "reweighted": "Prior after reweighting",
    "versions": "Versions",
    "catalogs": "Catalogues",
}


@dataclass(frozen=True)
class Picture:
    title: str
    data: str  # a PNG file, in base 64
    width: int  # CSS pixels

    @classmethod
    def of(cls, title: str, figure: style.Figure) -> "Picture":
        data = base64.b64encode(style.png(figure, _DPI)).decode()
        return cls(title, data, round(100 * figure.get_figwidth()))


def write_report(results: xr.Dataset, path: Path) -> None:
    """Write the findings, plots, tables and origin of `results` as one self-contained page."""
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write the report to {path}: name a file in a folder that exists.")
    page = render(results)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}.") from error


def render(results: xr.Dataset) -> str:
    """The page as text."""
    # Read once, so that text, plots and tables agree while a run adds to the store.
    names = [*SUMMARIES, *(["outside"] if "outside" in results else [])]
    snapshot = xr.Dataset({name: variable(results, name) for name in names}).compute()
    results = results.assign(snapshot.data_vars)
    survey = Survey.of(results)
    pooled = bool(survey.rows["lines"].max() > 1)

    maps = [Picture.of("Pooled by group", plot_verdicts(results, "group"))] if pooled else []
    maps.append(Picture.of("Each line of sight", plot_verdicts(results)))
    tables = [_table("Pooled by group" if pooled else "All configurations", survey, pooled)]
    singles = Survey.of(results.drop_vars("group")) if pooled else None
    if singles is not None:
        tables.append(_table("Each line of sight", singles, False))
    by_group = "group" in survey.labels and "los" in results.dims
    groups = list(dict.fromkeys(survey.worst_first()["group"])) if by_group else [None]
    per_group = len(survey.rows) / len(groups)
    shown = groups[: max(min(_MOST_GROUPS, int(_MOST_CURVES / per_group)), 1)]

    loader = jinja2.PackageLoader("sirenscale.report", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return environment.get_template("page.html").render(
        survey=survey,
        pooled=pooled,
        size=_size(results, survey),
        findings=findings(survey, singles),
        maps=maps,
        groups=[_group(results, survey, name) for name in shown],
        more_groups=len(groups) - len(shown),
        tables=tables,
        origin={
            title: list(_flatten(json.loads(results.attrs[key])))
            for key, title in _ORIGIN.items()
            if key in results.attrs
        },
    )


def _size(results: xr.Dataset, survey: Survey) -> dict[str, Any]:
    rank = results["rank"]
    same = [name for name in axes(rank) if rank[name].size == 1]
    return {
        "posteriors": counted(rank.size, "posterior"),
        "configurations": counted(len(survey.rows), "configuration"),
        "realizations": counted(rank.sizes.get("realization", 1), "realization"),
        "lines": rank.sizes.get("los", 1),
        "same": ", ".join(f"{name} = {label_text(rank[name].item())}" for name in same),
        "unfinished": int(survey.rows["unfinished"].sum()),
        "outside": int(survey.rows["outside"].sum()) if "outside" in results else 0,
    }


def _group(results: xr.Dataset, survey: Survey, name: str | None) -> tuple[str, list[Picture]]:
    """The plots of one group of lines of sight."""
    if name is not None:
        results = results.isel(los=results["group"].values == name)
    dim = "group" if name is not None and results.sizes["los"] > 1 else "realization"
    pictures = [] if survey.fixed else [Picture.of("PP plots", plot_pp(results, dim))]
    if "n_gw" in results.coords:
        pictures.append(Picture.of("Bias", plot_bias(results, dim)))
    if "log_posterior" in results:
        example = results.isel(los=[0]) if dim == "group" else results
        pictures.append(Picture.of("The posteriors of one realization", plot_posteriors(example)))
    return "All results" if name is None else label_text(name), pictures


def _table(title: str, survey: Survey, pooled: bool) -> dict[str, Any]:
    columns = ["n", "bias", "bias_error", "bias_percent", "bias_sigma"]
    columns += ["edge_pull"] if survey.fixed else ["mean_rank"]
    columns += ["coverage_68", "coverage_90"]
    columns = ["flagged"] * pooled + columns
    if not survey.fixed:
        columns = ["verdict", *columns, "p_value"]
    frame = survey.worst_first()[[*(survey.varying or survey.labels), *columns]].head(_MOST_ROWS)
    return {
        "title": title,
        "columns": [
            (
                _HEADINGS.get(name, name),
                pd.api.types.is_numeric_dtype(frame[name]) and frame[name].dtype != bool,
            )
            for name in frame
        ],
        "rows": list(zip(*cell_text(frame).values(), strict=True)),
        "total": len(survey.rows),
    }


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Nested tables as dotted keys with their values."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, inner in enumerate(value):
            yield from _flatten(inner, f"{key}[{index}]")
    elif value is not None:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield key, shorten(text, 400)
