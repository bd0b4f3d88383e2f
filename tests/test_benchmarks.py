"""The manual's benchmarks run on tiny inputs, and leave nothing public out. Nothing is timed."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import typer
from test_docs import ROOT, documented, shell

import sirenscale as ss
from sirenscale.cli.commands import app

RUN = "python benchmarks/run.py"
SECTIONS = re.findall(r'(?m)^    "(\w+)": ', (ROOT / "benchmarks" / "run.py").read_text("utf-8"))


def cases():
    """The manual's commands. That for all sections becomes one for each that no other runs."""
    found = documented("the benchmarks")
    found.remove(RUN)
    scripts = [name for name in SECTIONS if f"python benchmarks/{name}.py" in found]
    return list(dict.fromkeys(found + [f"{RUN} {s}" for s in SECTIONS if s not in scripts]))


@pytest.fixture
def benchmark(tmp_path):
    """Runs a command on a copy of the benchmarks, since one of them draws into docs/."""
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    (tmp_path / "docs" / "images").mkdir(parents=True)
    (tmp_path / "FOLDER" / "data").mkdir(parents=True)
    z = np.linspace(0.05, 1.4, 5000)
    cone = pd.DataFrame({"z": z, "r_des_true": 18 + 4 * z})
    cone.to_parquet(tmp_path / "FOLDER" / "data" / "micecat_cone.parquet")
    alerts = pd.DataFrame({"classification": "BBH", "distance": 3000 * z, "area(90)": 2000 * z})
    alerts.to_csv(tmp_path / "FOLDER" / "data" / "o4_alerts.tsv", sep="\t")

    return lambda command: shell(command, tmp_path, SIRENSCALE_BENCHMARK_SMALL="1")


@pytest.mark.parametrize("command", cases())
def test_a_benchmark_prints_its_figures(benchmark, command):
    printed = benchmark(command)
    assert re.search(r"\d+\.\d", printed)
    if command == f"{RUN} headline":
        names = typer.main.get_command(app).commands
        assert [name for name in names if f"| `{name}`" not in printed] == []


def test_every_public_name_has_a_benchmark():
    used = re.findall(r"\bss\.(\w+)", (ROOT / "benchmarks" / "calls.py").read_text("utf-8"))
    assert set(ss.__all__) - set(used) == set()
