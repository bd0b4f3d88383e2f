from functools import partial

import direct
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mocks import around_peak, detections, volume_limited
from scipy.stats import kstest

import sirenscale as ss
from sirenscale.physics.cosmology import MICE_COSMOLOGY
from sirenscale.physics.redshift_errors import RedshiftError

ERRORS = [
    (0.003, "z"),
    (0.03, "z"),
    (0.002, "constant"),
    (0.013, "gair"),
    (0.01, "1+z"),
    (0.05, "1+z"),
]


@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**32),
    error=st.sampled_from(ERRORS),
    galaxies=st.sampled_from([1, 5, 100, 1000]),
    depth=st.sampled_from([0.02, 0.3, 1.4]),
    sigma_dl=st.sampled_from([0.05, 0.1, 0.2, 0.3]),
    n_gw=st.sampled_from([1, 30, 200]),
    cut=st.booleans(),
    outlier_fraction=st.sampled_from([0, 0, 0.1]),
    bias=st.sampled_from([0, 0, 0.01]),
    selection=st.sampled_from(["exact", "exact", "step"]),
)
def test_the_cdf_is_that_of_a_kernel_for_each_galaxy(
    seed, error, galaxies, depth, sigma_dl, n_gw, cut, outlier_fraction, bias, selection
):
    rng, (sigma, scaling) = np.random.default_rng(seed), error
    z, w = volume_limited(rng, galaxies, depth), 10 ** (3 * rng.random(galaxies))
    model = {"sigma": sigma, "scaling": scaling, "outlier_fraction": outlier_fraction, "bias": bias}
    if scaling == "gair":
        model |= {"outlier_fraction": 0, "bias": 0}
    observed = RedshiftError(**model).observer(z, depth, MICE_COSMOLOGY)(rng)
    z_max = 1.01 * np.median(z) if cut else 20
    # The step needs a host within the threshold at every H0.
    reach = max(np.median(z), observed.min() - model["bias"])
    threshold = direct.distance(reach) / (38 if selection == "step" else 70)
    dl = detections(rng, z, w * (z < z_max), n_gw, sigma_dl, threshold)
    given = {"sigma_dl": sigma_dl, "threshold": threshold, "selection": selection}

    named = "gair" if scaling == "gair" else model
    ours = partial(
        ss.log_likelihood,
        dl,
        z=observed,
        weights=w,
        redshift_error=named,
        redshift_prior="volume",
        z_max=z_max,
        depth=depth,
        **given,
    )
    H0 = around_peak(ours, 31)
    fine = np.geomspace(1e-5, 20, 100_000)
    edges = np.interp(threshold * H0, direct.distance(fine), fine)
    top = 20 if sigma == 0.05 else 3
    grid = direct.redshift_grid(sigma_dl, sigma, scaling, top, [z_max, depth, 0.04886, *edges])
    density = direct.smoothed(grid, observed, w, **model, depth=depth) * (grid[0] < z_max)
    assert (
        direct.cdf_error(ours(H0), direct.log_likelihood(dl, H0, grid[0], density, **given), H0)
        < 1e-3
    )


def test_the_density_along_a_line_of_sight_is_normalised_and_sums_the_kernels():
    observed = np.array([-0.01, 0.02, 0.3, 0.31, 1.0])
    z, dz = direct.redshift_grid(0.2, 0.013, "gair", 2.0)
    density = ss.redshift_density(z, observed)
    assert density @ dz == pytest.approx(1, abs=1e-5)
    expected = direct.smoothed((z, dz), observed, np.full(5, 0.2), 0.013, "gair") / dz
    np.testing.assert_allclose(density, expected, atol=1e-4 * expected.max())


def test_observed_redshifts_have_the_stated_noise_offset_and_outliers():
    z, error = np.full(40_000, 0.2), RedshiftError(0.001, "1+z", outlier_fraction=0.25, bias=0.01)
    observed = error.observer(z, 1.0, MICE_COSMOLOGY)(np.random.default_rng(0)) - 0.01
    core = np.abs(observed - 0.2) < 0.006
    assert core.mean() == pytest.approx(0.75, abs=0.01)
    assert kstest((observed[core] - 0.2) / 0.0012, "norm").pvalue > 1e-3
    assert kstest((observed[core] - 0.2) / 0.001, "norm").pvalue < 1e-9
    share = (
        direct.distance(observed[~core]) / (1 + observed[~core]) / direct.distance(1.0) * 2
    ) ** 3
    assert kstest(share, "uniform").pvalue > 1e-3
