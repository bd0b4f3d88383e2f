"""Assembling the report."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr

from sirenscale.diagnostics.assessment import Assessment, notices
from sirenscale.diagnostics.cube import TABLE_INPUTS, axes, required
from sirenscale.diagnostics.text import counted, settings_text, shorten
from sirenscale.errors import InputError
from sirenscale.report import pictures
from sirenscale.report.approximations import approximations
from sirenscale.report.findings import findings
from sirenscale.report.tables import HtmlTable

# The attributes of a cube that the page lists, with their headings.
_ORIGIN = {
    "study": "Study",
    "reweighted": "Prior after reweighting",
    "versions": "Versions",
    "catalogs": "Catalogues",
}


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
    names = [*TABLE_INPUTS, *(["outside"] if "outside" in results else [])]
    snapshot = xr.Dataset({name: required(results, name) for name in names}).compute()
    results = results.assign(snapshot.data_vars)

    assessment, singles = Assessment.of(results), None
    tables = [
        HtmlTable.of("Pooled by group" if assessment.pooled else "All configurations", assessment)
    ]
    if assessment.pooled:
        singles = Assessment.of(results.drop_vars("group"))
        tables.append(HtmlTable.of("Each line of sight", singles))
    groups, groups_not_drawn = pictures.groups(results, assessment)

    loader = jinja2.PackageLoader("sirenscale.report", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.globals["counted"] = counted
    return environment.get_template("page.html").render(
        assessment=assessment,
        extent=_extent(results["rank"]),
        notices=notices(assessment.rows),
        findings=findings(assessment, singles),
        approximations=approximations(results),
        maps=pictures.maps(results, assessment),
        groups=groups,
        groups_not_drawn=groups_not_drawn,
        tables=tables,
        origin={
            title: list(_flatten(json.loads(results.attrs[key])))
            for key, title in _ORIGIN.items()
            if key in results.attrs
        },
    )


def _extent(rank: xr.DataArray) -> str:
    """The size of the cube, and the labels that all its cells share."""
    realizations = counted(rank.sizes.get("realization", 1), "realization")
    lines = counted(rank.sizes.get("los", 1), "line of sight", "lines of sight")
    text = f"{counted(rank.size, 'posterior')}: {realizations} on {lines}"
    same = settings_text((name, rank[name].item()) for name in axes(rank) if rank[name].size == 1)
    return f"{text}, with {same}." if same else f"{text}."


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
