"""Where the time of the headline campaign goes."""

import pstats
from pathlib import Path

import inputs
from harness import python

#: The functions of each stage, as (module, name). Those within tasks must not call each other.
PLANNING = ("plan", "make_plan")
TASK = ("task", "run_task")
WITHIN_TASKS = {
    "simulating events": [("detections", "draw")],
    "tables of ln F and of P_det": [
        ("host_sums", "log_event_density"),
        ("host_sums", "log_detected_weight"),
    ],
    "histograms and matrix products": [
        ("events", "histograms"),
        ("standard_likelihood", "_sum_over_events"),
    ],
    "interpolating to the two grids": [("lattice", "__call__")],
    "ranks and moments": [("summaries", "summarise")],
    "compressing, writing and syncing": [("chunk", "write")],
}


def cumulative_seconds(stats, module, name):
    """The time in a function and all that it calls."""
    times = [
        cumulative
        for (file, _, function), (_, _, _, cumulative, _) in stats.stats.items()
        if (Path(file).stem, function) == (module, name)
    ]
    if not times:
        raise LookupError(f"The profile has no function {name} in {module}.py.")
    return max(times)


def stages(folder):
    run = ["run", inputs.campaign(folder), "-o", folder / "campaign.zarr", "-j", 1]
    python("-m", "cProfile", "-o", folder / "profile", "-m", "sirenscale", *run)
    stats = pstats.Stats(str(folder / "profile"))

    within = {
        stage: sum(cumulative_seconds(stats, *function) for function in functions)
        for stage, functions in WITHIN_TASKS.items()
    }
    planning, tasks = cumulative_seconds(stats, *PLANNING), cumulative_seconds(stats, *TASK)
    parts = {
        "reading and checking the files": planning,
        **within,
        "the rest of the tasks": tasks - sum(within.values()),
        "imports, creating the store, the final table": stats.total_tt - planning - tasks,
    }
    print("\n### Where that campaign's time goes, in one profiled process\n")
    print("| Stage | Time | Share |\n|---|--:|--:|")
    for stage, seconds in parts.items():
        print(f"| {stage} | {seconds:.1f} s | {seconds / stats.total_tt:.0%} |")
