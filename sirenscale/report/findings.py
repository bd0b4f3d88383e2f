"""What each set of assumptions does to H0, in plain sentences, worst first."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
import xarray as xr

from sirenscale.diagnostics.assessment import SIGN_DISAGREES, Assessment, sign_disagrees
from sirenscale.diagnostics.cube import CIRCUMSTANCES
from sirenscale.diagnostics.parameters import subject as judged
from sirenscale.diagnostics.text import counted, listed, settings_text
from sirenscale.diagnostics.verdicts import CALIBRATED, FAULTS, UNINFORMATIVE
from sirenscale.report.systematics import Systematics
from sirenscale.report.wording import place, sentence, span, with_error

_MOST_FINDINGS, _MOST_DETAILS = 20, 5  # the tables hold the rest


@dataclass(frozen=True)
class Finding:
    """One card of the report."""

    tone: str  # "fault", "sound" or "neutral"
    headline: str
    details: list[str]


@dataclass(frozen=True)
class FindingsWriter:
    """Puts the rows of an `assessment` into words."""

    results: xr.Dataset
    assessment: Assessment
    #: The rows of the single lines of sight that the assessment pools, if it pools any.
    singles: Assessment | None = None
    systematics: Systematics | None = None

    @property
    def _assumptions(self) -> list[str]:
        return [name for name in self.assessment.varying if name not in CIRCUMSTANCES]

    @property
    def _circumstances(self) -> list[str]:
        return [name for name in self.assessment.varying if name in CIRCUMSTANCES]

    @property
    def _units(self) -> str:
        return judged(self.results).after_number

    def findings(self) -> list[Finding]:
        """A finding for each set of assumptions with a fault. Those that pass alike share one."""
        rows, names = self.assessment.worst_first(), self._assumptions
        sets = [part for _, part in rows.groupby(names, sort=False)] if names else [rows]
        faulty, passing = [], dict[str, list[pd.DataFrame]]()
        for part in sets:
            if (part["flagged"] > 0).any() or part["faulty"].any():
                faulty.append(part)
            else:
                passing.setdefault(self._outcome(part), []).append(part)
        found = [self._fault(part) for part in faulty[:_MOST_FINDINGS]]
        if rest := len(faulty) - len(found):
            more = (
                f"{counted(rest, 'further set')} of assumptions with faults, none worse than these"
            )
            found.append(Finding("fault", f"{more}: see the table.", []))
        return found + [self._pass(outcome, parts) for outcome, parts in passing.items()]

    def _labels(self, rows: pd.DataFrame) -> dict[str, object]:
        """The assumptions that these rows share."""
        return {name: rows[name].iloc[0] for name in self._assumptions}

    def _subject(self, sets: list[pd.DataFrame]) -> str:
        texts = [settings_text(self._labels(rows).items()) for rows in sets]
        if len(texts) > _MOST_DETAILS:
            texts = [f"{len(texts):,} sets of assumptions"]
        estimate = f"estimate of {judged(self.results).name}"
        return f"With {'; or '.join(texts)}, the {estimate}" if texts[0] else f"The {estimate}"

    def _sign_changes(self, rows: pd.DataFrame) -> str:
        return self.systematics.sign_change(self._labels(rows)) if self.systematics else ""

    def _outcome(self, rows: pd.DataFrame) -> str:
        """What to say of a set of assumptions in which no fault was found."""
        if not rows["n"].any():
            return "has no usable realizations"
        if self.assessment.fixed:
            return "shows no bias that can be told from the prior's pull"
        for verdict in (CALIBRATED, UNINFORMATIVE):
            if (rows["verdict"] == verdict).any():
                return f"is {verdict}"
        return "has too few realizations for a verdict"

    def _pass(self, outcome: str, sets: list[pd.DataFrame]) -> Finding:
        """One finding for all the `sets` of assumptions that have this `outcome`."""
        rows = pd.concat(sets).query("n > 0")
        agreeing = rows["verdict"] == outcome.removeprefix("is ")
        share = _share(agreeing) if agreeing.any() else ""
        details = []
        if self.assessment.fixed and len(rows):
            details.append(self._measure(rows.iloc[0]))
        if outcome.endswith(CALIBRATED):
            details.append(
                f"The Monte Carlo error of its bias is {span(rows['bias_error'])}{self._units}."
            )
        if wide := (rows["verdict"] == UNINFORMATIVE).sum():
            details.append(
                f"In {counted(wide, 'configuration')} the posteriors are nearly as wide as the "
                "prior, so a fault could not show."
            )
        for part in sets:
            if change := self._sign_changes(part):
                details.append(f"{settings_text(self._labels(part).items())}: {change}")
        if len(sets) > _MOST_DETAILS:
            names = (settings_text(self._labels(part).items()) for part in sets)
            details.append(f"These are: {'; '.join(names)}.")
        tone = "sound" if outcome.endswith(CALIBRATED) else "neutral"
        details += filter(None, [self._flagged_anywhere(sets[0]) if len(rows) else ""])
        return Finding(tone, f"{self._subject(sets)} {outcome}{share}.", details)

    def _fault(self, rows: pd.DataFrame) -> Finding:
        """The finding for the `rows` of one set of assumptions, of which some have a fault."""
        rows = rows[rows["n"] > 0]
        what = "passes when pooled, but fails on single lines of sight"
        if rows["faulty"].any():
            verdicts = list(rows.loc[rows["faulty"], "verdict"].value_counts().index)
            fault = (
                "off by more than the prior explains"
                if self.assessment.fixed
                else listed(verdicts, "or")
            )
            what = f"is {fault}{_share(rows['faulty'])}"

        # The worst case is the largest bias, among the faulty rows if there are any.
        suspects = rows[rows["faulty"] | (rows["flagged"] > 0)]
        suspects = suspects.assign(size=(suspects["bias"] - suspects["edge_pull"]).abs())
        suspects = suspects.sort_values(["faulty", "size"], ascending=False, kind="stable")
        worst = (
            suspects.drop_duplicates("threshold") if "threshold" in suspects else suspects.head(1)
        )
        details = [
            sentence(self._measure(row), self._flagged_in(row), self._onset(row, rows))
            for _, row in worst.head(_MOST_DETAILS).iterrows()
        ]
        details += [SIGN_DISAGREES] * bool(sign_disagrees(worst).any())
        details += filter(None, [self._sign_changes(rows), self._flagged_anywhere(rows)])
        return Finding("fault", f"{self._subject([rows])} {what}.", details)

    def _measure(self, row: pd.Series) -> str:
        """Where a configuration is, its verdict, and the size of its bias."""
        fixed = self.assessment.fixed
        pull = f", of which the prior explains about {row['edge_pull']:+z.2f}" if fixed else ""
        text = (
            f"the bias is {with_error(row['bias'], row['bias_error'])}{self._units} "
            f"({row['bias_percent']:+z.1f}%, {row['bias_sigma']:+z.2f} posterior widths){pull}, "
            f"and the 68% interval holds the truth in {row['coverage_68']:.0%} of realizations."
        )
        where = place(self.results, row, self._circumstances)
        if not where:  # the headline has then just given this verdict
            return sentence(text)
        return sentence(f"{where}:", text if fixed else f"{row['verdict']}. {sentence(text)}")

    def _onset(self, row: pd.Series, rows: pd.DataFrame) -> str:
        """The fewest events from which a fault persists, anywhere at the threshold of `row`."""
        if "n_gw" not in self.assessment.varying or not row["faulty"]:
            return ""
        if "threshold" in rows:
            rows = rows[rows["threshold"] == row["threshold"]]
        rows = rows.sort_values("n_gw", ascending=False)
        sky = [name for name in ("los", "group") if name in self.assessment.varying]
        persists = rows.groupby(sky)["faulty"].cummin() if sky else rows["faulty"].cummin()
        if not persists.any():
            return "It is not seen with the most events."
        first = rows[persists].iloc[-1]
        earliest = rows[persists & (rows["n_gw"] == first["n_gw"])]
        same_sky = (earliest[sky] == row[sky]).all(axis=1).any()
        subject = "it shows" if same_sky else f"{place(self.results, first, sky)} a fault shows"
        if first["n_gw"] == rows["n_gw"].min():
            return sentence(
                subject, f"already with {counted(first['n_gw'], 'event')}, the fewest tried."
            )
        return sentence(subject, f"from {first['n_gw']:,} events on.")

    def _flagged_in(self, row: pd.Series) -> str:
        """The verdicts of the lines of sight that one row pools."""
        if self.assessment.fixed or row["n_los"] < 2 or not row["flagged"]:
            return ""
        return f"Of its {row['n_los']:,} lines of sight: {_by_fault(row)}."

    def _flagged_anywhere(self, rows: pd.DataFrame) -> str:
        """How many single lines of sight fail anywhere with the assumptions of `rows`."""
        if self.singles is None:
            return ""
        singles = self.singles.rows
        for name, label in self._labels(rows).items():
            singles = singles[singles[name] == label]
        flagged, lines = singles.loc[singles["faulty"], "los"].nunique(), singles["los"].nunique()
        if not flagged:
            return f"Taken singly, none of the {lines:,} lines of sight is flagged."
        share = f"{flagged:,} of the {lines:,} lines of sight {'are' if flagged > 1 else 'is'}"
        return f"Taken singly, {share} flagged at least once."


def _share(chosen: pd.Series) -> str:
    """Such as " in 3 of 9 configurations". It is empty if there is only one."""
    return f" in {chosen.sum():,} of {len(chosen):,} configurations" if len(chosen) > 1 else ""


def _by_fault(counts: Mapping[str, int]) -> str:
    """Such as "7 biased low, 1 overconfident"."""
    return ", ".join(f"{counts[fault]:,} {fault}" for fault in FAULTS if counts[fault])
