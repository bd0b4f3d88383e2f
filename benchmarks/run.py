"""Every benchmark, as Markdown tables. Run it on a machine that does nothing else.

    python benchmarks/run.py [SECTION ...]

Each time stands beside a baseline or a floor from the same run. With SIRENSCALE_TEST_DATA the
galaxies are those of MICE; without it, stand-ins. With SIRENSCALE_BENCHMARK_SMALL=1 the inputs are
tiny. That shows that the benchmarks work, and measures nothing.
"""

import compileall
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import calls
import commands
import observing_run
import papers
import ranges
import real_events
import stages
import variants
from threadpoolctl import threadpool_limits

import sirenscale as ss


def script(name, _folder):
    """A benchmark that is a command of its own. Its failure does not stop the sections after it."""
    print(f"\n### {name}.py\n", flush=True)
    file = Path(__file__).with_name(f"{name}.py")
    subprocess.run([sys.executable, file], check=False)


#: Each is given an empty folder, and prints its tables.
SECTIONS = {
    "headline": commands.headline,
    "quickstart": commands.quickstart,
    "stages": stages.stages,
    "perna": papers.perna,
    "gair": papers.gair,
    "full": papers.full,
    "scaling": variants.scaling,
    "features": variants.features,
    "shapes": variants.shapes,
    "studies": variants.studies,
    "observing_run": observing_run.speed,
    "observing_run_scale": observing_run.scale,
    "real_events": real_events.speed,
    "ranges": ranges.ranges,
    "functions": calls.functions,
    "stores": calls.stores,
    "sky_cut": partial(script, "sky_cut"),
    "diagnostics": partial(script, "diagnostics"),
    "scale": partial(script, "scale"),
}


def main(names):
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"There is no section {unknown.pop()}. Choose from: {', '.join(SECTIONS)}.")
    threadpool_limits(1)
    compileall.compile_dir(Path(ss.__file__).parent, quiet=1)  # as an install does
    for name in names or SECTIONS:
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
