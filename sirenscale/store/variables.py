"""The arrays of a store: their names, what they mean, and which files each task owns."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sirenscale.physics.assumptions import ANALYSIS, TRUTH
from sirenscale.store.tiling import Index
from sirenscale.store.zarr_internals import chunk_files, chunk_name
from sirenscale.study.campaign import Campaign
from sirenscale.study.quantities import HUBBLE_UNIT
from sirenscale.study.ranges import PARAMETERS

#: The arrays of the parameters that have a range. They are NaN in the cells that do not fit or draw
#: that parameter, so they do not tell whether a cell is finished.
OF_PARAMETERS = {
    name: description
    for key, (title, units) in PARAMETERS.items()
    for name, description in {
        f"{key}_true": (f"true {title}", units),
        f"mean_{key}": (f"posterior mean of the {title}", units),
        f"std_{key}": (f"posterior standard deviation of the {title}", units),
        f"rank_{key}": (f"posterior probability below the true {title}", "1"),
    }.items()
}

DESCRIPTIONS = {
    "los": ("line of sight", "1"),
    "group": ("group of like lines of sight", "1"),
    "threshold": ("detection threshold", "Mpc"),
    "n_gw": ("number of events", "1"),
    "n_bright": ("number of bright sirens", "1"),
    "sigma_dl": ("fractional distance error", "1"),
    "subsample": ("galaxies kept", "1"),
    "detector": ("detector", "1"),
    "assumed_sigma_dl": ("assumed fractional distance error", "1"),
    "assumed_detector": ("assumed detector", "1"),
    **{name: (key.title, key.units) for name, key in (TRUTH | ANALYSIS).items()},
    "variant": ("analysis", "1"),
    "realization": ("realization", "1"),
    "H0": ("Hubble constant", HUBBLE_UNIT),
    "H0_true": ("true Hubble constant", HUBBLE_UNIT),
    "log_posterior": ("natural logarithm of the posterior density", "ln(Mpc s/km)"),
    "rank": ("posterior probability below the true value", "1"),
    "mean": ("posterior mean", HUBBLE_UNIT),
    "std": ("posterior standard deviation", HUBBLE_UNIT),
    "median": ("posterior median", HUBBLE_UNIT),
    "ess": ("effective sample size of the full likelihood", "1"),
    **OF_PARAMETERS,
    "n_galaxies": ("galaxies on the line of sight", "1"),
    "subsample_kl_z": ("Kullback-Leibler divergence of the subsample in redshift", "1"),
    "subsample_kl_abs_mag": ("Kullback-Leibler divergence of the subsample in magnitude", "1"),
}

#: The value of a variable in the cells that make no use of it. Nothing is drawn for the standard
#: likelihood, so its effective sample size is infinite.
UNUSED_VALUES = {"ess": np.inf} | dict.fromkeys(OF_PARAMETERS, np.nan)


def possible_names() -> set[str]:
    """The names that an array of some store can have."""
    return {prefix + name for name in DESCRIPTIONS for prefix in ("", "true_")}


def attributes(name: str, campaign: Campaign) -> dict[str, str]:
    if name == "threshold" and campaign.study.has_detector:
        return {"long_name": "SNR threshold", "units": "1"}
    if sweep := campaign.cube.sweeps.get(name):
        return {"long_name": f"{sweep.key} of {sweep.model}", "units": sweep.units}
    long_name, units = DESCRIPTIONS[name.removeprefix("true_")]
    return {"long_name": "true " * name.startswith("true_") + long_name, "units": units}


def cell_variables(campaign: Campaign) -> list[str]:
    """The arrays with a value for each posterior. They are written in this order, `rank` last."""
    sampled = "redshift_likelihood" in campaign.cube.axes or campaign.uses(
        "redshift_likelihood", "standard"
    )
    own = []
    if campaign.summarises_ranges:
        own += [f"{key}_true" for key in sorted({*campaign.drawn, *campaign.fitted})]
        own += [f"{of}_{key}" for key in sorted(campaign.fitted) for of in ("mean", "std", "rank")]
    return ["log_posterior", *["ess"] * sampled, *own, "mean", "std", "median", "rank"]


def line_variables(campaign: Campaign) -> list[str]:
    """The arrays with a value for each line of sight and subsample, which its first task writes."""
    return ["n_galaxies", "subsample_kl_z", "subsample_kl_abs_mag"] * campaign.subsampled


def line_dims(campaign: Campaign) -> list[str]:
    return [name for name in ("los", "subsample") if name in campaign.cube.axes]


def given(campaign: Campaign) -> list[str]:
    """The arrays that follow from the study alone, and are complete before any task runs."""
    return [*campaign.cube.axes, "group", "realization", "H0", "H0_true"]


def chunk_file(variable: str, index: Sequence[int]) -> str:
    """The file name of a chunk. `log_posterior` has a further dimension, H0, in one piece."""
    return chunk_name([*index, 0] if variable == "log_posterior" else index)


def files(campaign: Campaign, index: Index) -> Iterator[str]:
    """The files that the task of the chunk `index` writes, relative to the store."""
    for name in cell_variables(campaign):
        yield f"{name}/{chunk_file(name, index)}"
    if names := line_variables(campaign):
        position = dict(zip(campaign.cube.sizes, index, strict=True))
        own = [position.pop(dim) for dim in line_dims(campaign)]
        if not any(position.values()):
            yield from (f"{name}/{chunk_file(name, own)}" for name in names)


def lost(root: Path, campaign: Campaign, done: NDArray[np.int32]) -> Iterator[Index]:
    """The chunks that hold finished posteriors by the count `done`, but lack a file."""
    names = cell_variables(campaign) + line_variables(campaign)
    present = {f"{name}/{file.name}" for name in names for file in chunk_files(root / name)}
    for index in map(tuple, np.argwhere(done).tolist()):
        if not present.issuperset(files(campaign, index)):
            yield index
