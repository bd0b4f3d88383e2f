"""Any combination of a study's keys gives the direct sum over its events, or is refused."""

import tempfile
from pathlib import Path

import direct
import numpy as np
from hypothesis import event, given, settings
from hypothesis import strategies as st
from mocks import run
from scipy.integrate import cumulative_trapezoid
from scipy.special import logsumexp, ndtr

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.physics.delay import delayed_rate
from sirenscale.study import schema
from sirenscale.universes.built_in import UNIVERSES

AREA = 0.004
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
    "z_max": ["none", 0.9],
    "redshift_error": ["none", "gair", *MODELS["redshift_error"]],
    "sky_selection": ["per_los", "pooled"],
}
TRUTH = SHARED_KEYS | {"double_count": [False, True], "mag_limit": ["none", 23.5]}
ANALYSIS = SHARED_KEYS | {
    "selection": ["exact", "step"],
    "gw_likelihood": ["exact", "unnormalized"],
    "redshift_likelihood": ["standard", "full"],
    "completeness": ["none", "mice", "other"],
}


def test_every_key_is_drawn():
    assert TRUTH.keys() == schema.Truth.model_fields.keys()
    assert ANALYSIS.keys() == schema.Analysis.model_fields.keys()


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


def missing(grid, name, epsilon, mag_limit, Om0):
    """The weight of the galaxies beyond the limit in each cell of the grid."""
    mice = {"phi_star": 0.0149, "M_star": -20.44, "alpha": -1.05, "M_faint": -18.9}
    own, (z, dz) = MODELS["luminosity_function"].get(name, mice), grid
    M = np.linspace(own["M_faint"], -27, 20_000)
    x = 10 ** (-0.4 * (M - own["M_star"]))
    per_mag = own["phi_star"] * 0.4 * np.log(10) * x ** (own["alpha"] + 1) * np.exp(-x)
    fainter = cumulative_trapezoid(per_mag * direct.luminosity(M) ** epsilon, -M, initial=0)
    k_correction = np.polyval(UNIVERSES["uniform"].k_correction[::-1], z)
    limit = mag_limit - 5 * np.log10(direct.distance(z) / 100) - 25 - k_correction
    steradians = AREA * (np.pi / 180) ** 2
    return steradians * direct.volume(z, Om0) * dz * np.interp(-limit, -M, fainter) * (z < 1.417)


def hosts(seen, analysis, epsilon, share, mag_limit, grid):
    """Redshifts and weights, before ψ and z_max."""
    error, Om0 = ERRORS[analysis["redshift_error"]], analysis["Om0"]
    z, w = seen["z_observed"].values, direct.luminosity(seen["abs_mag"].values) ** epsilon / share
    if "sigma" in error:
        z, w = grid[0], direct.smoothed(grid, z, w, **error, depth=1.417, Om0=Om0)
    else:
        z = z - error.get("bias", 0)
        z, w = z[z > 0], w[z > 0]
    if analysis["completeness"] != "none" and mag_limit != "none":
        added = missing(grid, analysis["completeness"], epsilon, mag_limit, Om0)
        z, w = np.append(z, grid[0]), np.append(w, added)
    return z, w


def average_over_redshifts(dl, H0, kernels, w, grid, rate, given, rng):
    """Gair et al. 2023, Eq. 31, from 4,000 draws of each galaxy's redshift."""
    drawn = np.array([rng.choice(len(grid), 4000, p=kernel / kernel.sum()) for kernel in kernels])
    catalogs = np.array([np.bincount(own, w, len(grid)) for own in drawn.T]) * rate
    total = np.empty(len(H0))
    for k, d in enumerate(direct.distance(grid, given["Om0"]) / H0[:, None]):
        density = np.exp(np.maximum(-0.5 * ((dl[:, None] / d - 1) / given["sigma_dl"]) ** 2, -200))
        density /= d ** (given["gw_likelihood"] == "exact")
        detected = ndtr((given["threshold"] / d - 1) / given["sigma_dl"])
        total[k] = logsumexp(np.log(density @ catalogs.T / (catalogs @ detected)).sum(axis=0))
    return total


def direct_sum(study, store, los, H0, rng):
    truth = {key: values[0] for key, values in TRUTH.items()} | study["truth"]
    analysis = {key: values[0] for key, values in ANALYSIS.items()} | truth | study["analysis"]
    sigma_dl, threshold = study["events"]["sigma_dl"], study["events"]["threshold"]
    events, seen = ss.events(store, los, realization=1), ss.galaxies(store, los, realization=1)
    z_max = 20 if analysis["z_max"] == "none" else analysis["z_max"]
    fine = np.geomspace(1e-5, 20, 100_000)
    edges = np.interp(threshold * H0, direct.distance(fine, analysis["Om0"]), fine)
    grid = direct.redshift_grid(sigma_dl, 0.013, "constant", 3.5, [z_max, 1.417, *edges])
    given = {key: analysis[key] for key in ("Om0", "selection", "gw_likelihood")}

    given |= {"sigma_dl": sigma_dl, "threshold": threshold}

    if analysis["redshift_likelihood"] == "full" and "sigma" in ERRORS[analysis["redshift_error"]]:
        [(epsilon, psi, _)], z = power_laws(analysis["f_rate"]), grid[0]
        kernels = [
            hosts(seen.isel(galaxy=[j]), analysis, 0, 1, "none", grid)[1]
            for j in range(seen.sizes["galaxy"])
        ]
        w = direct.luminosity(seen["abs_mag"].values) ** epsilon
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
            z, w = hosts(own, analysis, epsilon, share, truth["mag_limit"], grid)
            parts.append(direct.terms(dl, H0, z, w * psi(z) * (z < z_max), **given))
            counts.append(len(dl))
        numerators, denominators = np.swapaxes(parts, 0, 1)
        if analysis["sky_selection"] == "pooled":
            denominators = np.array([logsumexp(denominators, axis=0)] * len(counts))
        curves.append(numerators.sum(axis=0) - np.dot(counts, denominators) + log_weight)
    return logsumexp(curves, axis=0)


@settings(max_examples=100)
@given(seed=st.integers(0, 2**32))
def test_a_study_gives_the_direct_sum_or_is_refused_by_plan(seed):
    rng = np.random.default_rng(seed)

    def pick(values):
        return values[rng.integers(len(values))]

    def some(keys):
        return {key: pick(values) for key, values in keys.items() if rng.random() < 0.5}

    isotropic = pick([False, True, True])
    study = MODELS | {
        "seed": seed,
        "realizations": 2,
        "catalog": {"kind": "uniform", "subsample": pick(["all", 100])},
        "los": [{"name": "a", "area_deg2": AREA, "count": 1 + isotropic, "isotropic": isotropic}],
        "events": {
            "threshold": pick([4250, 7000]),
            "n_gw": pick([1, 30]),
            "sigma_dl": pick([0.1, 0.3]),
        },
        "H0": {"min": 50, "max": 90, "points": 41},
        "truth": some(TRUTH),
        "analysis": some(ANALYSIS),
    }
    if "mag_limit" in study["truth"]:
        study["analysis"].setdefault("completeness", pick(ANALYSIS["completeness"]))
    elif rng.random() < 0.8:
        study["analysis"].pop("completeness", None)
    try:
        make_plan(study)
    except ss.InputError as refusal:
        event("refused")
        assert any(key in str(refusal) for key in ANALYSIS | TRUTH)
        return

    los, H0 = "a/all" if isotropic else "a/000", np.linspace(50, 90, 41)
    with tempfile.TemporaryDirectory() as folder:
        cell = run(study, Path(folder)).sel(los=los, realization=1).squeeze()
        exact = direct_sum(study, Path(folder) / "store.zarr", los, H0, rng)
    sampled = np.isfinite(cell.get("ess", np.inf))
    event("sampled" if sampled else "compared")
    assert direct.cdf_error(cell["log_posterior"], exact, H0) < (0.04 if sampled else 1e-3)
