"""The manual's commands and examples run, and it agrees with the code.

The `sh`, `python` and `toml` blocks of a page run from top to bottom. A command that needs more
than an empty folder stands in a `console` block or in the text, and `NEEDS` says what runs it.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer
from astropy.table import Table
from execution import campaigns

import sirenscale as ss
from sirenscale.cli.commands import app
from sirenscale.execution.clusters.clients import private_client
from sirenscale.execution.clusters.dask_internals import Keys
from sirenscale.execution.clusters.worker_settings import HTTP_ADDRESS, PRELOAD, WORKER_ENVIRONMENT
from sirenscale.study.load import bundled_studies

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("deploy/*.md")]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PROGRAMS = r"(?:\w+=\S+ )*(?:python3?|pytest|pip|make|sbatch|bash|\.) "

#: A test takes all the commands that match its pattern, from `documented`.
NEEDS = {
    "a clone": r"make |\.ci/run|pip install |\. ",  # here
    "a scheduler": r"export MALLOC_|sirenscale run .* --scheduler ",  # here
    "the public maps": r"sirenscale measure \w+\.toml|python figures\.py",  # here
    "Slurm": r"sbatch |sirenscale .* --cluster ",  # execution/test_slurm.py
    "the drill": r"PYTHONPATH=tests python -m execution\.drill ",  # execution/test_drill.py
    "the benchmarks": r"(SIRENSCALE_TEST_DATA=FOLDER )?python benchmarks/",  # test_benchmarks.py
    "the figures": r"python -m studies\.figures ",  # test_figures.py
    "the sweep": r"python tests/consistent_studies\.py ",  # test_consistent_studies.py
}


def quoted(text):
    """What the text outside the blocks has in backticks, or on an indented line."""
    prose = BLOCK.sub("", text)
    spans = re.findall(r"`([^`]+)`", prose) + re.findall(r"(?m)^    +(\S.*)", prose)
    return [" ".join(span.split()) for span in spans]


def commands(text):
    """Those of a page's `console` blocks and of its text, without their comments."""
    console = "".join(code for language, code in BLOCK.findall(text) if language == "console")
    lines = console.splitlines() + [span for span in quoted(text) if re.match(PROGRAMS, span)]
    return [command for line in lines if (command := line.partition("#")[0].strip())]


def documented(need):
    """The manual's commands that need this, in their order."""
    every = dict.fromkeys(line for page in PAGES for line in commands(page.read_text("utf-8")))
    found = [command for command in every if re.match(NEEDS[need], command)]
    assert found, need
    return found


def environment(**variables):
    """With this Python first on the path, and warnings as errors."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return os.environ | {"PATH": path, "PYTHONWARNINGS": "error"} | variables


def shell(command, folder, **variables):
    """What a command prints. It must succeed, and give no warning."""
    result = subprocess.run(
        ["bash", "-euc", command],
        cwd=folder,
        env=environment(**variables),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    assert not re.search("Warning|Traceback", result.stderr), result.stderr[-3000:]
    return result.stdout


def shrink_bundled_studies(folder):
    """A file of a bundled study's name is taken before it, so the large ones run in a moment."""
    for name, path in bundled_studies().items():
        if name != "quickstart":
            text = re.sub(r"(?m)^realizations = \d+", "realizations = 8", path.read_text("utf-8"))
            text = re.sub(r"(?m)^area_deg2 = \d{4,}", "area_deg2 = 100", text)
            (folder / name).write_text(re.sub(r"(?m)^count = \d+", "count = 2", text), "utf-8")


def as_python(language, code):
    """The statements that run a block, or None. One that begins with a file name is saved."""
    if name := re.fullmatch(r"# ([\w-]+\.(?:toml|py|yaml|csv))", code.partition("\n")[0]):
        return f"__import__('pathlib').Path({name[1]!r}).write_text({code!r}, 'utf-8')"
    if language == "python":
        return code
    if language == "sh":
        return f"__import__('subprocess').run(['bash', '-euc', {code!r}], check=True)"
    if language == "toml" and "[[los]]" in code:
        return f"__import__('sirenscale').load_study(__import__('tomllib').loads({code!r}))"
    return None


def script(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return "\n".join(filter(None, (as_python(*block) for block in blocks)))


def never_run(text):
    """The blocks and commands of a page that no test takes."""
    blocks = [block for block in BLOCK.findall(text) if block[0] != "console"]
    return [
        *(code for language, code in blocks if as_python(language, code) is None),
        *re.findall(r"(?m)^.*(?:```|~~~).*", BLOCK.sub("", text)),
        *(line for line in commands(text) if not re.match("|".join(NEEDS.values()), line)),
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_block_and_command_has_a_test_that_runs_it(page):
    assert never_run(page.read_text("utf-8")) == []


@pytest.mark.parametrize(
    "text",
    [
        "```console\nmake test\nsirenscale run quickstart\n```",
        "```bash\nls\n```",
        "```\nls\n```",
        "```toml\nseed = 1\n```",
        "- A list\n  ```sh\n  ls\n  ```",
        "Run `python tools/new.py` first.",
        "Run this:\n\n    python tools/new.py",
    ],
)
def test_a_block_or_command_that_nothing_runs_is_found(text):
    assert never_run(text)


@pytest.mark.parametrize("page", list(filter(script, PAGES)), ids=lambda page: page.stem)
def test_a_page_runs_from_top_to_bottom(page, tmp_path):
    shrink_bundled_studies(tmp_path)
    (tmp_path / "page.py").write_text(script(page), "utf-8")
    shell("python page.py", tmp_path)


@pytest.mark.parametrize("command", documented("a clone"))
def test_a_command_for_a_clone_is_a_line_of_ci(command):
    files = [".github/workflows/checks.yml", ".ci/run", ".ci/wheel"]
    scripts = "".join((ROOT / file).read_text("utf-8") for file in files)
    assert re.search(rf"(?m)^( +- run: |\w+=\S+ )?{re.escape(command)}$", scripts)


def test_the_commands_for_a_cluster_of_ones_own_fill_a_store(tmp_path):
    """The scheduler is on loopback, and the keys come from Dask's configuration."""
    export, *runs = sorted(documented("a scheduler"))
    exported = dict(word.split("=") for word in export.split()[1:])
    assert exported.items() <= WORKER_ENVIRONMENT.items()

    campaigns.saved(campaigns.study(), tmp_path)
    keys, pem = Keys.temporary(), tmp_path / "keys.pem"
    pem.write_text(keys.tls_client_key + keys.tls_client_cert)
    names = ["CA_FILE", "CLIENT__CERT", "WORKER__CERT"]
    variables = {f"DASK_DISTRIBUTED__COMM__TLS__{name}": str(pem) for name in names}
    with private_client(keys, {"host": "127.0.0.1"}, 1.0, False) as (_, scheduler):
        start = (
            f"{export}; exec dask worker {scheduler.address} --host 127.0.0.1 --nthreads 1 "
            f"--no-nanny --no-dashboard --dashboard-address {HTTP_ADDRESS} "
            f"--preload {PRELOAD}"
        )
        own = environment(**variables, PYTHONWARNINGS="")
        with subprocess.Popen(["bash", "-euc", start], cwd=tmp_path, env=own) as worker:
            try:
                campaigns.until(lambda: scheduler.workers or worker.poll() is not None)
                assert scheduler.workers
                for run in runs:
                    local = re.sub(r"--scheduler \S+", f"--scheduler {scheduler.address}", run)
                    shell(local, tmp_path, **variables)
            finally:
                worker.kill()
    assert ss.status(tmp_path / "study.zarr")["done"] == 96


def test_the_real_cone_runs_in_place_of_the_stand_in(shared, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "perna2025.md").read_text("utf-8")
    [tables] = [code for language, code in BLOCK.findall(page) if language == "toml"]
    study = tomllib.loads(bundled_studies()["perna2025-full"].read_text("utf-8"))
    monkeypatch.chdir(shared / "data")
    study |= tomllib.loads(tables) | {"realizations": 2}
    assert ss.run(study, tmp_path / "cone.zarr", workers=1)["rank"].notnull().all()
    assert ss.galaxies(study).sizes["galaxy"] == 119_520


def test_the_public_maps_give_the_figures_of_their_page(shared, tmp_path):
    page = ROOT / "docs" / "real-events.md"
    for file in ("2mpp.csv", "skymaps/GW170817_skymap.fits.gz"):
        (tmp_path / Path(file).name).symlink_to(shared / "data" / file)
    (tmp_path / "page.py").write_text(script(page), "utf-8")
    shell("; ".join(["python page.py", *documented("the public maps")]), tmp_path)
    for store in ("bright.zarr", "dark.zarr"):
        measured = ss.open_results(tmp_path / store)
        for row in np.column_stack([measured[key] for key in ("mode", "low", "high")]):
            assert "{:.0f} ({:.0f} to {:.0f})".format(*row) in page.read_text("utf-8")


@pytest.mark.parametrize("example", [0, 1])
def test_an_example_for_catalogues_runs_on_files_of_its_form(example, tmp_path, monkeypatch):
    page = (ROOT / "docs" / "catalogues.md").read_text("utf-8")
    studies = [code for language, code in BLOCK.findall(page) if language == "toml"]
    assert len(studies) == 2
    u = np.random.default_rng(0).random((4, 300_000))
    z, ra, dec = 0.01 + u[0], 90 * u[1], np.degrees(np.arcsin(u[2]))
    monkeypatch.chdir(tmp_path)
    Table({"z_spec": z, "M_I": -19 - 3 * u[3], "Type": 0 * z})[:1000].write("zcosmos.fits")
    Path("mice").mkdir()
    octant = pd.DataFrame({"ra": ra, "dec": dec, "z": z, "r_des_true": 18 + 4 * z + u[3]})
    octant.to_parquet("mice/octant.parquet")
    results = ss.run(tomllib.loads(studies[example]), "example.zarr", workers=1)
    assert results["rank"].notnull().all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_commands_and_flags_that_a_text_mentions_exist(page):
    known = typer.main.get_command(app).commands
    for span in quoted(page.read_text("utf-8")):
        if found := re.match(r"sirenscale (\w+)", span):
            flags = {flag for option in known[found[1]].params for flag in option.opts}
            assert set(re.findall(r"(?<=[ \[])--?[a-z-]+", span)) <= flags | {"--help"}, span


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", file.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]


def keys(schema):
    tables = [schema, *schema["$defs"].values()]
    return {key: own for table in tables for key, own in table.get("properties", {}).items()}


def test_every_key_of_a_study_is_in_the_reference():
    reference = (ROOT / "docs" / "study-file.md").read_text("utf-8")
    assert not [
        key
        for key in keys(ss.Study.model_json_schema())
        if not re.search(rf"[`\[]{key}\b", reference)
    ]


def test_the_published_schema_is_current():
    """Renew it with: sirenscale schema > docs/study.schema.json"""

    def facts(schema):
        bounds = r'"(?:minimum|maximum|description|enum)": (?:"[^"]*"|\[[^]]*]|[-+.\de]+)'
        return {key: set(re.findall(bounds, json.dumps(own))) for key, own in keys(schema).items()}

    published = json.loads((ROOT / "docs" / "study.schema.json").read_text("utf-8"))
    assert facts(published) == facts(ss.Study.model_json_schema())
    assert '"maximum": 10000000' in facts(published)["realizations"]
