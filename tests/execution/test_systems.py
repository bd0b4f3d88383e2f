"""Each batch system's commands, against stand-ins that answer in the system's words."""

import os
import shlex

import pytest
from execution.test_jobs import template

from sirenscale.execution.batch.systems.base import NoAnswer, Rejected, Unreachable

SETTINGS = {"slurm": {}, "pbs": {}, "htcondor": {"disk": "1GB"}}
SUBMIT = {"slurm": "sbatch", "pbs": "qsub", "htcondor": "condor_submit"}


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Makes a command that prints the given text. Returns the file that gets its arguments."""
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def make(command, output="", error=""):
        arguments = tmp_path / f"{command}.arguments"
        (tmp_path / command).write_text(
            f'#!/bin/sh\necho "$@" >{arguments}\nprintf %s {shlex.quote(output)}\n'
            f"printf %s {shlex.quote(error)} >&2\nexit {int(bool(error))}\n"
        )
        (tmp_path / command).chmod(0o755)
        return arguments

    return make


def system(folder, name, **settings):
    return template(folder, name, **SETTINGS[name] | settings).system


def states(listing):
    return {job_id: listed.state for job_id, listed in listing.items()}


@pytest.mark.parametrize(
    ("name", "output", "job_id"),
    [
        ("slurm", "You have 300 hours left.\nSubmitted batch job 7\n", "7"),
        ("slurm", "7;far\n", "7;far"),
        ("htcondor", "Submitting job(s).\n1 job(s) submitted to cluster 7.\n", "7.0"),
        ("pbs", "7.server\n", "7.server"),
    ],
)
def test_a_submission_gives_the_jobs_id(answer, tmp_path, name, output, job_id):
    answer(SUBMIT[name], output)
    assert system(tmp_path, name).submit(tmp_path / "a.sh", tmp_path / "a.log") == job_id


@pytest.mark.parametrize(
    ("name", "error", "kind"),
    [
        ("slurm", "Batch job submission failed: Socket timed out on send/recv operation", NoAnswer),
        ("slurm", "Unable to contact slurm controller (receive failure)", NoAnswer),
        ("slurm", "Unable to contact slurm controller (connect failure)", Unreachable),
        ("slurm", "Batch job submission failed: Invalid account", Rejected),
        ("slurm", "", NoAnswer),
        ("htcondor", "ERROR: Can't find address of local schedd", Unreachable),
        ("htcondor", "ERROR: Parse error in expression: RequestMemory = 1 +", Rejected),
        ("pbs", "qsub: cannot connect to server head (errno=111)", Unreachable),
        ("pbs", "qsub: Unknown queue", Rejected),
    ],
)
def test_an_outage_is_told_from_a_rejection(answer, tmp_path, name, error, kind):
    answer(SUBMIT[name], error=error)
    with pytest.raises(kind) as raised:
        system(tmp_path, name).submit(tmp_path / "a.sh", tmp_path / "a.log")
    assert raised.type is kind and error in str(raised.value)


def test_slurm_is_given_the_log_as_a_name_and_not_a_pattern(answer, tmp_path):
    arguments = answer("sbatch", "7")
    system(tmp_path, "slurm").submit(tmp_path / "a.sh", tmp_path / "100%j.log")
    assert f"--output={tmp_path}/100%%j.log " in arguments.read_text()


def test_slurm_is_asked_about_the_cluster_that_the_script_names(answer, tmp_path):
    arguments = answer("squeue", "CLUSTER: far\n7|R|None|a.sh\n9_[1-3]|PD|None|b.sh\n")
    slurm = system(tmp_path, "slurm", **{"job-extra-directives": ["-M far"]})
    assert states(slurm.listing([])) == {"7;far": "running"}
    assert "--clusters=far" in arguments.read_text()


def test_htcondor_is_asked_where_jobs_were_sent_and_spooling_is_no_hold(answer, tmp_path):
    rows = "7.0 2 undefined a.sh \n8.0 5 13 b.sh No such file\n9.0 5 16 c.sh Spooling input\n"
    listed, cancelled = answer("condor_q", rows), answer("condor_rm", error="Job 7.0 not found\n")
    htcondor = system(tmp_path, "htcondor", **{"submit-command-extra": ["-spool", "-name", "far"]})
    assert states(htcondor.listing([])) == {"7.0": "running", "8.0": "held", "9.0": "waiting"}
    htcondor.cancel(["7.0"])
    assert "-name far" in listed.read_text() and cancelled.read_text() == "-name far 7.0\n"


QSTAT = """Job Id: 7.server
    Job_Name = sirenscale
    job_state = R
    Output_Path = head:/home/me/a/long/path/out.zarr/_sirenscale/logs/run.jo
\tb0.sh.pbs

Job Id: 8.other
    Job_Name = sirenscale
    job_state = H
    comment = job held, too many failed attempts to run
"""


def test_pbs_is_asked_about_our_jobs_and_any_others_of_their_name(answer, tmp_path):
    answer("qselect", "7.server\n")
    finished = "qstat: 9.server Job has finished, use -x or -H to obtain historical job information"
    arguments = answer("qstat", QSTAT, f"{finished}\nqstat: Unknown Job Id 10.server\n")
    listing = system(tmp_path, "pbs").listing(["8.other", "9.server", "10.server"])
    assert arguments.read_text() == "-f 10.server 7.server 8.other 9.server\n"
    assert states(listing) == {"7.server": "running", "8.other": "held", "9.server": "ended"}
    assert listing["7.server"].label.endswith("/run.job0.sh.pbs")
