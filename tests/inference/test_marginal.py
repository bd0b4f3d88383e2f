import direct
import numpy as np
import pytest
from mocks import detections, volume_limited
from scipy.special import logsumexp

import sirenscale as ss
from sirenscale.inference import marginal
from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.inference import Inference
from sirenscale.inference.likelihood import Curves, H0Points, Likelihood

H0 = np.linspace(40, 120, 81)


def catalogue(size, n_gw, threshold):
    rng = np.random.default_rng(0)
    z, abs_mag = volume_limited(rng, size, 1.0), rng.normal(-20, 0.8, size)
    w = direct.psi(z) * direct.luminosity(abs_mag) ** 2.25
    return detections(rng, z, w, n_gw, 0.1, threshold), z, abs_mag


def nodes(span, count):
    if not isinstance(span, dict):
        return [(span, 0)]
    x, weight = np.polynomial.legendre.leggauss(count)
    return list(
        zip(span["min"] + (span["max"] - span["min"]) * (x + 1) / 2, np.log(weight), strict=True)
    )


@pytest.mark.parametrize(
    ("epsilon", "gamma", "n_gw", "count"),
    [
        ({"min": 0, "max": 3}, 1.82, 200, 80),
        ({"min": 0, "max": 1}, 1.82, 200, 80),  # the likelihood rises to the range's edge
        (2.25, {"min": -4, "max": 8}, 100, 30),
        ({"min": 1, "max": 3}, {"min": 0, "max": 4}, 20, 14),
    ],
)
def test_a_range_is_integrated_out(epsilon, gamma, n_gw, count):
    dl, z, abs_mag = catalogue(60, n_gw, 4000)
    each = [
        direct.log_likelihood(
            dl, H0, z, direct.psi(z, g) * direct.luminosity(abs_mag) ** e, 0.1, 4000
        )
        + one
        + other
        for e, one in nodes(epsilon, count)
        for g, other in nodes(gamma, count)
    ]
    model = {"epsilon": epsilon, "gamma": gamma}
    ours = ss.log_likelihood(dl, H0, z, None, 0.1, 4000, f_rate=model, abs_mag=abs_mag)
    assert direct.cdf_error(ours, logsumexp(each, axis=0), H0) < 1e-3
    assert direct.cdf_error(ours, each[0], H0) > 1e-2


def test_an_integral_that_needs_too_many_nodes_fails(monkeypatch):
    monkeypatch.setattr(marginal, "MAX_MODELS", 8)
    dl, z, abs_mag = catalogue(60, 500, 4000)
    with pytest.raises(ss.RunError, match="Narrow"):
        ss.log_likelihood(
            dl, H0, z, None, 0.1, 4000, f_rate={"epsilon": {"min": -9, "max": 9}}, abs_mag=abs_mag
        )


class Shifted(Likelihood):
    """A Gaussian likelihood of H0 around 70 plus the sum of its parameters."""

    def __init__(self, quantiles):
        self.centre = 70 + 3 * np.sum(quantiles - 0.5)

    def narrowest_width(self, events):
        return 0.05

    def curves(self, events, points):
        values = -0.5 * ((points.values - self.centre) / 4) ** 2
        return Curves(values.reshape(1, 1, 1, -1), np.zeros((1, 1, 1, 1)))


def test_any_likelihood_can_be_marginalised_over_three_ranges():
    inference = Inference(marginal.Marginalised(Shifted, 3))
    events, stored = DistanceEvents.single(np.ones(1), 1), H0Points(np.array([40.0, 120.0]))
    found = inference.posteriors(events, stored, np.array([70.0]))
    assert found["std"].item() == pytest.approx(np.sqrt(4**2 + 3 * 3**2 / 12), rel=1e-4)
    assert found["rank"].item() == pytest.approx(0.5, abs=1e-4)
