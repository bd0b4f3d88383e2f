"""Cubes with known answers: Gaussian likelihoods, shifted or scattered, cut by the prior."""

import json

import numpy as np
import xarray as xr
from scipy.special import log_ndtr, ndtr, ndtri

PRIOR = (40.0, 120.0)
# The likelihood's centre is off by `shift` widths, and scatters by `scatter` widths.
MODELS = {
    "right": (0.0, 1.0),
    "low": (-1.0, 1.0),
    "high": (1.0, 1.0),
    "narrow": (0.0, 2.0),
    "wide": (0.0, 0.4),
}
HOSTILE = ["<img src=x>", "=1+1", r"$\oops$", "_hidden"]


def truncated_normal(centre, sigma, truth, low, high):
    """Closed forms of the cube's summaries, and the log of the mass between `low` and `high`."""
    a, b = (low - centre) / sigma, (high - centre) / sigma
    sign = np.where(a + b > 0, -1, 1)  # work in the lower tail, where ndtr is precise
    near, far = np.maximum(sign * a, sign * b), np.minimum(sign * a, sign * b)
    log_mass = log_ndtr(near) + np.log1p(-np.exp(log_ndtr(far) - log_ndtr(near)))
    at_a, at_b = (np.exp(-(x**2) / 2 - log_mass) / np.sqrt(2 * np.pi) for x in (a, b))
    below = np.exp(np.minimum(log_ndtr(sign * (truth - centre) / sigma) - log_mass, 50))
    below -= np.exp(log_ndtr(far) - log_mass)
    return {
        "rank": np.clip(np.where(sign > 0, below, 1 - below), 0, 1),
        "mean": centre + sigma * (at_a - at_b),
        "std": sigma * np.sqrt(1 + a * at_a - b * at_b - (at_a - at_b) ** 2),
        "median": centre + sigma * sign * ndtri((ndtr(near) + ndtr(far)) / 2),
    }, log_mass


def make_cube(
    *,
    seed=1,
    los=("a",),
    threshold=(1550.0,),
    n_gw=(100,),
    models=MODELS,
    realizations=200,
    sigma=2.0,
    true=None,
    points=161,
    prior=PRIOR,
    posteriors=True,
):
    """`sigma` is the likelihood's width at 100 events. A label "g/x" belongs to the group "g"."""
    rng = np.random.default_rng(seed)
    draws = (len(los), 1, 1, 1, realizations)
    truth = rng.uniform(*PRIOR, draws) if true is None else np.full(draws, float(true))
    shift, scatter = np.array(list(models.values())).T[..., None]
    width = (
        sigma * np.sqrt(100 / np.array(n_gw))[:, None, None] * np.ones((len(threshold), 1, 1, 1))
    )
    centre = truth + sigma * shift + width * scatter * rng.normal(size=draws)
    cells, log_mass = truncated_normal(centre, width, truth, *prior)

    dims = ("los", "threshold", "n_gw", "f_rate", "realization")
    H0 = np.linspace(*prior, points)
    groups = [name if name.endswith("/all") else name.split("/")[0] for name in los]
    study = {"seed": seed, "H0": {"min": prior[0], "max": prior[1], "true": true or "prior"}}
    cube = xr.Dataset(
        {name: (dims, values) for name, values in cells.items()},
        coords={
            "los": np.array(los, dtype=object),
            "group": ("los", np.array(groups, dtype=object)),
            "threshold": ("threshold", list(threshold), {"units": "Mpc"}),
            "n_gw": list(n_gw),
            "f_rate": np.array(list(models), dtype=object),
            "realization": np.arange(realizations),
            "H0": ("H0", H0, {"units": "km/s/Mpc"}),
        },
        attrs={
            "sirenscale_format": 1,
            "study": json.dumps(study),
            "versions": json.dumps({"numpy": np.__version__}),
            "catalogs": json.dumps(dict.fromkeys(los, "0123abcd")),
        },
    )
    drawn_from = {"drawn_from": "prior" if true is None else "fixed"}
    cube["H0_true"] = (("los", "realization"), truth[:, 0, 0, 0], drawn_from)
    if posteriors:
        log_norm = log_mass + np.log(width * np.sqrt(2 * np.pi))
        log_p = -0.5 * ((H0 - centre[..., None]) / width[..., None]) ** 2 - log_norm[..., None]
        cube["log_posterior"] = ((*dims, "H0"), log_p.astype(np.float32))
    return cube


def pixels(count, group="sky"):
    return [f"{group}/{index:03d}" for index in range(count)]


def lazy(cube, **chunks):
    """The cube with its variables on Dask and its labels in memory."""
    return cube.chunk({"los": 2, "realization": 64} | chunks).assign_coords(group=cube["group"])
