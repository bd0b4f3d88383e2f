from functools import partial

import direct
import numpy as np
import pytest
from mocks import detections, volume_limited
from scipy.special import logsumexp
from scipy.stats import gamma as gamma_distribution

import sirenscale as ss
from sirenscale.inference import marginal
from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.inference import Inference
from sirenscale.inference.likelihood import Curves, H0Points, Likelihood
from sirenscale.inference.ranges.densities import summaries
from sirenscale.physics.ranges import Range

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


@pytest.mark.parametrize("key", ["Om0", "w0", "Xi0"])
def test_a_range_in_the_cosmology_is_integrated_out(key):
    dl, z, _ = catalogue(60, 100, 4000)
    span = {"Om0": (0.05, 0.9), "w0": (-2, -0.3), "Xi0": (0.5, 2)}[key]
    span = dict(zip(("min", "max"), span, strict=True))
    each = [
        direct.log_likelihood(dl, H0, z, None, 0.1, 4000, **{key: value}) + log_weight
        for value, log_weight in nodes(span, 40)
    ]
    ours = ss.log_likelihood(dl, H0, z, None, 0.1, 4000, **{key: span})
    assert direct.cdf_error(ours, logsumexp(each, axis=0), H0) < 1e-3
    assert direct.cdf_error(ours, each[20], H0) > 1e-2


def test_three_ranges_at_once_give_the_direct_sum():
    """So few galaxies give a thin ridge, which runs into two corners of the prior."""
    dl, z, _ = catalogue(30, 60, 4000)
    spans = {"gamma": (0, 4), "Om0": (0.1, 0.5), "Xi0": (0.7, 1.5)}
    gamma, Om0, Xi0 = ({"min": low, "max": high} for low, high in spans.values())
    plain = partial(ss.log_likelihood, dl, H0, z, None, 0.1, 4000)
    each = [
        plain(f_rate={"gamma": g}, Om0=o, Xi0=x) + a + b + c
        for g, a in nodes(gamma, 3)
        for o, b in nodes(Om0, 9)
        for x, c in nodes(Xi0, 36)
    ]
    ours = plain(f_rate={"gamma": gamma}, Om0=Om0, Xi0=Xi0)
    assert direct.cdf_error(ours, logsumexp(each, axis=0), H0) < 1e-3
    assert direct.cdf_error(ours, logsumexp(each[:36], axis=0), H0) > 1e-2


def fitted(log_likelihood, dimensions, true=0.5):
    """The posterior for ln L(H0, quantiles), each parameter's summaries, and the nodes it took."""
    used = []

    class Given(Likelihood):
        def __init__(self, quantiles):
            self.quantiles = quantiles

        def narrowest_width(self, events):
            return 0.01

        def curves(self, events, points):
            used.append(self.quantiles)
            values = log_likelihood(points.values, self.quantiles) + 0 * points.values
            return Curves(values.reshape(1, 1, 1, -1), np.zeros((1, 1, 1, 1)))

    inference = Inference(marginal.Marginalised(Given, dimensions))
    events, stored = DistanceEvents.single(np.ones(1), 1), H0Points(np.array([40.0, 120.0]))
    found = inference.posteriors(events, stored, np.array([70.0]))
    ranges = [Range(name, (), 0, 1) for name in "abc"[:dimensions]]
    found |= summaries(found["densities"], ranges, dict.fromkeys("abc", np.array([true])))
    return {name: values.flat[0] for name, values in found.items()}, len(used)


def test_any_likelihood_can_be_marginalised_over_three_ranges():
    found, _ = fitted(lambda H0, q: -0.5 * ((H0 - 70 - 3 * np.sum(q - 0.5)) / 4) ** 2, 3, 0.3)
    assert found["std"] == pytest.approx(np.sqrt(4**2 + 3 * 3**2 / 12), rel=1e-4)
    assert found["rank"] == pytest.approx(0.5, abs=1e-4)
    assert found["rank_c"] == pytest.approx(0.3, abs=1e-4)
    assert found["std_b"] == pytest.approx(12**-0.5, rel=1e-4)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_narrower_posterior_needs_about_as_many_nodes(dimensions):
    """Each (q + 0.2) / 0.83 has a gamma distribution, and H0 follows the first of them."""
    counts = []
    for n in (1000, 10_000):

        def log_likelihood(H0, q, n=n):
            x = (q + 0.2) / 0.83
            return n * np.sum(np.log(x) - x) - 0.5 * (H0 - 70 * x[0]) ** 2

        found, count = fitted(log_likelihood, dimensions, 0.635)
        x = gamma_distribution(n + 1, scale=1 / n)
        assert found["rank_a"] == pytest.approx(x.cdf(0.835 / 0.83), abs=1e-3)
        assert found["mean_a"] == pytest.approx(0.83 * x.mean() - 0.2, abs=2e-3 * x.std())
        assert found["std"] == pytest.approx(np.hypot(1, 70 * x.std()), rel=2e-3)
        counts.append(count)
    assert counts[1] <= 1.15 * counts[0]
    assert max(counts) <= (10, 60, 200)[dimensions - 1]


def test_a_likelihood_with_a_corner_is_integrated_in_parts():
    found, count = fitted(lambda H0, q: -30 * abs(q[0] - 0.41) - (H0 - 70) ** 2 / 50, 1, 0.43)
    assert found["rank_a"] == pytest.approx(1 - np.exp(-0.6) / 2, abs=1e-3)
    assert found["std"] == pytest.approx(5, rel=1e-3)
    assert count > 20


def test_a_likelihood_that_is_nowhere_smooth_fails():
    rng = np.random.default_rng(0)
    found, _ = fitted(lambda H0, q: rng.normal() - (H0 - 70) ** 2 / 50, 1)
    assert np.isnan(found["rank"])
    assert "Narrow them" in found["failure"]
