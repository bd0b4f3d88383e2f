"""The findings of a survey in plain sentences, worst first."""

from dataclasses import dataclass

import pandas as pd

from sirenscale.diagnostics.survey import Survey
from sirenscale.diagnostics.text import label_text
from sirenscale.diagnostics.verdicts import CALIBRATED, FAULTS

# The other axes of a cube are assumptions; these say where an assumption is put to the test.
_CIRCUMSTANCES = ("los", "group", "threshold", "n_gw")
_MOST_FINDINGS, _MOST_DETAILS = 20, 5


@dataclass(frozen=True)
class Finding:
    """What one set of assumptions does to H0."""

    tone: str  # "fault", "sound" or "neutral"
    headline: str
    details: list[str]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def findings(survey: Survey, singles: Survey | None) -> list[Finding]:
    """One finding for each set of assumptions. `singles` is the survey before it was pooled."""
    assumptions = [name for name in survey.varying if name not in _CIRCUMSTANCES]
    rows = survey.worst_first()
    sets = [part for _, part in rows.groupby(assumptions, sort=False)] if assumptions else [rows]
    found = []
    for part in sets[:_MOST_FINDINGS]:
        settings = (f"{name} = {label_text(part[name].iloc[0])}" for name in assumptions)
        subject = ", ".join(settings)
        subject = f"With {subject}, the estimate of H0" if subject else "The estimate of H0"
        finding = _finding(survey, part, subject)
        if singles is not None and finding.details:
            same = (singles.rows[assumptions] == part[assumptions].iloc[0]).all(axis=1)
            finding.details.append(_flagged_anywhere(singles, same))
        found.append(finding)
    if rest := len(sets) - len(found):
        more = (
            f"{counted(rest, 'further set')} of assumptions, none worse than these: see the table."
        )
        found.append(Finding("neutral", more, []))
    return found


def _finding(survey: Survey, part: pd.DataFrame, subject: str) -> Finding:
    rows = part[part["n"] > 0]
    total = counted(len(rows), "configuration")
    if rows.empty:
        return Finding("neutral", f"{subject} has no usable realizations.", [])
    faults = rows[rows["faulty"]]
    suspects = rows[rows["faulty"] | (rows["flagged"] > 0)]
    if not faults.empty:
        kinds = " or ".join(faults["verdict"].value_counts().index)
        kinds = "off by more than the prior explains" if survey.fixed else kinds
        headline = f"{subject} is {kinds} in {len(faults):,} of {total}."
    elif not suspects.empty:
        headline = f"{subject} passes when pooled, but fails on single lines of sight."
    elif survey.fixed:
        headline = f"{subject} shows no bias that can be told from the prior's pull, in {total}."
        return Finding("neutral", headline, _details(survey, rows.head(1), rows))
    elif passed := int((rows["verdict"] == CALIBRATED).sum()):
        errors = rows["bias_error"]
        reach = " to ".join(dict.fromkeys(f"{error:.2f}" for error in (errors.min(), errors.max())))
        headline = f"{subject} is calibrated in {passed:,} of {total}."
        return Finding(
            "sound", headline, [f"The Monte Carlo error of its bias is {reach} km/s/Mpc."]
        )
    else:
        return Finding("neutral", f"{subject} has too few realizations for a verdict.", [])
    return Finding("fault", headline, _details(survey, suspects, rows))


def _details(survey: Survey, suspects: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """A few sentences on the worst configuration at each threshold."""
    worst = suspects.drop_duplicates("threshold") if "threshold" in suspects else suspects.head(1)
    return [
        " ".join(filter(None, [_measure(survey, row), _onset(survey, row, rows), _singles(row)]))
        for _, row in worst.head(_MOST_DETAILS).iterrows()
    ]


def _amount(value: float, error: float) -> str:
    return f"{value:+.2f}{'' if pd.isna(error) else f' ± {error:.2f}'} km/s/Mpc"


def _measure(survey: Survey, row: pd.Series) -> str:
    phrases = {
        "threshold": "at a threshold of {} Mpc",
        "los": "on “{}”",
        "group": "on “{}”",
        "n_gw": "with {} events",
    }
    place = " ".join(
        phrase.format(label_text(row[name]))
        for name, phrase in phrases.items()
        if name in survey.varying
    )
    verdict = "" if survey.fixed else f"{row['verdict']}. The "
    edges = f", of which the prior explains about {row['edge_pull']:+.2f}" * survey.fixed
    text = (
        f"{place}{': ' * bool(place)}{verdict or 'the '}"
        f"bias is {_amount(row['bias'], row['bias_error'])} "
        f"({row['bias_percent']:+.1f}%, {row['bias_sigma']:+.2f} posterior widths){edges}, and the "
        f"68% interval holds the truth in {row['coverage_68']:.0%} of realizations."
    )
    return text[0].upper() + text[1:]


def _onset(survey: Survey, row: pd.Series, rows: pd.DataFrame) -> str:
    """From how many events on this configuration fails without exception."""
    if "n_gw" not in survey.varying or not row["faulty"]:
        return ""
    others = [name for name in survey.labels if name != "n_gw"]
    series = rows[(rows[others] == row[others]).all(axis=1)].sort_values("n_gw", ascending=False)
    failing = series["n_gw"][series["faulty"].cummin()]
    if failing.empty:
        return "It is not seen with the most events."
    if len(failing) == len(series):
        return f"It shows already with {failing.min():,} events, the fewest tried."
    return f"It shows from {failing.min():,} events on."


def _singles(row: pd.Series) -> str:
    if row["lines"] < 2 or not row["flagged"] or FAULTS[0] not in row:
        return ""
    kinds = ", ".join(f"{row[fault]:,} {fault}" for fault in FAULTS if row[fault])
    return f"Of its {row['lines']:,} lines of sight: {kinds}."


def _flagged_anywhere(singles: Survey, chosen: pd.Series) -> str:
    rows, faults = singles.rows[chosen], singles.rows[chosen & singles.rows["faulty"]]
    flagged, lines = faults["los"].nunique(), rows["los"].nunique()
    if not flagged:
        return f"Taken singly, none of the {lines:,} lines of sight is flagged."
    by_fault = faults.groupby("verdict")["los"].nunique()
    kinds = ", ".join(f"{by_fault[fault]:,} {fault}" for fault in FAULTS if fault in by_fault)
    return (
        f"Taken singly, {flagged:,} of the {lines:,} lines of sight "
        f"{'are' if flagged > 1 else 'is'} flagged at least once{': ' * bool(kinds)}{kinds}."
    )
