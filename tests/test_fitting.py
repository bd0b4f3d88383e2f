"""Studies with ranges: what they store, what they refuse, and that their ranks are uniform."""

import numpy as np
import pytest
from matplotlib.text import Text
from mocks import run, uniformity
from typer.testing import CliRunner

import sirenscale as ss
from sirenscale.cli.commands import app
from sirenscale.execution.plan import make_plan
from sirenscale.study import models
from sirenscale.study.ranges import PARAMETERS


def span(low, high):
    return {"min": low, "max": high}


PAPERS = {
    "realizations": 3,
    "catalog": {"kind": "clustered", "subsample": 3000},
    "los": [{"name": "a", "area_deg2": 1}],
    "events": {"n_gw": 100, "sigma_dl": 0.1, "threshold": 2500},
    "H0": {"points": 2},
}
RUN = PAPERS | {
    "catalog": {"kind": "uniform", "subsample": 3000},
    "events": {"n_gw": 40, "detector": "O5"},
    "masses": {"free": {"peak": span(25, 45)}, "low": {"peak": 27}},
}
#: A sound code fails any of the tests of ranks with a probability of 1e-3.
LEAST_P = 1e-4


def test_drawn_and_fitted_parameters_have_uniform_ranks_and_wrong_fixed_ones_spoil_H0(tmp_path):
    study = PAPERS | {
        "realizations": 150,
        "f_rate": {"free": {"gamma": span(-3, 6)}},
        "truth": {"f_rate": "free", "Xi0": span(0.5, 2.5)},
        "variant": {"wrong": {"Xi0": 0.6}},
    }
    results = run(study, tmp_path).squeeze()
    fitted, wrong = (results.sel(variant=name) for name in ("baseline", "wrong"))
    for name in ("rank", "rank_gamma", "rank_Xi0"):
        assert uniformity(fitted[name]) > LEAST_P
    assert fitted["std_gamma"].median() < 0.8 * 9 / 12**0.5  # It is more than the prior.
    assert np.std((fitted["mean_Xi0"] - fitted["Xi0_true"]) / fitted["std_Xi0"]) < 1.2
    assert uniformity(wrong["rank"]) < LEAST_P
    assert wrong["rank_Xi0"].isnull().all()
    assert wrong["Xi0_true"].equals(fitted["Xi0_true"].assign_coords(variant="wrong"))
    drawn = ss.events(tmp_path / "store.zarr", realization=7).attrs
    assert drawn["Xi0"] == pytest.approx(fitted["Xi0_true"][7].item())


def test_the_mass_peak_is_fitted_without_bias(tmp_path):
    study = RUN | {"realizations": 100, "truth": {"masses": "free"}}
    results = run(study | {"variant": {"low": {"masses": "low"}}}, tmp_path).squeeze()
    for name in ("rank", "rank_peak"):
        assert uniformity(results[name].sel(variant="baseline")) > LEAST_P
    assert uniformity(results["rank"].sel(variant="low")) < LEAST_P


def test_a_store_gains_a_fitted_parameter_and_keeps_its_cells(tmp_path):
    before = run(PAPERS, tmp_path)
    study = PAPERS | {"analysis": {"Om0": [0.25, span(0.1, 0.5)]}}
    after = run(study, tmp_path)
    assert list(after["Om0"].values) == ["0.25", "0.1 to 0.5"]
    fixed, free = (after.isel(Om0=place) for place in (0, 1))
    np.testing.assert_array_equal(fixed["rank"], before["rank"])
    assert fixed["rank_Om0"].isnull().all()
    assert (free["Om0_true"] == 0.25).all()
    assert ((free["rank_Om0"] > 0.1) & (free["rank_Om0"] < 0.7)).all()
    assert not make_plan(study, tmp_path / "store.zarr").left.any()
    assert not ss.verify(tmp_path / "store.zarr")
    for file in (tmp_path / "store.zarr" / "mean_Om0").glob("c.*"):
        file.unlink()
    np.testing.assert_allclose(run(study, tmp_path)["mean_Om0"], after["mean_Om0"], rtol=1e-4)


def test_a_luminosity_function_and_a_delay_can_be_fitted(tmp_path):
    study = PAPERS | {
        "catalog": {"kind": "uniform"},
        "truth": {"mag_limit": 19, "f_rate": "late"},
        "analysis": {"completeness": "free"},
        "f_rate": {"late": {"delay": {"slope": span(-2, 0)}}},
        "luminosity_function": {"free": {"alpha": span(-1.5, -0.5)}},
    }
    results = run(study, tmp_path)
    assert (results["faint_slope_true"] == np.float32(-1.05)).all()
    assert len(np.unique(results["slope_true"])) == 3
    assert results[["rank_faint_slope", "rank_slope"]].to_array().notnull().all()


def test_every_number_of_a_model_may_be_a_range_and_has_a_description():
    tables = (models.MassTable, models.SchechterTable, models.Delay)
    fields = [item for table in tables for item in table.model_fields.items()]
    assert all("RangeTable" in str(field.annotation) for _, field in fields)
    others = {"Om0", "w0", "Xi0", "epsilon", "gamma", "faint_slope"}
    assert set(PARAMETERS) == {key for key, _ in fields} | others


COSMOLOGY = {"Om0": span(0.1, 0.5), "w0": span(-2, -0.5), "Xi0": span(0.5, 2)}


@pytest.mark.parametrize(
    ("study", "message"),
    [
        (RUN | {"analysis": COSMOLOGY | {"masses": "free"}}, "at most 3 parameters"),
        (PAPERS | {"analysis": {"Om0": span(0.5, 0.1)}}, "min should be below max"),
        (PAPERS | {"truth": {"Xi0": span(0, 2)}}, "Xi0.min: should be greater"),
        (PAPERS | {"truth": {"w0": {"min": -2}}}, "needs the key 'max'"),
        (PAPERS | {"analysis": COSMOLOGY | {"selection": "step"}}, "move the steps"),
        (RUN | {"masses": {"free": {"peak": span(2, 40)}}}, "throughout the ranges"),
    ],
)
def test_a_range_that_cannot_work_is_refused(study, message):
    with pytest.raises(ss.InputError, match=message):
        make_plan(study)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Xi0 is drawn, gamma is fixed in the truth, and one variant does not fit Xi0."""
    study = PAPERS | {
        "realizations": 60,
        "events": PAPERS["events"] | {"n_gw": [30, 100], "n_bright": 10},
        "f_rate": {"free": {"gamma": span(-3, 6)}},
        "truth": {"f_rate": "no_luminosity", "Xi0": span(0.5, 2.5)},
        "variant": {
            "hosts": {"f_rate": "fiducial"},
            "rate": {"f_rate": "free", "Xi0": 1},
            "sharp": {"sigma_dl": 0.06},
        },
    }
    folder = tmp_path_factory.mktemp("fitted")
    run(study, folder)
    return folder / "store.zarr"


def test_the_diagnostics_judge_a_parameter(store):
    results = ss.open_results(store)
    table = ss.summary(results.sel(n_gw=100), parameter="Xi0").set_index("variant")
    assert list(table.index) == ["baseline", "hosts", "sharp"]
    assert table["verdict"]["baseline"] == "calibrated"
    assert table["width"]["sharp"] < table["width"]["baseline"]
    assert "unfinished" not in table
    cells = results.sel(n_gw=100).squeeze().load()
    error = (cells["mean_Xi0"] - cells["Xi0_true"]).mean("realization")
    assert table["bias"]["hosts"] == pytest.approx(error.sel(variant="hosts").item(), rel=1e-4)
    budget = ss.budget(results, parameter="Xi0").set_index("variant")
    expected = error.sel(variant="hosts") - error.sel(variant="baseline")
    assert budget["shift"]["hosts"] == pytest.approx(expected.item(), rel=1e-3)
    assert ss.bias(results, parameter="Xi0")["bias"].attrs["long_name"] == "bias of Xi0"

    fixed = ss.summary(results, parameter="gamma")
    assert set(fixed["verdict"]) == {"no verdict"}
    assert (fixed["edge_pull"] < 0).all()  # The true 1.82 lies above the middle of the range.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda own: ss.summary(own, parameter="xi0"), "Xi0"),
        (lambda own: ss.pp(own.sel(variant="rate"), parameter="Xi0"), "No selected cell"),
        (lambda own: ss.coverage(own, interval="hpd", parameter="Xi0"), "central"),
    ],
)
def test_a_parameter_that_cannot_be_judged_is_refused(store, call, message):
    with pytest.raises(ss.InputError, match=message):
        call(ss.open_results(store))


def test_plots_commands_and_the_report_name_the_parameter(store, tmp_path):
    results = ss.open_results(store).load()
    for plot in (ss.plot_pp, ss.plot_bias, ss.plot_precision, ss.plot_budget, ss.plot_shift):
        texts = [own.get_text() for own in plot(results, parameter="Xi0").findobj(Text)]
        assert any(r"\Xi_0" in text for text in texts), plot
    command = CliRunner().invoke
    assert " rate " not in command(app, ["budget", str(store), "--parameter", "Xi0"]).stdout
    assert " rate " in command(app, ["budget", str(store)]).stdout
    command(app, ["report", str(store), "--parameter", "Xi0", "-o", str(tmp_path / "page.html")])
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "estimate of Xi0" in page
    assert "estimate of H0" not in page


@pytest.mark.parametrize("variant", ["baseline", "rate"])
def test_the_joint_posterior_has_the_stored_moments(store, variant):
    joint = ss.joint_posterior(store, realization=3, variant=variant)
    cell = ss.open_results(store).sel(realization=3, variant=variant, n_gw=100).squeeze().load()
    assert joint.dims == ("H0", "Xi0" if variant == "baseline" else "gamma")
    for name, suffix in zip(joint.dims, ("", f"_{joint.dims[1]}"), strict=True):
        mean = (joint * joint[name]).integrate(list(joint.dims))
        assert abs(mean - cell[f"mean{suffix}"]) < 0.01 * cell[f"std{suffix}"]
        assert joint[f"{name}_true"].item() == pytest.approx(cell[f"{name}_true"].item())
    assert len(ss.plot_corner(joint).axes) == 3
