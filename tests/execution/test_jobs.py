"""Cluster files and job scripts, as text."""

import re
import subprocess
import sys
from contextlib import closing

import dask.config
import pytest
import yaml
from execution import campaigns

import sirenscale as ss
from sirenscale.execution.batch.batch_jobs import BatchJobs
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
    with (
        dask.config.set({"jobqueue.slurm.cores": 3, "jobqueue.slurm.memory": "1GB"}),
        closing(BatchJobs("slurm", tmp_path)) as jobs,
    ):
        assert "--nworkers 3" in jobs.script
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


@pytest.mark.parametrize("load", ["load()", "ThreadPoolExecutor().submit(load).result()"])
def test_jobs_are_described_in_any_thread_and_ctrl_c_is_left_alone(load, tmp_path):
    code = (
        "import pathlib, signal; from concurrent.futures import ThreadPoolExecutor\n"
        "from sirenscale.execution.batch.batch_jobs import BatchJobs\n"
        f"def load(): BatchJobs({str(DEPLOY / 'slurm.yaml')!r}, pathlib.Path.cwd()).close()\n"
        "signal.signal(signal.SIGINT, print)\n"
        f"{load}\n"
        "assert signal.signal(signal.SIGINT, signal.SIG_DFL) is print"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0
