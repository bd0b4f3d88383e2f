"""Timing commands and calls, and printing them beside what they are compared with."""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

#: The user's, from before this process limits its own threads.
ENVIRONMENT = dict(os.environ)
#: Tiny inputs and no repeats, to see that the benchmarks work.
SMALL = bool(os.environ.get("SIRENSCALE_BENCHMARK_SMALL"))


def sized(full, small):
    return small if SMALL else full


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    #: The memory of the largest process, sampled five times a second.
    gigabytes: float


def python(*arguments, status=0):
    """Times a new interpreter with these arguments, which must end with that exit status."""
    start, done, sizes = time.perf_counter(), threading.Event(), [0]
    child = psutil.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=ENVIRONMENT,
    )

    def watch():
        while not done.wait(0.2):
            with suppress(psutil.Error):
                sizes.extend(each.memory_info().rss for each in (child, *child.children(True)))

    threading.Thread(target=watch, daemon=True).start()
    messages = child.communicate()[1].decode()
    done.set()
    if child.returncode != status:
        sys.exit(f"{arguments} failed:\n{messages}")
    return Timing(time.perf_counter() - start, max(sizes) / 1e9)


def command(*arguments, status=0):
    return python("-m", "sirenscale", *arguments, status=status)


def fresh_run(study, store, *flags):
    """The whole command `sirenscale run`, into a new store."""
    shutil.rmtree(store, ignore_errors=True)
    return command("run", study, "-o", store, *flags)


def best(call, repeats=3):
    """The shortest of a few calls, in seconds."""
    times = []
    for _ in range(sized(repeats, 1)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def size(folder):
    return sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())


def duration(seconds):
    for unit, scale in (("d", 86_400), ("h", 3600), ("s", 1), ("ms", 1e-3)):
        if seconds >= scale * (2 if scale > 1 else 1):
            return f"{seconds / scale:,.{1 if seconds < 100 * scale else 0}f} {unit}"
    return f"{seconds * 1e6:.0f} µs"


def heading(title):
    print(f"\n### {title}\n")
    print("| Case | Time | Beside | Its time | Ratio | Notes |\n|---|--:|---|--:|--:|---|")


def row(case, seconds, beside, other, notes="", cores=1):
    """The ratio is a gain per core over a slower baseline, or a multiple of a floor."""
    gain = other / (seconds * cores)
    if "direct sum" in beside and gain > 1:
        ratio = f"{gain:,.{0 if gain > 20 else 1}f}× faster"
    else:
        ratio = f"{seconds / other:.2f}×"
    cells = [case, duration(seconds), beside, duration(other), ratio, notes]
    print(f"| {' | '.join(cells)} |", flush=True)
