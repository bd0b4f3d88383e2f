"""Any combination of a study's keys gives the direct sum over its events, or is refused."""

from collections import Counter

import direct
import numpy as np
import pytest
from mocks import run
from scipy.integrate import cumulative_trapezoid
from scipy.special import logsumexp, ndtr

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.physics import assumptions
from sirenscale.physics.delay import delayed_rate
from sirenscale.universes.built_in import UNIVERSES

AREA = 0.004
COSMOLOGY = ("Om0", "w0", "Xi0")
MODELS = {
    "f_rate": {
        "steep": {"epsilon": 3, "gamma": 4},
        "delayed": {"delay": {"t_min_myr": 500}},
        "free": {"epsilon": {"min": 1, "max": 2}},
    },
    "redshift_error": {
        "wide": {"sigma": 0.03, "scaling": "1+z", "outlier_fraction": 0.1, "bias": 0.01},
        "offset": {"bias": 0.02},
    },
    "luminosity_function": {
        "other": {"phi_star": 0.02, "M_star": -20.0, "alpha": -1.4, "M_faint": -18}
    },
}
ERRORS = MODELS["redshift_error"] | {"none": {}, "gair": {"sigma": 0.013, "scaling": "gair"}}
SHARED_KEYS = {
    "f_rate": ["uniform", "fiducial", "no_luminosity", "no_redshift", *MODELS["f_rate"]],
    "Om0": [0.25, 0.4],
    "w0": [-1, -0.7],
    "Xi0": [1, 1.5],
    "z_max": ["none", 0.9],
    "redshift_error": ["none", "gair", *MODELS["redshift_error"]],
    "sky_selection": ["per_los", "pooled"],
}
TRUTH = SHARED_KEYS | {"double_count": [False, True], "mag_limit": ["none", 23.5]}
ANALYSIS = SHARED_KEYS | {
    "selection": ["exact", "step"],
    "gw_likelihood": ["exact", "unnormalized"],
    "redshift_likelihood": ["standard", "full"],
    "completeness": ["truth", "none", "mice", "other"],
    "redshift_prior": ["catalog", "volume", "flat"],
}


def test_every_key_is_drawn():
    """Those that need a detector are drawn in the tests of observing runs."""
    assert TRUTH.keys() == assumptions.TRUTH.keys() - {"masses", "hosts"}
    assert ANALYSIS.keys() == assumptions.ANALYSIS.keys() - {
        "masses",
        "hosts",
        "mag_limit",
        "pipeline",
    }


def power_laws(name):
    """ε, ψ and the logarithm of the prior weight, for each node of a host model."""
    if name == "free":
        x, weight = np.polynomial.legendre.leggauss(5)
        return [(1.5 + own / 2, np.ones_like, np.log(w)) for own, w in zip(x, weight, strict=True)]
    epsilon, psi = {
        "uniform": (0, np.ones_like),
        "fiducial": (2.25, direct.psi),
        "no_luminosity": (0, direct.psi),
        "no_redshift": (2.25, np.ones_like),
        "steep": (3, lambda z: direct.psi(z, 4)),
        "delayed": (0, lambda z: delayed_rate(z, 500, -1)),
    }[name]
    return [(epsilon, psi, 0)]


def faintest(z, mag_limit):
    """The faintest absolute magnitude that the limit keeps at each z."""
    k_correction = np.polyval(UNIVERSES["uniform"].k_correction[::-1], z)
    return mag_limit - 5 * np.log10(direct.distance(z) / 100) - 25 - k_correction


def weight_fainter_than(abs_mag, name, epsilon):
    """∫ L^ε dn per (Mpc/h)³, for a named luminosity function or else the true one."""
    mice = {"phi_star": 0.0149, "M_star": -20.44, "alpha": -1.05, "M_faint": -18.9}
    own = MODELS["luminosity_function"].get(name, mice)
    M = np.linspace(own["M_faint"], -27, 20_000)
    x = 10 ** (-0.4 * (M - own["M_star"]))
    per_mag = own["phi_star"] * 0.4 * np.log(10) * x ** (own["alpha"] + 1) * np.exp(-x)
    fainter = cumulative_trapezoid(per_mag * direct.luminosity(M) ** epsilon, -M, initial=0)
    return np.interp(-abs_mag, -M, fainter)


def missing(grid, name, epsilon, mag_limit):
    """The weight of the galaxies beyond the limit in each cell of the grid."""
    z, dz = grid
    volumes = AREA * (np.pi / 180) ** 2 * direct.volume(z) * dz * (z < 1.417)
    return volumes * weight_fainter_than(faintest(z, mag_limit), name, epsilon)


def priors(z, abs_mag, name, epsilon, mag_limit):
    """Each galaxy's prior. The catalogue's is that of the visible weight in its class."""
    if name != "catalog":
        return direct.volume(z) if name == "volume" else np.ones(len(z))
    if mag_limit == "none":
        return direct.volume(z) * (z < 1.417)
    number = np.minimum((-18.9 - abs_mag[:, None]) // 0.75, 5)
    faint, bright = -18.9 - 0.75 * number, np.where(number < 5, -19.65 - 0.75 * number, -27)
    visible = np.clip(faintest(z, mag_limit), bright, faint)
    ends = [weight_fainter_than(end, "truth", epsilon) for end in (bright, visible)]
    return direct.volume(z) * (z < 1.417) * (ends[0] - ends[1])


def hosts(seen, analysis, epsilon, share, grid):
    """Redshifts and weights, before ψ and z_max."""
    error, mag_limit = ERRORS[analysis["redshift_error"]], analysis["mag_limit"]
    abs_mag = seen["abs_mag"].values
    z, w = seen["z_observed"].values, direct.luminosity(abs_mag) ** epsilon / share
    if "sigma" in error:
        prior = priors(grid[0], abs_mag, analysis["redshift_prior"], epsilon, mag_limit)
        z, w = grid[0], direct.smoothed(grid, z, w, **error, depth=1.417, prior=prior)
    else:
        z = z - error.get("bias", 0)
        z, w = z[z > 0], w[z > 0]
    if analysis["completeness"] != "none" and mag_limit != "none":
        added = missing(grid, analysis["completeness"], epsilon, mag_limit)
        z, w = np.append(z, grid[0]), np.append(w, added)
    return z, w


def average_over_redshifts(dl, H0, kernels, w, grid, rate, given, rng):
    """Gair et al. 2023, Eq. 31, from 4,000 draws of each galaxy's redshift."""
    drawn = np.array([rng.choice(len(grid), 4000, p=kernel / kernel.sum()) for kernel in kernels])
    catalogs = np.array([np.bincount(own, w, len(grid)) for own in drawn.T]) * rate
    total = np.empty(len(H0))
    for k, d in enumerate(direct.distance(grid, *(given[key] for key in COSMOLOGY)) / H0[:, None]):
        density = np.exp(np.maximum(-0.5 * ((dl[:, None] / d - 1) / given["sigma_dl"]) ** 2, -200))
        density /= d ** (given["gw_likelihood"] == "exact")
        detected = ndtr((given["threshold"] / d - 1) / given["sigma_dl"])
        total[k] = logsumexp(np.log(density @ catalogs.T / (catalogs @ detected)).sum(axis=0))
    return total


def direct_sum(study, labels, store, los, H0, rng):
    """For the cell of the cube whose truth has these `labels`."""
    truth = {key: values[0] for key, values in TRUTH.items()} | study["truth"]
    truth |= {name.removeprefix("true_"): label for name, label in labels.items()}
    analysis = {key: values[0] for key, values in ANALYSIS.items()} | truth | study["analysis"]
    sigma_dl, threshold = study["events"]["sigma_dl"], study["events"]["threshold"]
    events = ss.events(store, los, realization=1, **labels)
    seen = ss.galaxies(store, los, realization=1, **labels)
    z_max = 20 if analysis["z_max"] == "none" else analysis["z_max"]
    fine = np.geomspace(1e-5, 20, 100_000)
    edges = np.interp(
        threshold * H0, direct.distance(fine, *(analysis[key] for key in COSMOLOGY)), fine
    )
    grid = direct.redshift_grid(sigma_dl, 0.013, "constant", 3.5, [z_max, 1.417, *edges])
    given = {key: analysis[key] for key in (*COSMOLOGY, "selection", "gw_likelihood")}

    given |= {"sigma_dl": sigma_dl, "threshold": threshold}

    if analysis["redshift_likelihood"] == "full" and "sigma" in ERRORS[analysis["redshift_error"]]:
        [(epsilon, psi, _)], z = power_laws(analysis["f_rate"]), grid[0]
        kernels = np.array([
            hosts(seen.isel(galaxy=[j]), analysis, epsilon, 1, grid)[1]
            for j in range(seen.sizes["galaxy"])
        ])  # fmt: skip
        kernels = kernels[kernels.any(axis=1)]
        w = kernels.sum(axis=1)
        return average_over_redshifts(
            events["dl"].values, H0, kernels, w, z, psi(z) * (z < z_max), given, rng
        )

    curves = []
    for epsilon, psi, log_weight in power_laws(analysis["f_rate"]):
        parts, counts = [], []
        for member in ["a/000", "a/001"] if los == "a/all" else [los]:
            own = seen.where(seen["member"] == member, drop=True) if "member" in seen else seen
            dl = (
                events["dl"][events["member"] == member] if "member" in events else events["dl"]
            ).values
            whole = ss.galaxies(study | {"catalog": {"kind": "uniform"}}, member).sizes["galaxy"]
            share = ss.galaxies(store, member).sizes["galaxy"] / whole
            z, w = hosts(own, analysis, epsilon, share, grid)
            parts.append(direct.terms(dl, H0, z, w * psi(z) * (z < z_max), **given))
            counts.append(len(dl))
        numerators, denominators = np.swapaxes(parts, 0, 1)
        if analysis["sky_selection"] == "pooled":
            denominators = np.array([logsumexp(denominators, axis=0)] * len(counts))
        curves.append(numerators.sum(axis=0) - np.dot(counts, denominators) + log_weight)
    return logsumexp(curves, axis=0)


def random_study(rng):
    def pick(values):
        return values[rng.integers(len(values))]

    def some(keys):
        return {key: pick(values) for key, values in keys.items() if rng.random() < 0.5}

    isotropic, truth, analysis = pick([False, True, True]), some(TRUTH), some(ANALYSIS)
    if rng.random() < 0.6:  # Several truths share one task, and with it the caches.
        key = pick(list(TRUTH))
        truth[key] = [TRUTH[key][n] for n in rng.choice(len(TRUTH[key]), 2, replace=False)]
    if "mag_limit" not in truth and rng.random() < 0.8:
        analysis.pop("completeness", None)
    return MODELS | {
        "seed": int(rng.integers(2**32)),
        "realizations": 2,
        "catalog": {"kind": "uniform", "subsample": pick(["all", 100])},
        "los": [{"name": "a", "area_deg2": AREA, "count": 1 + isotropic, "isotropic": isotropic}],
        "events": {
            "threshold": pick([4250, 7000]),
            "n_gw": pick([1, 30]),
            "sigma_dl": pick([0.1, 0.3]),
        },
        "H0": {"min": 50, "max": 90, "points": 41},
        "truth": truth,
        "analysis": analysis,
    }


@pytest.mark.parametrize("seed", range(4))
def test_a_study_gives_the_direct_sum_or_is_refused_by_plan(seed, tmp_path):
    rng, counts, H0 = np.random.default_rng(seed), Counter(), np.linspace(50, 90, 41)
    for number in range(20):
        study, folder = random_study(rng), tmp_path / str(number)
        try:
            make_plan(study)
        except ss.InputError as refusal:
            assert any(key in str(refusal) for key in ANALYSIS | TRUTH)
            continue
        los = "a/all" if study["los"][0]["isotropic"] else "a/000"
        results = run(study, folder).sel(los=los, realization=1)
        lists = {f"true_{k}": own for k, own in study["truth"].items() if isinstance(own, list)}
        places = [{dim: place} for dim in lists for place in range(2)]
        for place in places or [{}]:
            labels = {dim: lists[dim][own] for dim, own in place.items()}
            cell = results.isel(place).squeeze()
            exact = direct_sum(study, labels, folder / "store.zarr", los, H0, rng)
            sampled = bool(np.isfinite(cell.get("ess", np.inf)))
            error = direct.cdf_error(cell["log_posterior"], exact, H0)
            assert error < (0.04 if sampled else 1e-3), (study, labels)
            counts["exact"] += not sampled
        counts["with several truths"] += bool(lists)
    # A fault that had every study refused must not pass for agreement.
    assert counts["exact"] >= 15
    assert counts["with several truths"] >= 5


def test_the_analyst_may_believe_in_another_distance_error_or_magnitude_limit(tmp_path):
    study = {
        "realizations": 1,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": AREA}],
        "events": {"threshold": 7000, "n_gw": 30},
        "H0": {"min": 50, "max": 90, "points": 41},
        "truth": {"mag_limit": 23.5},
        "analysis": {"sigma_dl": [0.2, 0.3], "mag_limit": [23.5, 22.5]},
    }
    results, seen = run(study, tmp_path).squeeze(), ss.galaxies(study, realization=0)
    dl, H0 = ss.events(study)["dl"].values, results["H0"].values
    grid = direct.redshift_grid(0.2, 0.013, "constant", 3.5, [1.417])
    settings = [(0.2, 23.5), (0.3, 23.5), (0.2, 22.5)]
    for sigma_dl, mag_limit in settings:
        z = np.append(seen["z"], grid[0])
        w = np.append(np.ones(seen.sizes["galaxy"]), missing(grid, "truth", 0, mag_limit))
        exact = direct.log_likelihood(dl, H0, z, w, sigma_dl=sigma_dl, threshold=7000)
        for other in settings:
            cell = results["log_posterior"].sel(assumed_sigma_dl=other[0], mag_limit=other[1])
            assert (direct.cdf_error(cell, exact, H0) < 1e-3) == (other == (sigma_dl, mag_limit))
