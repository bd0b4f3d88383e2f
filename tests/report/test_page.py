import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import HOSTILE, lazy, make_cube, pixels

import sirenscale as ss
from sirenscale.diagnostics.assessment import Assessment
from sirenscale.report.approximations import approximations
from sirenscale.report.findings import findings
from sirenscale.report.page import render, write_report

# Appended to the page: uses it as a reader would, and leaves what it saw in the title.
PROBE = """<script>
addEventListener("load", () => {
  for (const part of document.querySelectorAll("details")) part.open = true;
  const table = document.querySelector("table");
  const heading = [...table.tHead.rows[0].cells].find((cell) => cell.textContent === "bias");
  const sort = () => {
    heading.querySelector("button").click();
    return [...table.tBodies[0].rows].map((row) => +row.cells[heading.cellIndex].textContent);
  };
  document.title = JSON.stringify({
    up: sort(),
    down: sort(),
    width: innerWidth,
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    images: [...document.images].map((image) => [image.src.slice(0, 10), image.naturalWidth > 0]),
    cells: [...table.querySelectorAll("td")].map((cell) => cell.textContent),
    findings: document.querySelector("#findings").innerText,
  });
});
</script>"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    models = dict(zip(HOSTILE, [(0, 1), (-3, 1), (1, 1), (0, 2)], strict=True))
    cube = make_cube(los=pixels(3, "</script><b>"), n_gw=(100, 500), models=models)
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(lazy(cube), path)
    return path.read_text(encoding="utf-8")


def sentences(cube):
    found = findings(Assessment.of(cube), Assessment.of(cube.drop_vars("group")))
    return [" ".join([finding.headline, *finding.details]) for finding in found]


@pytest.mark.parametrize("width", [1400, 500])
def test_the_page_works_in_a_browser(page, width, tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("chromium is not on PATH")
    path = tmp_path / "probed.html"
    path.write_text(page.replace("</body>", f"{PROBE}</body>"), encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    window = [f"--window-size={width},900", f"--user-data-dir={tmp_path / 'profile'}"]
    command = [chromium, *flags.split(), *window, path.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    seen = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))

    assert (seen["width"], seen["overflow"]) == (width, 0)
    assert seen["images"] == [["data:image", True]] * 5
    assert len(seen["up"]) == 8
    assert seen["up"] == sorted(seen["up"]) == seen["down"][::-1]
    assert all(label in seen["cells"] and label in seen["findings"] for label in HOSTILE)


def test_the_page_is_self_contained_and_escapes_labels(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert page.count("</script>") == 1


def test_the_page_goes_from_findings_to_plots_tables_and_origin(page):
    marks = ["is biased low", "<img alt", "<table", "<dt>H0.min</dt>", np.__version__]
    body = re.sub('src="data:.*?"', "", page)
    assert [body.index(mark) for mark in marks] == sorted(body.index(mark) for mark in marks)


def test_findings_come_worst_first_and_say_from_how_many_events_on():
    models = {"right": (0, 1), "mild": (0.1, 1), "awful": (-3, 1)}
    cube = make_cube(los=pixels(2), n_gw=(5000, 10, 2000), models=models, posteriors=False)
    awful, mild, right = sentences(cube)
    assert awful.startswith("With f_rate = awful, the estimate of H0 is biased low in 3 of 3")
    assert "already with 10 events" in awful
    assert "biased high in 2 of 3" in mild
    assert "from 2,000 events on" in mild
    assert "is calibrated in 3 of 3" in right
    assert "none of the 2 lines of sight is flagged" in right


def test_biases_that_cancel_in_the_pool_are_reported():
    lines = [
        make_cube(seed=seed, los=[f"sky/{seed}"], models={"m": (shift, 0.9)}, posteriors=False)
        for seed, shift in enumerate([-0.45, 0.45])
    ]
    (text,) = sentences(xr.concat(lines, "los"))
    assert "passes when pooled, but fails on single lines of sight" in text
    assert "2 of the 2 lines of sight are flagged" in text
    assert "1 biased low, 1 biased high" in text


def test_a_fixed_true_h0_gets_biases_and_no_verdict():
    page = render(make_cube(true=70, realizations=30))
    text = page[page.index('<section id="findings">') :]
    assert "the prior explains about" in text
    assert not re.search("biased low|overconfident|PP plots", text)


@pytest.mark.parametrize("done", [0, 10])
def test_an_unfinished_store_is_reported_as_such(done):
    cube = make_cube(los=pixels(2), realizations=20)
    page = render(cube.where(cube["realization"] < done))
    assert f"Unfinished and left out: {200 - 10 * done} posteriors" in page
    assert not re.search(r"\bnan\b", re.sub('src="data:.*?"', "", page))


def test_263_lines_of_sight_make_a_page_under_10_mb():
    cube = make_cube(
        los=[*pixels(130, "a"), *pixels(132, "b"), "b/all"],
        threshold=(500.0, 1550.0, 4250.0),
        n_gw=(100, 200, 500),
        realizations=20,
        posteriors=False,
    )
    page = render(cube)
    assert len(page.encode()) < 10e6
    assert "The worst 1,000 of 11,835 rows" in page


def test_at_a_fixed_h0_a_wrong_model_is_flagged_and_the_priors_pull_is_not(tmp_path):
    study = {
        "seed": 1,
        "realizations": 200,
        "catalog": {"kind": "clustered", "subsample": 3000},
        "los": [{"name": "sky", "area_deg2": 1, "count": 2}],
        "events": {"threshold": 4250, "n_gw": [20, 2000], "sigma_dl": 0.2},
        "H0": {"min": 40, "max": 120, "true": 105},
        "truth": {"f_rate": "fiducial"},
        "analysis": {"f_rate": ["fiducial", "no_redshift"]},
    }
    results = ss.run(study, tmp_path / "fixed.zarr")
    assert ss.bias(results).sel(f_rate="fiducial", n_gw=20)["bias"].max().compute() < -5
    wrong, right = sentences(results)
    assert "no_redshift, the estimate of H0 is off by more than the prior explains" in wrong
    assert "fiducial, the estimate of H0 shows no bias that can be told from the prior" in right


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ss.InputError, match="nowhere"):
        write_report(make_cube(realizations=5), tmp_path / "nowhere" / "report.html")


def test_a_single_configuration_is_not_counted_and_its_verdict_is_said_once():
    cube = make_cube(models={"m": (-1, 1)}, posteriors=False)
    (finding,) = findings(Assessment.of(cube), None)
    assert finding.headline == "The estimate of H0 is biased low."
    assert finding.details[0].startswith("The bias is -")


def test_the_page_gives_the_largest_divergence_and_the_smallest_effective_sample_size():
    cube = make_cube(los=["a", "<i>", "c"], realizations=4, posteriors=False)
    cube["subsample_kl_z"] = ("los", [0.001, 0.0123, np.nan])
    cube["subsample_kl_abs_mag"] = ("los", [np.nan] * 3)  # a catalogue without magnitudes
    cube["ess"] = 0 * cube["rank"] + [np.inf, np.nan, 450, 1550]
    page = render(cube)
    assert "at most 0.012 in redshift (on “&lt;i&gt;”)." in page
    assert "in 30 posteriors" in page
    assert "at least 450, with a median of 1,000" in page


def test_an_exact_study_has_no_approximations_to_report():
    cube = make_cube(realizations=4, posteriors=False)
    assert approximations(cube.assign(subsample_kl_z=("los", [0.0]))) == []
    (text,) = approximations(cube.assign(ess=cube["rank"] + np.inf))
    assert "no Monte Carlo noise" in text
