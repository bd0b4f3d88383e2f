import io
import json
import subprocess
import sys

import pandas as pd
import pytest

import sirenscale as ss
from sirenscale.report.approximations import approximations

STUDY = """
realizations = 50
[[los]]
name = "=1+1"
path = "galaxies.csv"
[analysis]
Om0 = [0.25, 1.0]
"""


def sirenscale(folder, *arguments):
    command = [sys.executable, "-W", "error", "-m", "sirenscale", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "galaxies.csv").write_text("z\n0.2\n0.25\n")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path


def test_a_study_goes_from_plan_to_summary(folder):
    plan = sirenscale(folder, "plan", "study.toml")
    assert plan.returncode == 0
    assert all(word in plan.stdout for word in ("Om0", "posteriors", "100", "tasks", "size", "CPU"))
    assert not (folder / "study.zarr").exists()

    ran = sirenscale(folder, "run", "study.toml")
    assert ran.returncode == 0
    assert "biased low" in ran.stdout
    assert "took z = 'z'" in ran.stderr
    assert "100 of 100 posteriors" in ran.stderr

    status = json.loads(sirenscale(folder, "status", "study.zarr", "--json").stdout)
    assert (status["total"], status["done"], status["failed"]) == (100, 100, 0)
    table = pd.read_csv(io.StringIO(sirenscale(folder, "summary", "study.zarr", "--csv").stdout))
    assert table["verdict"].tolist() == ["calibrated", "biased low"]
    assert table["los"].tolist() == ["'=1+1"] * 2
    assert "width" in ran.stdout
    assert (
        "biased low |" in sirenscale(folder, "summary", "study.zarr", "--format", "markdown").stdout
    )

    for options, Om0, sign in [([], 1, -1), (["--reference", "Om0=1"], 0.25, 1)]:
        printed = sirenscale(folder, "budget", "study.zarr", "--format", "csv", *options).stdout
        row = pd.read_csv(io.StringIO(printed)).squeeze()
        assert (row["Om0"], row["n_gw_bound"]) == (Om0, "< 200")
        assert sign * row["shift"] > 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("realizations", "realisations", "study.toml: unknown key 'realisations'"),
        ("galaxies.csv", "galaxy.csv", "galaxy.csv: there is no such file"),
        ("[analysis]", "columns = {z = 'zz'}\n[analysis]", "'zz'"),
        ("[analysis]", "[analysis]\nf_rate = 'fiducial'", "absolute magnitude"),
        ("[analysis]", "where = {z = {min = 1}}\n[analysis]", "galaxies.csv"),
        (
            "= 50",
            "= 10_000_000\nH0 = {points = 20001}\nevents = {n_gw = [1, 2, 3, 4, 5]}",
            "free|tasks",
        ),
    ],
)
def test_bad_input_gets_status_2_and_a_short_message_before_anything_is_written(
    folder, old, new, message
):
    (folder / "study.toml").write_text(STUDY.replace(old, new))
    result = sirenscale(folder, "run", "study.toml")
    assert (result.returncode, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) <= 2
    assert any(part in result.stderr for part in message.split("|"))
    assert not (folder / "study.zarr").exists()


@pytest.mark.parametrize("command", ["status", "summary", "report", "verify"])
def test_a_missing_store_is_bad_input(folder, command):
    result = sirenscale(folder, command, "gone.zarr")
    assert result.returncode == 2
    assert "gone.zarr does not exist" in result.stderr


def test_init_lists_the_bundled_studies_and_never_overwrites(folder):
    assert "perna2025-full" in sirenscale(folder, "init").stdout
    assert sirenscale(folder, "init", "quickstart").returncode == 0
    (folder / "quickstart.toml").write_text("mine")
    assert sirenscale(folder, "init", "quickstart").returncode == 2
    assert (folder / "quickstart.toml").read_text() == "mine"


def test_help_and_a_bad_study_need_no_heavy_import(folder):
    (folder / "study.toml").write_text("sede = 1")
    for arguments in (["--help"], ["run", "study.toml"]):
        command = [sys.executable, "-X", "importtime", "-m", "sirenscale", *arguments]
        imported = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False
        ).stderr
        assert " typer\n" in imported
        assert not [
            name for name in ("scipy", "zarr", "xarray", "dask") if f" {name}\n" in imported
        ]


def test_a_study_past_the_limits_is_refused_within_2_gigabytes(folder):
    resource = pytest.importorskip("resource")
    values = list(range(1, 1001))
    events = f"= 1_000_000\ncatalog = {{subsample = {values}}}\n"
    events += f"events = {{n_gw = {values}, threshold = {values}}}"
    (folder / "study.toml").write_text(STUDY.replace("= 50", events))
    result = subprocess.run(
        [sys.executable, "-m", "sirenscale", "run", "study.toml"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9, 2 * 10**9)),
    )
    assert result.returncode == 2
    assert "2.0e+15 posteriors" in result.stderr


def test_every_summary_of_a_store_with_failed_cells_says_so(folder):
    """With these errors the only galaxy is sometimes observed at a negative redshift."""
    study = """
    realizations = 200
    los = [{name = "a", z = [0.02]}]
    truth = {redshift_error = "gair"}
    analysis = {redshift_error = ["none", "gair"]}
    """
    (folder / "study.toml").write_text(study)
    ran = sirenscale(folder, "run", "study.toml")
    failed = ss.status(folder / "study.zarr")["failed"]
    notice = f"Failed and left out: {failed} posteriors"
    assert (ran.returncode, notice in ran.stdout) == (1, True)
    table = ss.summary(ss.open_results(folder / "study.zarr"))
    assert table["failed"].tolist() == [failed, 0]
    assert "unfinished" not in table
    printed = sirenscale(folder, "summary", "study.zarr")
    assert "failed" in printed.stdout.splitlines()[0]
    assert notice in printed.stderr
    sirenscale(folder, "report", "study.zarr")
    assert notice in (folder / "study.html").read_text("utf-8")


@pytest.mark.parametrize(("threshold", "share"), [(100_000, "50.0%"), (300, "0.1%")])
def test_the_plan_and_the_report_give_the_share_of_hosts_at_a_files_edge(folder, threshold, share):
    """At H0 = 120 the far galaxy is at 755 Mpc, so Φ(-3) of its events are seen below 300 Mpc."""
    (folder / "galaxies.csv").write_text("z\n0.02\n0.25\n")
    (folder / "study.toml").write_text(f"{STUDY}[events]\nthreshold = {threshold}")
    plan = " ".join(sirenscale(folder, "plan", "study.toml").stdout.split())
    (in_report,) = approximations(ss.run(folder / "study.toml", folder / "study.zarr"))
    assert plan.endswith(in_report)
    assert f"{share} on '=1+1'" in plan
    assert ("measures H0 by itself" in plan) == (share == "50.0%")
