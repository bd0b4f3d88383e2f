"""What a store records about its approximations, in sentences."""

import json

import numpy as np
import xarray as xr

from sirenscale.diagnostics.catalog_edge import edge_paragraph
from sirenscale.diagnostics.text import counted, label_text


def approximations(results: xr.Dataset) -> list[str]:
    """Paragraphs on the catalogue's edge, the subsample and the full likelihood, if they apply."""
    return [
        text for text in (_edge(results), _subsample(results), _full_likelihood(results)) if text
    ]


def _edge(results: xr.Dataset) -> str:
    shares = json.loads(results.attrs.get("edge_shares", "{}"))
    if "los" in results.coords:
        selected = np.atleast_1d(results["los"].values).tolist()
        shares = {los: shares[los] for los in selected if los in shares}
    return edge_paragraph(shares)


def _subsample(results: xr.Dataset) -> str:
    largest = []
    for name, quantity in {
        "subsample_kl_z": "redshift",
        "subsample_kl_abs_mag": "magnitude",
    }.items():
        if name not in results:
            continue
        divergence = results[name].compute()
        if (divergence > 0).any():  # neither unfinished nor a line of sight that is kept whole
            worst = divergence.isel(divergence.argmax(...))
            place = f" (on “{label_text(worst['los'].item())}”)" if "los" in worst.coords else ""
            largest.append(f"{worst.item():.2g} in {quantity}{place}")
    if not largest:
        return ""
    return (
        "The galaxies are a subsample. Its Kullback-Leibler divergence from the whole line of "
        f"sight is at most {' and '.join(largest)}. A small divergence does not show that the "
        "subsample gives the same bias: nearby events sit in a few bright galaxies."
    )


def _full_likelihood(results: xr.Dataset) -> str:
    if "ess" not in results:
        return ""
    ess = results["ess"].values
    if np.isnan(ess).all():
        return ""
    ess = ess[np.isfinite(ess)]
    if not ess.size:
        return (
            "The full likelihood draws no redshifts here, so it adds no Monte Carlo noise: "
            "the effective sample size (ess) is infinite."
        )
    return (
        f"The full likelihood averages over drawn redshifts in {counted(ess.size, 'posterior')}, "
        "which leaves Monte Carlo noise. The effective sample size (ess) is at least "
        f"{ess.min():,.0f}, with a median of {np.median(ess):,.0f}."
    )
