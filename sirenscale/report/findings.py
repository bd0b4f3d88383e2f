"""The findings of an assessment in plain sentences, worst first."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from sirenscale.diagnostics.assessment import Assessment
from sirenscale.diagnostics.cube import CIRCUMSTANCES
from sirenscale.diagnostics.text import counted, label_text, settings_text
from sirenscale.diagnostics.verdicts import CALIBRATED, FAULTS, UNINFORMATIVE

_MOST_FINDINGS, _MOST_DETAILS = 20, 5
_PLACES = {
    "threshold": "at a threshold of {} Mpc",
    "los": "on “{}”",
    "group": "on “{}”",
    "n_gw": "with {} events",
}


@dataclass(frozen=True)
class Finding:
    """What one set of assumptions does to H0."""

    tone: str  # "fault", "sound" or "neutral"
    headline: str
    details: list[str]


def findings(assessment: Assessment, singles: Assessment | None) -> list[Finding]:
    """One finding for each set of assumptions. `singles` is the assessment before it was pooled."""
    assumptions = [name for name in assessment.varying if name not in CIRCUMSTANCES]
    rows = assessment.worst_first()
    sets = [part for _, part in rows.groupby(assumptions, sort=False)] if assumptions else [rows]
    found = []
    for part in sets[:_MOST_FINDINGS]:
        settings = settings_text((name, part[name].iloc[0]) for name in assumptions)
        subject = f"With {settings}, the estimate of H0" if settings else "The estimate of H0"
        finding = _finding(assessment, part[part["n"] > 0], subject)
        if singles is not None and finding.details:
            same = (singles.rows[assumptions] == part[assumptions].iloc[0]).all(axis=1)
            finding.details.append(_flagged_anywhere(singles.rows[same]))
        found.append(finding)
    if rest := len(sets) - len(found):
        more = f"{counted(rest, 'further set')} of assumptions, none worse than these"
        found.append(Finding("neutral", f"{more}: see the table.", []))
    return found


def _finding(assessment: Assessment, rows: pd.DataFrame, subject: str) -> Finding:
    """From the `rows` of one set of assumptions, worst first."""
    if rows.empty:
        return Finding("neutral", f"{subject} has no usable realizations.", [])
    suspects = rows[rows["faulty"] | (rows["flagged"] > 0)]
    if rows["faulty"].any():
        verdicts = rows.loc[rows["faulty"], "verdict"].value_counts().index
        fault = (
            "off by more than the prior explains" if assessment.fixed else _either(list(verdicts))
        )
        headline = f"{subject} is {fault}{_share(rows['faulty'])}."
        return Finding("fault", headline, _details(assessment, suspects, rows))
    if not suspects.empty:
        headline = f"{subject} passes when pooled, but fails on single lines of sight."
        return Finding("fault", headline, _details(assessment, suspects, rows))
    if assessment.fixed:
        headline = f"{subject} shows no bias that can be told from the prior's pull"
        headline += f"{_share(~rows['faulty'])}."
        return Finding("neutral", headline, _details(assessment, rows.head(1), rows))
    if (passed := rows["verdict"] == CALIBRATED).any():
        least, most = (f"{error:.2f}" for error in rows["bias_error"].agg(["min", "max"]))
        errors = least if least == most else f"{least} to {most}"
        detail = f"The Monte Carlo error of its bias is {errors} km/s/Mpc."
        return Finding("sound", f"{subject} is calibrated{_share(passed)}.", [detail])
    if (wide := rows["verdict"] == UNINFORMATIVE).any():
        detail = "Its posteriors are nearly as wide as the prior, so a fault could not show."
        return Finding("neutral", f"{subject} is uninformative{_share(wide)}.", [detail])
    return Finding("neutral", f"{subject} has too few realizations for a verdict.", [])


def _either(words: list[str]) -> str:
    """Such as "a, b or c"."""
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"


def _share(chosen: pd.Series) -> str:
    """Such as " in 3 of 9 configurations"; nothing if there is only one."""
    return f" in {chosen.sum():,} of {len(chosen):,} configurations" if len(chosen) > 1 else ""


def _details(assessment: Assessment, suspects: pd.DataFrame, rows: pd.DataFrame) -> list[str]:
    """A few sentences on the worst of the `suspects` at each threshold."""
    worst = suspects.drop_duplicates("threshold") if "threshold" in suspects else suspects.head(1)
    details = []
    for _, row in worst.head(_MOST_DETAILS).iterrows():
        sentences = [
            _measure(assessment, row),
            _onset(assessment, row, rows),
            _flagged_in(assessment, row),
        ]
        details.append(" ".join(filter(None, sentences)))
    return details


def _measure(assessment: Assessment, row: pd.Series) -> str:
    """Where a configuration is, its verdict, and the size of its bias."""
    error = "" if pd.isna(row["bias_error"]) else f" ± {row['bias_error']:.2f}"
    pull = (
        f", of which the prior explains about {row['edge_pull']:+z.2f}" if assessment.fixed else ""
    )
    text = (
        f"the bias is {row['bias']:+z.2f}{error} km/s/Mpc "
        f"({row['bias_percent']:+z.1f}%, {row['bias_sigma']:+z.2f} posterior widths){pull}, "
        f"and the 68% interval holds the truth in {row['coverage_68']:.0%} of realizations."
    )
    places = [
        phrase.format(label_text(row[name]))
        for name, phrase in _PLACES.items()
        if name in assessment.varying
    ]
    if places and not assessment.fixed:  # with no place, the headline has just given this verdict
        text = f"{row['verdict']}. {_capital(text)}"
    return _capital(f"{' '.join(places)}: {text}" if places else text)


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _onset(assessment: Assessment, row: pd.Series, rows: pd.DataFrame) -> str:
    """From how many events on this configuration fails without exception."""
    if "n_gw" not in assessment.varying or not row["faulty"]:
        return ""
    others = [name for name in assessment.labels if name != "n_gw"]
    series = rows[(rows[others] == row[others]).all(axis=1)].sort_values("n_gw", ascending=False)
    failing = series["n_gw"][series["faulty"].cummin()]
    if failing.empty:
        return "It is not seen with the most events."
    if len(failing) == len(series):
        return f"It shows already with {counted(failing.min(), 'event')}, the fewest tried."
    return f"It shows from {failing.min():,} events on."


def _flagged_in(assessment: Assessment, row: pd.Series) -> str:
    """The verdicts of the lines of sight that one row pools."""
    if assessment.fixed or row["n_los"] < 2 or not row["flagged"]:
        return ""
    return f"Of its {row['n_los']:,} lines of sight: {_by_fault(row)}."


def _flagged_anywhere(singles: pd.DataFrame) -> str:
    """How many lines of sight fail in any of their rows."""
    faults = singles[singles["faulty"]]
    flagged, lines = faults["los"].nunique(), singles["los"].nunique()
    if not flagged:
        return f"Taken singly, none of the {lines:,} lines of sight is flagged."
    verb = "are" if flagged > 1 else "is"
    text = f"Taken singly, {flagged:,} of the {lines:,} lines of sight {verb} flagged at least once"
    kinds = _by_fault(faults.groupby("verdict")["los"].nunique())
    return f"{text}: {kinds}." if kinds else f"{text}."


def _by_fault(counts: Mapping[str, int]) -> str:
    """Such as "7 biased low, 1 overconfident"."""
    return ", ".join(f"{counts[fault]:,} {fault}" for fault in FAULTS if counts.get(fault))
