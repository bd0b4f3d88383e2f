import builtins
import re

import pytest

from sirenscale.execution import progress


@pytest.fixture
def shown(monkeypatch, capsys):
    """What ten tasks of 100 posteriors show, if each takes 10 s."""
    for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)

    def run(show=True, note=""):
        now = 0
        monkeypatch.setattr(progress, "monotonic", lambda: now)
        with progress.ProgressBar(500, 1500, 10.0, show) as bar:
            bar.note(note)
            for _ in range(10):
                now += 10
                bar.advance(100, 1.0)
        out, err = capsys.readouterr()
        assert out == ""
        return err

    return run


def test_a_log_gets_a_plain_line_now_and_then(shown):
    assert shown(note="2 workers").splitlines() == [
        "500 of 1,500 posteriors. 2 workers",
        "900 of 1,500 posteriors, 10/s, 0:01:00 left. 2 workers",
        "1,300 of 1,500 posteriors, 10/s, 0:00:20 left. 2 workers",
        "1,500 of 1,500 posteriors, 10/s, took 0:01:40",
    ]


def test_a_notebook_gets_one_line_that_rewrites_itself(shown, monkeypatch):
    shell = type("ZMQInteractiveShell", (), {})
    monkeypatch.setattr(builtins, "get_ipython", shell, raising=False)
    text = shown()
    assert "\r1,000 of 1,500 posteriors, 10/s, 0:00:50 left" in text
    assert text.count("\n") == 1 and "\x1b" not in text


def test_a_terminal_gets_a_bar(shown, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert re.search("━{20}.* 1,500 of 1,500 posteriors, 10/s", shown())


def test_progress_can_be_turned_off(shown):
    assert shown(show=False, note="2 workers") == ""
