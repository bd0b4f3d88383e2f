import html
import json
import re
import tomllib

import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import HOSTILE, lazy, make_cube, pixels

import sirenscale as ss
from sirenscale.diagnostics.assessment import Assessment
from sirenscale.report.approximations import approximations
from sirenscale.report.findings import FindingsWriter
from sirenscale.report.page import pooled_lines_of_sight, render, write_report
from sirenscale.report.systematics import Systematics


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    models = dict(zip(HOSTILE, [(0, 1), (-3, 1), (1, 1), (0, 2)], strict=True))
    cube = make_cube(los=pixels(3, "</script><b>"), n_gw=(100, 500), models=models)
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_report(lazy(with_truth(cube, HOSTILE[0])), path)
    return path.read_text(encoding="utf-8")


def findings(cube):
    assessment = Assessment.of(cube)
    singles, systematics = pooled_lines_of_sight(cube, assessment), Systematics.of(cube, assessment)
    return FindingsWriter(cube, assessment, singles, systematics).findings()


def sentences(cube):
    return [" ".join([finding.headline, *finding.details]) for finding in findings(cube)]


def with_truth(cube, f_rate="right"):
    study = json.loads(cube.attrs["study"]) | {"truth": {"f_rate": f_rate}}
    return cube.assign_attrs(study=json.dumps(study))


def test_the_page_is_self_contained_and_escapes_labels(page):
    assert all(link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', page))
    assert "<img src=x>" not in page
    assert "&lt;img src=x&gt;" in page
    assert page.count("</script>") == 1


def test_the_page_goes_from_a_picture_and_a_summary_to_findings_plots_tables_and_origin(page):
    marks = [
        "<img alt",
        "The truth",
        "The precision.",
        "The systematics.",
        "is biased low",
        "PP plots",
    ]
    marks += ["<table", "[H0]", np.__version__]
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
    assert "The worst 1,000 of 11,790 rows" in page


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
    (finding,) = findings(cube)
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


def test_the_opening_gives_the_precision_and_ranks_the_systematics():
    models = {"right": (0, 1), "mild": (0.1, 1), "awful": (-3, 1)}
    page = render(
        with_truth(make_cube(n_gw=(100, 10_000), models=models, true=80, posteriors=False))
    )
    assert "with f_rate = right. The true H0 is 80" in page
    assert re.search(r"With 10,000 events, .* width, of 0\.20 km/s/Mpc", page)
    awful, mild = re.findall("<li><b>(.*)</li>", page)
    assert re.match(r"f_rate = awful</b>: -6\.00 .* already with 100 events", awful)
    assert re.match(r"f_rate = mild</b>: \+0\.20 .* half a width at about 2,500 events", mild)


def test_analyses_that_pass_share_one_finding():
    models = {f"fine{index}": (0, 1) for index in range(14)} | {"awful": (-3, 1)}
    _, fine = sentences(make_cube(models=models, posteriors=False))
    assert fine.startswith("With 14 sets of assumptions, the estimate of H0 is calibrated in 14 of")
    assert "f_rate = fine13" in fine


def test_a_shift_that_changes_sign_is_told_also_where_the_ranks_pass():
    cube = with_truth(make_cube(models={"right": (0, 1), "tilted": (0, 1)}, posteriors=False))
    assert "changes sign" not in sentences(cube)[0]
    cube["mean"].loc[{"f_rate": "tilted"}] += 0.1 * (80 - cube["H0_true"])
    told = r"tilted: .* changes sign .* \+3\.\d km/s/Mpc near H0 = 45, and -3\.\d near 115"
    assert re.search(told, sentences(cube)[0])


def test_the_worst_case_is_the_largest_bias_and_comes_with_the_earliest_onset():
    """The narrow posteriors of "sharp" have the worse ranks, and "wide" has the larger bias."""
    options = {"n_gw": (100, 10_000), "posteriors": False}
    sharp = make_cube(los=["sharp"], sigma=0.1, models={"m": (-2, 1)}, **options)
    wide = make_cube(los=["wide"], sigma=8, models={"m": (-0.1, 1)}, seed=2, **options)
    (text,) = sentences(xr.concat([sharp, wide], "los"))
    assert "On “wide” with 10,000 events: biased low. The bias is -0." in text
    assert "On “sharp” a fault shows already with 100 events" in text


def test_a_line_of_sight_that_is_a_group_of_its_own_has_one_verdict():
    page = render(make_cube(los=[*pixels(2), "sky/all"], models={"m": (0, 1)}, posteriors=False))
    assert page.count(">sky/all</td>") == 1


def test_a_verdict_against_the_sign_of_the_bias_comes_with_the_reason():
    cube = make_cube(models={"m": (1, 1)}, posteriors=False)
    assert "†" not in render(cube)
    cube["mean"][..., :20] -= 40
    assert "biased high †" in render(cube)
    assert "fewer are off to the other side by more" in sentences(cube)[0]


def test_uninformative_posteriors_are_not_called_sound():
    (finding,) = findings(make_cube(models={"m": (0, 1)}, sigma=200, posteriors=False))
    assert (finding.tone, finding.headline) == ("neutral", "The estimate of H0 is uninformative.")


def test_the_study_on_the_page_runs_and_gives_the_same_cube(tmp_path):
    study = {
        "realizations": 3,
        "los": [{"name": 'a <"b">', "z": np.linspace(0.05, 0.5, 100).tolist()}],
        "truth": {"z_max": [0.4, "none"], "redshift_error": "my errors"},
        "redshift_error": {"my errors": {"sigma": 0.002}},
    }
    results = ss.run(study, tmp_path / "first.zarr", progress=False)
    text = html.unescape(re.search('<pre id="study">(.*)</pre>', render(results), re.DOTALL)[1])
    assert tomllib.loads(text)["los"][0]["z"] == study["los"][0]["z"]
    (tmp_path / "copied.toml").write_text(text, "utf-8")
    again = ss.run(tmp_path / "copied.toml", tmp_path / "again.zarr", progress=False)
    xr.testing.assert_equal(again, results)
