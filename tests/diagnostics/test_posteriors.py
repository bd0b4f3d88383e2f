import numpy as np
import pytest
from diagnostics.cubes import make_cube

import sirenscale as ss
from sirenscale.inference.posterior.stored import summarise_stored
from sirenscale.numerics.highest_density import mass_above


@pytest.mark.parametrize("prior", [(50, 100), (50.2, 99.9), (40, 120), (70.1, 71)])
@pytest.mark.parametrize("sigma", [0.03, 0.3, 2, 30])
def test_reweighting_gives_the_cube_of_the_narrower_prior(prior, sigma):
    cube = ss.reweight(make_cube(sigma=sigma, realizations=500), *prior)
    with np.errstate(all="ignore"):  # the closed forms fail far outside the prior
        expected = make_cube(sigma=sigma, realizations=500, prior=prior, points=cube.sizes["H0"])
    expected = expected.where(~cube["outside"])
    assert abs(cube["rank"] - expected["rank"]).max() < 1e-3
    for name in ("mean", "std", "median"):
        assert abs((cube[name] - expected[name]) / expected["std"]).max() < 5e-3
    near = expected["log_posterior"] > -20
    assert abs(cube["log_posterior"] - expected["log_posterior"].where(near)).max() < 5e-3
    assert cube["log_posterior"].dtype == np.float32


def test_the_stored_nodes_alone_would_not_give_a_narrow_posteriors_rank():
    cube = make_cube(sigma=0.3)
    p = np.exp(cube["log_posterior"])
    crude = p.where(cube["H0"] < cube["H0_true"]).sum("H0") / p.sum("H0")
    assert abs(crude - cube["rank"]).max() > 0.1


def test_truths_outside_the_new_prior_are_counted_and_leave_the_rest_calibrated():
    cube = make_cube(models={"m": (0, 1)}, sigma=8, realizations=2000)
    narrow = ss.reweight(cube, min=60, max=90)
    inside = int(((cube["H0_true"] >= 60) & (cube["H0_true"] <= 90)).sum())
    row = ss.summary(narrow).iloc[0]
    assert (row["n"], row["outside"], row["verdict"]) == (inside, 2000 - inside, "calibrated")
    assert "unfinished" not in row
    assert ss.coverage(narrow, interval="hpd")["n"].item() == inside


def test_keeping_the_truths_outside_the_new_prior_would_look_overconfident():
    narrow = ss.reweight(make_cube(models={"m": (0, 1)}, sigma=8, realizations=2000), 65, 95)
    ranks = narrow["rank"].fillna(1.0 * (narrow["H0_true"] > 95))
    kept = make_cube(models={"m": (0, 1)}, realizations=2000).assign(rank=ranks)
    assert ss.calibration(kept)["verdict"].item() == "overconfident"


def test_reweighting_twice_is_reweighting_once():
    cube = make_cube(true=70, sigma=10)
    twice, once = ss.reweight(ss.reweight(cube, min=50), max=80), ss.reweight(cube, 50, 80)
    np.testing.assert_allclose(
        ss.bias(twice).to_dataarray(), ss.bias(once).to_dataarray(), atol=1e-3
    )
    assert (ss.bias(once)["edge_pull"] < 0).all()  # toward the new centre, 65


@pytest.mark.parametrize("scale", [0.3, 1, 4])
def test_two_peaks_have_the_rank_and_highest_density_level_of_a_fine_sum(scale):
    def log_p(x):
        """Two peaks, 16 steps apart."""
        return -((((x - 40) / 8) ** 2 - 1) ** 2) * 8 / scale**2 + 0.05 * x

    truth = np.concatenate([peak + scale * np.linspace(-2, 2, 21) for peak in (32, 48)])
    stored = np.tile(log_p(np.arange(81.0)).astype(np.float32), (len(truth), 1))
    x = np.linspace(0, 80, 400_001)
    p = np.exp(log_p(x)) / np.exp(log_p(x)).sum()
    level = [p[log_p(x) > log_p(at)].sum() for at in truth]
    np.testing.assert_allclose(mass_above(stored, truth), level, atol=0.03)
    assert np.median(abs(mass_above(stored, truth) - level)) < 3e-3
    rank = np.interp(truth, x, p.cumsum())
    np.testing.assert_allclose(summarise_stored(stored, truth)[:, 1], rank, atol=0.01)


def test_nodes_of_zero_density_spoil_nothing():
    x = np.arange(41.0)
    log_p = np.where(x < 20, -np.inf, -0.5 * ((x - 30) / 1.5) ** 2).astype(np.float32)
    cliff = np.where(x < 30, -np.inf, log_p)
    (_, rank, mean, std, _), edge = summarise_stored(np.stack([log_p, cliff]), np.array(30.0))
    np.testing.assert_allclose([rank, mean, std], [0.5, 30, 1.5], atol=2e-3)
    assert 30 < edge[2] < 32


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda cube: ss.reweight(cube, 20, 100), "within 40 to 120"),
        (lambda cube: ss.reweight(cube, 90, 60), "must increase"),
        (lambda cube: ss.reweight(cube.sel(H0=70)), "Keep all of H0"),
        (lambda cube: ss.reweight(cube.sel(H0=[40, 41, 60])), "even"),
        (lambda cube: ss.reweight(cube.drop_vars("log_posterior")), "log_posterior"),
        (lambda cube: ss.coverage(cube.sel(H0=slice(50, 90)), interval="hpd"), "use reweight"),
    ],
)
def test_a_range_that_the_cube_cannot_give_is_refused(call, message):
    with pytest.raises(ss.InputError, match=message):
        call(make_cube(realizations=5))
