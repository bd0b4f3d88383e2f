"""Cluster files, job scripts and queue listings, as text."""

import re
import shlex
import subprocess
import sys

import dask.config
import pytest
import yaml
from execution import campaigns

import sirenscale as ss
from sirenscale.execution.batch.job_script import JobTemplate
from sirenscale.execution.batch.systems import SYSTEMS

DEPLOY = campaigns.TESTS.parent / "deploy"
AWKWARD = "a b'c\"$(touch x)`touch x`$HOME;%j#.zarr"


def template(folder, system="slurm", root="out.zarr", **settings):
    settings = {"cores": 2, "memory": "2GB"} | settings
    (folder / "cluster.yaml").write_text(yaml.safe_dump({"jobqueue": {system: settings}}))
    return JobTemplate(folder / "cluster.yaml", folder / root)


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8", "#SBATCH -t 01:00:00", "--lifetime 3300s"]),
        ("pbs", ["#PBS -l select=1:ncpus=8", "#PBS -l walltime=01:00:00", "--nworkers 8"]),
        ("htcondor", ["MY.DaskWorkerCores = 1", "should_transfer_files = NO", "\nQueue"]),
    ],
)
def test_the_shipped_files_give_closed_single_threaded_workers(tmp_path, system, expected):
    script = JobTemplate(DEPLOY / f"{system}.yaml", tmp_path / "out.zarr").script
    common = ["--nthreads 1", "--tls-key", "--no-dashboard", "MALLOC_TRIM_THRESHOLD_=1073741824"]
    assert [part for part in expected + common if part not in script] == []
    assert not list(tmp_path.iterdir())


def test_plan_prints_the_job_script_and_writes_nothing(study_file, tmp_path):
    with campaigns.started(
        "plan", study_file, "--cluster", DEPLOY / "slurm.yaml", cwd=tmp_path
    ) as plan:
        printed = plan.communicate()[0]
    assert JobTemplate(DEPLOY / "slurm.yaml", tmp_path / "study.zarr").script in printed
    assert list(tmp_path.iterdir()) == [study_file]


def test_a_bare_name_takes_the_users_dask_configuration(tmp_path):
    with dask.config.set({"jobqueue.slurm.cores": 3, "jobqueue.slurm.memory": "1GB"}):
        assert "--nworkers 3" in JobTemplate("slurm", tmp_path).script
    with pytest.raises(ss.InputError, match="slurm: cores is required"):
        JobTemplate("slurm", tmp_path)


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_stores_path_stays_text_in_a_job_script(tmp_path, system):
    disk = {"disk": "1GB"} if system == "htcondor" else {}
    jobs = template(tmp_path, system, AWKWARD, python="printf '%s\\n'", **disk)
    script = jobs.script
    if system == "htcondor":
        [arguments] = re.findall(r"""^Arguments = "-c '(.*)'"$""", script, re.MULTILINE)
        assert not re.search(r"\$\w*\(", arguments)  # no macro
        script = arguments.replace("''", "'").replace('""', '"')
    jobs.logs.mkdir(parents=True)
    subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)
    words = jobs.log("JOB").read_text().splitlines()
    assert f"{tmp_path / AWKWARD}/_sirenscale/KEYS/key.pem" in words
    assert not (tmp_path / "x").exists()


def test_slurm_is_given_the_log_as_a_name_and_not_a_pattern(tmp_path):
    jobs = template(tmp_path, root="100%j.zarr")
    command = shlex.split(jobs.job("tls://127.0.0.1:1", tmp_path, "a").submit_command)
    assert command[1] == f"--output={tmp_path}/100%%j.zarr/_sirenscale/logs/a.log"


def test_a_path_with_a_line_break_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match="cannot stand in a job script"):
        template(tmp_path, root="a\n#SBATCH --exclusive")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wall-time": "1:00"}, "unknown key 'wall-time'. Did you mean 'walltime'"),
        ({"walltime": 3600}, "walltime should be in quotes"),
        ({"cores": "many"}, "cores should be a whole number"),
        ({"processes": 3}, "processes should be at most cores"),
        ({"memory": None}, "memory is required"),
        ({"memory": "plenty"}, "Could not interpret 'plenty'"),
        ({"queue": "a\nb"}, "queue should be one word"),
        ({"job_script_prologue": "module load"}, "job-script-prologue should be a list"),
        ({"env-extra": ["a"]}, "env-extra is now called job-script-prologue"),
        ({"scheduler-options": "host"}, "scheduler-options should be a table"),
        ({"system": "lsf"}, "'lsf' is not supported"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, settings, message):
    with pytest.raises(ss.InputError, match=rf"cluster\.yaml: .*{message}"):
        template(tmp_path, **settings)


def test_an_unknown_system_without_settings_is_not_taken_for_a_missing_file(tmp_path):
    (tmp_path / "cluster.yaml").write_text("jobqueue: {lsf: {}}")
    with pytest.raises(ss.InputError, match="'lsf' is not supported"):
        JobTemplate(tmp_path / "cluster.yaml", tmp_path)
    with pytest.raises(ss.InputError, match="there is no such file"):
        JobTemplate(tmp_path / "lost.yaml", tmp_path)


@pytest.mark.parametrize(
    "text", [b"", b"cores: 2", b"jobqueue: [a", b"jobqueue: {slurm: 1}", b"\xff"]
)
def test_a_file_of_another_form_is_refused(tmp_path, text):
    (tmp_path / "cluster.yaml").write_bytes(text)
    with pytest.raises(ss.InputError, match=r"cluster\.yaml: (should hold|cannot be read)"):
        JobTemplate(tmp_path / "cluster.yaml", tmp_path)


@pytest.mark.parametrize(
    ("system", "walltime", "seconds"),
    [
        ("slurm", "90", 5400),
        ("slurm", "10:30", 630),
        ("slurm", "1-12", 129_600),
        ("slurm", "2-00:01:05", 172_865),
        ("slurm", "UNLIMITED", None),
        ("pbs", "90", 90),
        ("pbs", "48:00:00", 172_800),
        ("pbs", "", None),
    ],
)
def test_walltimes_are_read_as_each_system_reads_them(system, walltime, seconds):
    assert SYSTEMS[system].seconds(walltime) == seconds


QSTAT = """
server:
                                                            Req'd  Req'd   Elap
Job ID          Username Queue    Jobname    SessID NDS TSK Memory Time  S Time
--------------- -------- -------- ---------- ------ --- --- ------ ----- - -----
7.server        me       workq    sirenscale  12345   1   8   15gb 01:00 R 00:03
8.server        me       workq    sirenscale    --    1   8   15gb 01:00 Q   -- 
"""  # noqa: W291


@pytest.mark.parametrize(
    ("system", "listing", "states"),
    [
        ("slurm", "7 R None\n8 PD Resources\n9_[1-3] PD None\n", {"7": "running", "8": "waiting"}),
        ("htcondor", "7.0 2 \n8.0 5 No such file\n", {"7.0": "running", "8.0": "held"}),
        ("pbs", QSTAT, {"7": "running", "8": "waiting"}),
    ],
)
def test_queue_listings_give_each_jobs_state(system, listing, states):
    assert {job: state for job, (state, _) in SYSTEMS[system].jobs(listing).items()} == states


@pytest.mark.parametrize("load", ["load()", "ThreadPoolExecutor().submit(load).result()"])
def test_dask_jobqueue_loads_in_any_thread_and_leaves_ctrl_c_alone(load):
    code = (
        "import signal; from concurrent.futures import ThreadPoolExecutor\n"
        "def load(): import sirenscale.execution.batch.job_script\n"
        "signal.signal(signal.SIGINT, print)\n"
        f"{load}\n"
        "assert signal.signal(signal.SIGINT, signal.SIG_DFL) is print"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
