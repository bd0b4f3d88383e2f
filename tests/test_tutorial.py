"""The tutorial notebook, executed by a real kernel."""

import re
import tempfile
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

NOTEBOOK = Path(__file__).parents[1] / "docs" / "tutorial.ipynb"


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def executed(tmp_path_factory):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    folder = tmp_path_factory.mktemp("tutorial")
    # A socket's path must be short, which those of pytest's folders need not be.
    with tempfile.TemporaryDirectory() as sockets, pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(folder / "ipython"))
        config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/kernel"})
        resources = {"metadata": {"path": folder}}
        NotebookClient(notebook, config=config, resources=resources, timeout=300).execute()
    return code_cells(notebook)


def calling(cells, name):
    return [cell for cell in cells if name in cell.source]


def shown(cell, kind):
    return [output.data[kind] for output in cell.outputs if kind in output.get("data", ())]


def printed(cell):
    return "".join(output.text for output in cell.outputs if output.output_type == "stream")


def test_it_is_committed_without_outputs():
    cells = code_cells(nbformat.read(NOTEBOOK, as_version=4))
    assert cells
    assert not any(cell.outputs or cell.execution_count for cell in cells)


def test_a_run_shows_its_progress_and_an_extension_starts_from_the_old_cells(executed):
    first, extension = (
        re.findall(r"([\d,]+) of ([\d,]+) posteriors", printed(cell))
        for cell in calling(executed, "ss.run(study")
    )
    assert (first[0], first[-1]) == (("0", "9,600"), ("9,600", "9,600"))
    assert (extension[0], extension[-1]) == (("9,600", "28,800"), ("28,800", "28,800"))


def test_each_plot_is_displayed_once(executed):
    assert [len(shown(cell, "image/png")) for cell in calling(executed, "ss.plot_")] == [1] * 6


def test_the_tables_are_displayed_with_a_verdict_for_each_model(executed):
    [single], [pooled] = (shown(cell, "text/html") for cell in calling(executed, "ss.summary("))
    for table in (single, pooled):
        rows = table.split("<tr>")
        assert ["calibrated" in row for row in rows if "fiducial" in row] == [True, True]
    assert "biased low" in pooled


def test_nothing_but_progress_is_printed(executed):
    lines = [line for cell in executed for line in printed(cell).splitlines() if line.strip()]
    assert lines
    assert [line for line in lines if not re.search(r"\d of [\d,]+ posteriors", line)] == []
