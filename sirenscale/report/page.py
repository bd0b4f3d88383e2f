"""Assembling the report."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
import tomli_w
import xarray as xr

from sirenscale.diagnostics.assessment import SIGN_DISAGREES, Assessment, notices, sign_disagrees
from sirenscale.diagnostics.cube import axes, study_of
from sirenscale.diagnostics.parameters import about, subject, table_inputs
from sirenscale.diagnostics.text import counted, settings_text
from sirenscale.errors import InputError
from sirenscale.report import opening, pictures
from sirenscale.report.approximations import approximations
from sirenscale.report.findings import FindingsWriter
from sirenscale.report.systematics import Systematics
from sirenscale.report.tables import HtmlTable

# The attributes of a cube that the page lists after the study, with their headings.
_ORIGIN = {
    "reweighted": "Prior after reweighting",
    "versions": "Versions",
    "catalogs": "Catalogues",
}


def write_report(results: xr.Dataset, path: Path, parameter: str = "H0") -> None:
    """Writes the findings, plots, tables and origin of `results` as one self-contained page."""
    path = Path(path)
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write the report to {path}: name a file in a folder that exists.")
    page = render(about(results, parameter))
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write the report to {path}: {error.strerror}.") from error


def render(results: xr.Dataset) -> str:
    """The page as text."""
    # Read once, so that text, plots and tables agree while a run adds to the store.
    results = results.assign(table_inputs(results).compute().data_vars)

    assessment = Assessment.of(results)
    singles, systematics = (
        pooled_lines_of_sight(results, assessment),
        Systematics.of(results, assessment),
    )
    tables = [
        HtmlTable.of_verdicts("Pooled by group" if singles else "All configurations", assessment)
    ]
    if singles:
        tables.append(HtmlTable.of_verdicts("Each pooled line of sight", singles))
    if systematics:
        tables.append(HtmlTable.of_budget(systematics))
    disagrees = any(sign_disagrees(each.rows).any() for each in (assessment, singles) if each)
    groups, groups_not_drawn = pictures.groups(results, assessment)

    loader = jinja2.PackageLoader("sirenscale.report", "templates")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.globals["counted"] = counted
    return environment.get_template("page.html").render(
        assessment=assessment,
        subject=subject(results),
        extent=_extent(results["rank"]),
        truth=opening.truth_text(results),
        precision=opening.precision_text(results, assessment, systematics),
        systematics=systematics,
        first_picture=opening.picture(results, assessment, systematics),
        notices=[notice for notice in notices(assessment.rows) if notice != SIGN_DISAGREES],
        sign_note=SIGN_DISAGREES if disagrees else "",
        findings=FindingsWriter(results, assessment, singles, systematics).findings(),
        study=tomli_w.dumps(
            {key: value for key, value in study_of(results).items() if value != {}}
        ),
        approximations=approximations(results),
        maps=pictures.maps(results, singles),
        groups=groups,
        groups_not_drawn=groups_not_drawn,
        tables=tables,
        origin={
            title: list(_flatten(json.loads(results.attrs[key])))
            for key, title in _ORIGIN.items()
            if key in results.attrs
        },
    )


def pooled_lines_of_sight(results: xr.Dataset, assessment: Assessment) -> Assessment | None:
    """The rows of the single lines of sight that `assessment` pools. None if it pools none.

    One that is a group of its own is left out. It is in the assessment already, and a second table
    of another length could give it another verdict.
    """
    if not assessment.pooled:
        return None
    singles = Assessment.of(results.drop_vars("group"))
    pooled = results["los"].values[pd.Series(results["group"].values).duplicated(keep=False)]
    return replace(singles, rows=singles.rows[singles.rows["los"].isin(pooled.tolist())])


def _extent(rank: xr.DataArray) -> str:
    """The size of the cube, and the labels that all its cells share."""
    realizations = counted(rank.sizes.get("realization", 1), "realization")
    lines = counted(rank.sizes.get("los", 1), "line of sight", "lines of sight")
    text = f"{counted(rank.size, 'posterior')}: {realizations} on {lines}"
    same = settings_text((name, rank[name].item()) for name in axes(rank) if rank[name].size == 1)
    return f"{text}, with {same}." if same else f"{text}."


def _flatten(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Turns nested tables into pairs of a dotted key and its value."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _flatten(inner, f"{key}.{name}" if key else name)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, inner in enumerate(value):
            yield from _flatten(inner, f"{key}[{index}]")
    elif value is not None:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield key, text
