"""A long task saves as it goes, shows its progress, and gives the bytes of a short one."""

from unittest import mock

import numpy as np
import pytest
from execution.campaigns import contents, slow, study, until

import sirenscale as ss
from sirenscale.execution.retries import ATTEMPTS
from sirenscale.execution.tasks import attempt, chunk, task
from sirenscale.execution.tasks.experiment import Experiment
from sirenscale.inference.distance_only.full_likelihood import importance
from sirenscale.store import partial_saves

NEAR, _ = study()["los"]
ONE_TASK = {"los": [NEAR], "realizations": 4, "events": {"n_gw": [5, 10]}}
STUDIES = {
    "a plugin": slow(**ONE_TASK),
    "the full likelihood": study(
        **ONE_TASK, truth={"redshift_error": "gair"}, analysis={"redshift_likelihood": "full"}
    ),
}


@pytest.fixture(autouse=True)
def save_after_each_piece(monkeypatch):
    monkeypatch.setattr(task, "SAVE_SECONDS", 0)
    monkeypatch.setattr(partial_saves, "LOOK_SECONDS", 0.01)


def before_each_piece(function):
    real = Experiment.posteriors

    def posteriors(*arguments):
        function()
        return real(*arguments)

    return mock.patch.object(Experiment, "posteriors", posteriors)


def undisturbed(settings, store):
    with mock.patch.object(task, "SAVE_SECONDS", np.inf):
        ss.run(settings, store.with_name("clean.zarr"), workers=1)
    return contents(store.with_name("clean.zarr"))


@pytest.mark.parametrize("settings", STUDIES.values(), ids=STUDIES)
def test_an_interrupted_task_keeps_its_pieces_and_ends_with_the_same_bytes(store, settings):
    stop = mock.Mock(side_effect=[None, None, KeyboardInterrupt])
    with before_each_piece(stop), pytest.raises(KeyboardInterrupt):
        ss.run(settings, store, workers=1)
    assert 2 <= ss.status(store)["done"] == ss.open_results(store)["rank"].count() < 8
    assert ss.verify(store) == {}
    ss.run(settings, store, workers=1)
    assert contents(store) == undisturbed(settings, store)


def test_status_and_the_progress_bar_move_while_a_task_runs(store, capsys, monkeypatch):
    monkeypatch.setattr("sirenscale.execution.progress._LOG_SECONDS", 0)
    expected = iter([0, 2, 4, 6])

    def wait_for_status():
        done = next(expected)
        until(lambda: ss.status(store)["done"] == done)

    with before_each_piece(wait_for_status):
        ss.run(STUDIES["a plugin"], store, workers=1)
    assert "4 of 8 posteriors" in capsys.readouterr().err


def test_a_try_that_saved_something_does_not_count_against_a_task(store):
    dies = mock.Mock(side_effect=[None, MemoryError] * 4)
    with before_each_piece(dies):
        ss.run(STUDIES["a plugin"], store, workers=1)
    assert dies.call_count > 2 * ATTEMPTS


def test_a_part_that_a_lost_worker_writes_late_is_mended_before_the_run_ends(store):
    real, parts = attempt.run_task, []

    def keep_part():
        parts.append({file: file.read_bytes() for file in store.glob("*/c.0.0.0.0.0*")})

    def run_task(*arguments):
        outcome = real(*arguments)
        if len(parts) == 4:
            for file, data in parts[1].items():
                file.write_bytes(data)
        return outcome

    with before_each_piece(keep_part), mock.patch.object(attempt, "run_task", run_task):
        ss.run(STUDIES["a plugin"], store, workers=1)
    assert len(parts) == 7
    assert contents(store) == undisturbed(STUDIES["a plugin"], store)


def test_a_store_that_was_grown_by_costly_cells_cuts_their_tasks_into_pieces(tmp_path):
    """The chunks were chosen for five events, and now hold cells with 100,000."""
    settings = study(los=[NEAR], realizations=1000, events={"n_gw": 5}, analysis={})
    ss.run(settings, tmp_path / "out.zarr", workers=1)
    boxes = []

    def fill(self, box, positions):
        boxes.append(box.realizations)
        yield

    with mock.patch.object(chunk.Chunk, "_fill", fill), pytest.raises(ss.RunError):
        ss.run(settings | {"events": {"n_gw": [5, 100_000]}}, tmp_path / "out.zarr", workers=1)
    assert sum(boxes, ()) == tuple(range(1000))
    assert max(map(len, boxes)) <= 250


def test_an_ordinary_chunk_is_one_piece(store):
    with before_each_piece(calls := mock.Mock()):
        ss.run(study(), store, workers=1)
    assert calls.call_count == ss.status(store)["tasks"]


def test_status_shows_the_failures_of_a_task_that_is_still_running(store, monkeypatch):
    monkeypatch.setattr(importance, "MAX_DRAWS", 0)
    expected = iter(range(8))

    def wait_for_status():
        failed = next(expected)
        until(lambda: ss.status(store)["failed"] == failed)

    with before_each_piece(wait_for_status), pytest.raises(ss.RunError, match="8 of 8 posteriors"):
        ss.run(STUDIES["the full likelihood"], store, workers=1)
