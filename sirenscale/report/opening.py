"""The top of the report: what the truth was, the precision, and one picture."""

from typing import Any

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.cube import prior_range, prior_width, study_of
from sirenscale.diagnostics.parameters import subject
from sirenscale.diagnostics.shifts import Pairs
from sirenscale.diagnostics.text import counted, label_text, listed
from sirenscale.plots.precision import plot_precision
from sirenscale.plots.ranks import plot_pp
from sirenscale.plots.shifts import plot_budget
from sirenscale.report.pictures import Picture
from sirenscale.report.systematics import Systematics
from sirenscale.report.wording import sentence, span

# A key of the truth with one of these values switches something off, and is not worth a mention.
_SWITCHED_OFF = ("none", "false", "per_los")


def truth_text(results: xr.Dataset) -> str:
    """The galaxies, the truth's settings and the true H0."""
    study = study_of(results)
    settings = []
    for key, value in study.get("truth", {}).items():
        values = (
            results[f"true_{key}"].values.tolist() if f"true_{key}" in results.coords else value
        )
        texts = [label_text(each) for each in (values if isinstance(values, list) else [values])]
        if len(texts) > 1 or texts[0] not in _SWITCHED_OFF:
            settings.append(f"{key} = {listed(texts, 'or')}")
    low, high = prior_range(results)
    true = study["H0"]["true"]
    H0 = (
        f"The true H0 is drawn from the prior, {low:g} to {high:g} km/s/Mpc."
        if true == "prior"
        else f"The true H0 is {true:g} km/s/Mpc, and the prior runs from {low:g} to {high:g}."
    )
    rules = f", with {'; '.join(settings)}" if settings else ""
    return f"Events are simulated in {_galaxies(study)}{rules}. {H0}"


def _galaxies(study: dict[str, Any]) -> str:
    """Where the galaxies of the study come from."""
    kind = study.get("catalog", {}).get("kind")
    sources = [
        "galaxies that the study lists" if "z" in los
        else f"the built-in {kind} universe" if kind and "path" not in los
        else "galaxies from files"
        for los in study.get("los", [])
    ]  # fmt: skip
    return listed(list(dict.fromkeys(sources)) or ["mock galaxies"])


def precision_text(
    results: xr.Dataset, assessment: Assessment, systematics: Systematics | None
) -> str:
    """The width with the most events: that of the reference, or else of all analyses."""
    rows = assessment.rows.dropna(subset="width")
    if rows.empty:
        return "No posterior is finished."
    of = f" of {subject(results).name}" * ("true" in results)
    events, who, widths = "", f"the posteriors{of}, right or wrong, have", rows["width"]
    if "n_gw" in rows:
        events = f"with {counted(rows['n_gw'].max(), 'event')},"
        widths = widths[rows["n_gw"] == rows["n_gw"].max()]
    if systematics is not None:
        who = f"{systematics.reference.name} measures {subject(results).name} with"
        table = Pairs.of(results, None, systematics.dim).table()
        at_most = table["width"].where(table["n_gw"] == rows["n_gw"].max())
        widths = pd.Series(at_most.values.ravel())
    return sentence(
        events,
        f"{who} a standard deviation, or width, of {span(widths)}{subject(results).after_number}.",
        f"That of the prior is {prior_width(results):.3g}.",
    )


def picture(
    results: xr.Dataset, assessment: Assessment, systematics: Systematics | None
) -> Picture:
    """The budget where it is worst. With no budget, the precision, or else the calibration."""
    if systematics is not None:
        worst = systematics.at_place_of(systematics.rows.iloc[0])
        title = "The systematics" + ", where the largest was found" * bool(systematics.places)
        dim = systematics.dim if worst.sizes.get("los", 1) > 1 else "realization"
        return Picture.of(title, plot_budget(worst, dim=dim))
    if x := [name for name in assessment.varying if name not in ("los", "group")]:
        of_truth = [name for name in x if name.startswith("true_")]
        chosen = (of_truth or ["n_gw"] * ("n_gw" in x) or x)[0]
        return Picture.of("The precision", plot_precision(results, x=chosen))
    return Picture.of(f"The ranks of the true {subject(results).name}", plot_pp(results))
