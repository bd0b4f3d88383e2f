"""Users' pipelines in a study: their results, their failures, and their store."""

import re
import sys
import tomllib
from pathlib import Path

import numpy as np
import psutil
import pytest
from execution import campaigns
from mocks import run

import sirenscale as ss
from sirenscale.execution.pipelines import timing
from sirenscale.execution.plan import make_plan
from sirenscale.execution.tasks import task

PAGE = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text("utf-8")


def documented(file):
    return re.search(rf"(?s)\n# {re.escape(file)}\n(.*?)```", PAGE)[1]


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The manual's example, ready to be imported."""
    (file := tmp_path / "my_pipeline.py").write_text(documented("my_pipeline.py"))
    monkeypatch.syspath_prepend(tmp_path)
    yield file
    sys.modules.pop("my_pipeline", None)


@pytest.fixture
def untimed(monkeypatch):
    """Spares a test the trial, whose process takes a second to start."""
    monkeypatch.setattr(timing, "_trial", lambda study, cell: 1e-3)


def study(name, realizations=4, **arguments):
    return {
        "realizations": realizations,
        "los": [{"name": "few", "z": [0.1, 0.2, 0.3]}],
        "events": {"n_gw": 3},
        "analysis": {"pipeline": "own"},
        "pipeline": {"own": {"plugin": f"pipelines.own_pipelines:{name}", **arguments}},
    }


def faulty(folder, faults, **arguments):
    """A study in which each realization has one of the `faults`."""
    settings = study("Faulty", len(faults), folder=str(folder), faults={}, **arguments)
    for number, fault in enumerate(faults):
        settings["pipeline"]["own"]["faults"][str(ss.mock(settings, realization=number).seed)] = (
            fault
        )
    return settings


def logged(folder, step):
    """The process behind each time that the pipeline took this step."""
    return re.findall(rf"{step} (\d+)", (folder / "log").read_text())


@pytest.mark.usefixtures("module", "untimed")
def test_the_example_agrees_on_every_realization_and_its_mistake_is_flagged(tmp_path):
    results = run(tomllib.loads(documented("mine.toml")), tmp_path).squeeze()
    ours, mine = (results.sel(pipeline=name) for name in ("sirenscale", "mine"))
    np.testing.assert_allclose(mine["rank"], ours["rank"], atol=1e-3)
    for name in ("mean", "std", "median"):
        np.testing.assert_allclose(mine[name], ours[name], atol=0.02)
    np.testing.assert_allclose(*(np.exp(own["log_posterior"]) for own in (mine, ours)), atol=3e-4)
    verdicts = ss.calibration(results)["verdict"].values.tolist()
    assert verdicts == ["calibrated", "calibrated", "biased high"]
    shift = ss.shift(results)["shift"]
    assert abs(shift.sel(pipeline="mine")) < 0.01 and shift.sel(pipeline="forgetful") > 10


@pytest.mark.usefixtures("untimed")
def test_a_pipeline_gets_the_same_events_of_a_detector_as_our_likelihood(tmp_path):
    settings = study("SameAsOurs", 2) | {
        "catalog": {"kind": "uniform", "subsample": 2000},
        "los": [{"name": "patch", "area_deg2": 1}],
        "events": {"detector": "O5", "threshold": [12, 20], "n_gw": [10, 4]},
        "truth": {"hosts": "catalog", "f_rate": "fiducial"},
        "analysis": {},
        "variant": {"theirs": {"pipeline": "own"}},
    }
    ranks = run(settings, tmp_path)["rank"]
    np.testing.assert_allclose(
        ranks.sel(variant="theirs"), ranks.sel(variant="baseline"), atol=2e-3
    )


FAULTS = {
    "raises": r"raised ZeroDivisionError(?s:.*)own_pipelines.py.*in raises",
    "exits": "raised SystemExit: no licence",
    "quits": "exit status 3",
    "hangs": r"timeout of 2 s(?s:.*)own_pipelines.py.*in hangs",
    "is_killed": "was killed",
    "crashes": r"crashed \(Segmentation fault(?s:.*)own_pipelines.py.*in crashes",
    "gives_nan": "NaN at 40 of 161 values of H0, first at 100.5",
    "gives_too_few": r"shape \(160,\)",
    "gives_a_spike": "too coarse",
    "edits_the_galaxies": "read-only",
}


@pytest.mark.usefixtures("untimed")
def test_each_fault_fails_its_own_posterior_alone(tmp_path):
    settings = faulty(tmp_path, [each for fault in FAULTS for each in (fault, "works")], timeout=2)
    with pytest.raises(ss.RunError, match="10 of 20 posteriors failed"):
        run(settings, tmp_path)
    store = tmp_path / "store.zarr"
    errors = {
        each["labels"]["realization"][0]: each["error"] for each in ss.status(store)["failures"]
    }
    for number, pattern in enumerate(FAULTS.values()):
        assert re.search(pattern, errors[2 * number]), errors[2 * number]
    ranks = ss.open_results(store)["rank"].values.ravel()
    assert np.isnan(ranks[::2]).all() and np.isfinite(ranks[1::2]).all()
    assert not any(map(psutil.pid_exists, map(int, logged(tmp_path, "call"))))


@pytest.mark.usefixtures("untimed", "small_tasks")
@pytest.mark.parametrize(("error", "set_ups"), [("none", 1), ("gair", 6)])
def test_set_up_is_kept_between_tasks_for_as_long_as_the_galaxies_stay(error, set_ups, tmp_path):
    run(faulty(tmp_path, ["works"] * 6) | {"truth": {"redshift_error": error}}, tmp_path)
    assert ss.status(tmp_path / "store.zarr")["tasks"] == 2
    assert (len(logged(tmp_path, "prepare")), len(logged(tmp_path, "call"))) == (set_ups, 6)


@pytest.fixture
def small_tasks():
    with campaigns.small_chunks():
        yield


def test_a_posterior_is_saved_while_the_next_call_hangs_and_a_killed_run_resumes(tmp_path):
    """The pipeline's process must not outlive a driver that is killed without warning."""
    settings = faulty(tmp_path, ["works", "works", "waits", "works"])
    (tmp_path / "wait").touch()
    store, file = tmp_path / "store.zarr", campaigns.saved(settings, tmp_path)
    program = (
        "import sys, sirenscale as ss, sirenscale.execution.tasks.task as task; "
        "task.SAVE_SECONDS = 0.5; ss.run(*sys.argv[1:], workers=1, progress=False)"
    )
    with psutil.Popen(
        [sys.executable, "-c", program, file, store], env=campaigns.environment()
    ) as driver:
        try:
            campaigns.until(lambda: (tmp_path / "log").exists() and logged(tmp_path, "waiting"))
            campaigns.until(lambda: ss.open_results(store)["rank"].count() == 2, pause=0.3)
            pipeline = psutil.Process(int(logged(tmp_path, "waiting")[0]))
        finally:
            driver.kill()
    campaigns.until(lambda: not campaigns.alive([pipeline]))
    assert task.SAVE_SECONDS < 60

    (tmp_path / "wait").unlink()
    (tmp_path / "log").unlink()
    settings["pipeline"]["own"]["timeout"] = 100  # It may change, as no result depends on it.
    assert run(settings, tmp_path)["rank"].count() == 4
    assert len(logged(tmp_path, "call")) == 2


def test_tasks_are_sized_by_the_measured_time(monkeypatch):
    monkeypatch.setattr(timing, "TRIAL_SECONDS", 120)  # however busy the machine is
    plan = make_plan(study("Slow", 1000, seconds=0.2))
    [seconds] = plan.manifest.pipeline_seconds.values()
    assert seconds >= 0.2 and plan.cpu_seconds > 200
    assert plan.manifest.chunks["realization"] <= 8

    monkeypatch.setattr(timing, "TRIAL_SECONDS", 0.5)
    assert make_plan(study("Slow", 1000, seconds=1000)).manifest.chunks["realization"] == 1


@pytest.mark.usefixtures("untimed")
def test_changed_code_or_arguments_do_not_resume_a_store(module, tmp_path):
    settings = study("") | {"pipeline": {"own": {"plugin": "my_pipeline:DirectSum"}}}
    run(settings, tmp_path)
    other = {"own": {"plugin": "my_pipeline:DirectSum", "with_selection": False}}
    with pytest.raises(ss.InputError, match=r"pipeline\.own\.with_selection was not given"):
        run(settings | {"pipeline": other}, tmp_path)
    module.write_text(module.read_text().replace("-0.5", "-0.4"))
    with pytest.raises(ss.InputError, match="code of the plugin my_pipeline:DirectSum has changed"):
        run(settings | {"realizations": 8}, tmp_path)


@pytest.mark.usefixtures("untimed")
def test_code_that_is_edited_during_a_run_gives_no_results(module, tmp_path):
    """This pipeline edits its own file and dies, so the next process would import the new code."""
    edit = "open(__file__, 'a').write('#'); __import__('os')._exit(1)\n        return result"
    module.write_text(module.read_text().replace("return result", edit))
    with pytest.raises(ss.RunError, match="2 of 2 posteriors failed"):
        run(study("", 2) | {"pipeline": {"own": {"plugin": "my_pipeline:DirectSum"}}}, tmp_path)
    assert "file has changed" in ss.status(tmp_path / "store.zarr")["failures"][1]["error"]


@pytest.mark.usefixtures("module", "untimed")
def test_a_pipeline_can_be_added_to_a_store_and_runs_on_workers(tmp_path):
    settings = study("", 20) | {"pipeline": {"own": {"plugin": "my_pipeline:DirectSum"}}}
    ours = run(settings | {"analysis": {}}, tmp_path)["rank"].squeeze()
    both = settings | {"analysis": {"pipeline": ["sirenscale", "own"]}}
    ranks = ss.run(both, tmp_path / "store.zarr", workers=2, progress=False)["rank"].squeeze()
    np.testing.assert_array_equal(ranks.sel(pipeline="sirenscale"), ours)
    np.testing.assert_allclose(ranks.sel(pipeline="own"), ours, atol=1e-3)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (study("Missing"), "cannot be imported"),
        (study("gaussian"), "not a subclass of sirenscale.Pipeline"),
        (study("Unfinished"), "lacks a method log_likelihood"),
        (study("Slow", seconds=1, time_out=5), "refused its arguments.*time_out"),
        (study("Slow", seconds=1, timeout=0), "timeout: should be greater"),
        (study("Slow", seconds=1) | {"events": {"n_bright": 1}}, "only dark sirens"),
        (study("Slow", seconds=1) | {"H0": {"points": 5}}, "H0.points must be at least 11"),
        (study("Slow", seconds=1) | {"analysis": {"pipeline": "onw"}}, "Did you mean 'own'"),
        (
            study("Slow", seconds=1)
            | {
                "analysis": {"pipeline": "own", "f_rate": "free"},
                "f_rate": {"free": {"gamma": {"min": 0, "max": 3}}},
            },
            "does not combine with a range",
        ),
    ],
)
def test_a_pipeline_that_cannot_run_is_refused_before_any_work(settings, message):
    with pytest.raises(ss.InputError, match=message):
        make_plan(settings)
