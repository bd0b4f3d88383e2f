"""The text that the commands `plan` and `status` print."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from sirenscale.diagnostics.catalog_edge import edge_paragraph

if TYPE_CHECKING:
    from sirenscale.execution.plan import Plan

_MOST_FAILURES = 20
_BYTES = {"kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}


def _amount(value: float, units: Mapping[str, float]) -> str:
    """`value` as text, in the largest of the `units` of which it holds at least two."""
    name = next(
        (name for name, size in reversed(list(units.items())) if value >= 2 * size),
        next(iter(units)),
    )
    scaled = value / units[name]
    return f"{scaled:,.{0 if scaled >= 10 else 1}f} {name}"


def _work(plan: "Plan", posteriors: int, tasks: int, size: int) -> list[tuple[str, str]]:
    scratch = plan.set_up.scratch_bytes
    return [
        ("posteriors", f"{posteriors:,}"),
        ("tasks", f"{tasks:,}"),
        ("store size", "about " + _amount(size, _BYTES)),
        *[("scratch space", f"about {_amount(scratch, _BYTES)} while it runs")] * (scratch > 0),
        ("files", f"about {plan.files:,}" + " in all" * bool(plan.before)),
        ("CPU time", "about " + _amount(plan.cpu_seconds, {"s": 1, "min": 60, "h": 3600})),
    ]


def _span(values: Sequence[float]) -> str:
    """The least and the greatest value to two digits, or one number if they are the same."""
    ends = [float(f"{end:.2g}") for end in (min(values), max(values))]
    return " to ".join(f"{end:,g}" for end in dict.fromkeys(ends))


def plan_text(plan: "Plan") -> str:
    from sirenscale.study.cube import text

    cube = plan.manifest.campaign.cube
    rows = []
    for name, labels in cube.axes.items():
        shown = list(map(text, labels if len(labels) <= 5 else [*labels[:2], "...", labels[-1]]))
        rows.append((name, f"{len(labels):>7,}  {', '.join(shown)}"))
    rows.append(("realization", f"{cube.realizations:>7,}"))
    rows.append(("H0", f"{len(cube.H0):>7,}  {cube.H0[0]:g} to {cube.H0[-1]:g} km/s/Mpc"))
    rows.append(("", ""))
    if plan.forecasts:
        distance, area, in_catalog = zip(*plan.forecasts, strict=True)
        rows += [
            ("median distance", _span(distance) + " Mpc"),
            ("median 90% area", _span(area) + " deg²"),
            ("host in catalogue", _span([100 * share for share in in_catalog]) + "% of events"),
            ("", ""),
        ]
    for name, seconds in plan.manifest.pipeline_seconds.items():
        took = f"{seconds:.2g} s a call" if seconds else "not timed, so the CPU time is a guess"
        rows.append(("pipeline", f"{name}: {took}"))
    left = int(plan.left.sum())
    if plan.ledger:
        rows += [
            ("in the store", f"{plan.ledger.done.sum():,} of {cube.posteriors:,}"),
            ("left to do:", ""),
        ]
    rows += _work(plan, left, int((plan.left > 0).sum()), plan.new_bytes)
    width = max(len(name) for name, _ in rows) + 2
    table = "\n".join(f"{name:{width}}{value}".rstrip() for name, value in rows)
    return f"{table}\n\n{textwrap.fill(edge_paragraph(plan.edge_shares), 100)}".rstrip()


def status_text(status: Mapping[str, Any]) -> str:
    done, total, failures = status["done"], status["total"], status["failures"]
    lines = [
        f"{done:,} of {total:,} posteriors done ({1000 * done // total / 10:g}%), "
        f"{status['failed']:,} failed.",
        f"{status['tasks_done']:,} of {status['tasks']:,} tasks finished.",
    ]
    if failures:
        from sirenscale.study.cube import describe

        shown = failures[:_MOST_FAILURES]
        lines += [f"failed: {describe(each['labels'])}: {each['error']}" for each in shown]
    if len(failures) > _MOST_FAILURES:
        lines.append(f"... and {len(failures) - _MOST_FAILURES:,} more. --json lists them all.")
    return "\n".join(lines)
