"""The arrays of a store, and creating or growing them."""

import json
import shutil
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.buffer import Buffer
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import MemoryStore

from sirenscale.errors import RunError
from sirenscale.store.files import PRIVATE, DurableStore, Writer
from sirenscale.store.manifest import Manifest
from sirenscale.study import seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Label, text

HUBBLE = "km/s/Mpc"
#: Exists while the arrays' own metadata may differ from the root's.
RESHAPING = f"{PRIVATE}/reshaping"

_DESCRIPTIONS = {
    "los": ("line of sight", "1"),
    "group": ("group of like lines of sight", "1"),
    "threshold": ("detection threshold", "Mpc"),
    "n_gw": ("number of events", "1"),
    "f_rate": ("host model", "1"),
    "sigma_dl": ("fractional distance error", "1"),
    "subsample": ("galaxies kept", "1"),
    "Om0": ("matter density", "1"),
    "z_max": ("greatest host redshift", "1"),
    "redshift_error": ("redshift error model", "1"),
    "sky_selection": ("selection on the sky", "1"),
    "double_count": ("double counting", "1"),
    "mag_limit": ("magnitude limit", "mag"),
    "selection": ("detection probability", "1"),
    "gw_likelihood": ("distance likelihood", "1"),
    "redshift_likelihood": ("redshift likelihood", "1"),
    "completeness": ("completeness correction", "1"),
    "realization": ("realization", "1"),
    "H0": ("Hubble constant", HUBBLE),
    "H0_true": ("true Hubble constant", HUBBLE),
    "log_posterior": ("natural logarithm of the posterior density", "ln(Mpc s/km)"),
    "rank": ("posterior probability below the true value", "1"),
    "mean": ("posterior mean", HUBBLE),
    "std": ("posterior standard deviation", HUBBLE),
    "median": ("posterior median", HUBBLE),
    "ess": ("effective sample size of the full likelihood", "1"),
    "n_galaxies": ("galaxies on the line of sight", "1"),
    "subsample_kl_z": ("Kullback-Leibler divergence of the subsample in redshift", "1"),
    "subsample_kl_abs_mag": ("Kullback-Leibler divergence of the subsample in magnitude", "1"),
}


def describe(name: str) -> dict[str, str]:
    long_name, units = _DESCRIPTIONS[name.removeprefix("true_")]
    return {"long_name": "true " * name.startswith("true_") + long_name, "units": units}


def cell_variables(campaign: Campaign) -> list[str]:
    """Those with a value for each posterior. `rank` is last, and is written last."""
    sampled = "redshift_likelihood" in campaign.cube.axes or campaign.uses(
        "redshift_likelihood", "standard"
    )
    return ["log_posterior", *["ess"] * sampled, "mean", "std", "median", "rank"]


def line_variables(campaign: Campaign) -> list[str]:
    """Those with a value for each line of sight and subsample. Its first task writes them."""
    return ["n_galaxies", "subsample_kl_z", "subsample_kl_abs_mag"] * campaign.subsampled


def line_dims(campaign: Campaign) -> list[str]:
    return [name for name in ("los", "subsample") if name in campaign.cube.axes]


@dataclass(frozen=True)
class _Spec:
    dims: Sequence[str]
    chunks: Sequence[int]
    dtype: Any
    values: NDArray[Any] | None = None


def _coordinate(dim: str, labels: Sequence[Label] | NDArray[Any], chunk: int = 1024) -> _Spec:
    if not isinstance(labels, np.ndarray) and any(isinstance(label, str) for label in labels):
        return _Spec([dim], [chunk], str, np.array([text(label) for label in labels], object))
    values = np.array(labels)
    return _Spec([dim], [chunk], values.dtype, values)


def _specs(manifest: Manifest) -> dict[str, _Spec]:
    """Chunk lengths never depend on the present sizes, so growth leaves old chunks valid."""
    campaign, chunks = manifest.campaign, manifest.chunks
    cube = campaign.cube
    specs = {name: _coordinate(name, labels) for name, labels in cube.axes.items()}
    specs["group"] = _coordinate("los", [campaign.lines[los].group for los in cube.axes["los"]])
    specs["realization"] = _coordinate("realization", np.arange(cube.realizations), 2**16)
    specs["H0"] = _coordinate("H0", cube.H0, len(cube.H0))
    length = min(16 * chunks["realization"], 2**16)
    specs["H0_true"] = _Spec(["los", "realization"], [2**17 // length, length], np.float64)
    for name in cell_variables(campaign):
        own = chunks | ({"H0": len(cube.H0)} if name == "log_posterior" else {})
        specs[name] = _Spec(list(own), list(own.values()), np.float32)
    for name in line_variables(campaign):
        dims = line_dims(campaign)
        specs[name] = _Spec(dims, [chunks[dim] for dim in dims], np.float64)
    return specs


def _metadata(manifest: Manifest, specs: dict[str, _Spec]) -> dict[str, Buffer]:
    """All the zarr.json files, by key."""
    cube, documents = manifest.campaign.cube, dict[str, Buffer]()
    sizes = cube.sizes | {"H0": len(cube.H0)}
    store = MemoryStore(documents)
    group = zarr.create_group(store, attributes=manifest.attributes())
    for name, spec in specs.items():
        attributes = describe(name)
        if spec.values is None:
            attributes["coordinates"] = "group"
        if name == "H0_true":
            attributes["drawn_from"] = (
                "prior" if manifest.campaign.study.H0.true == "prior" else "fixed"
            )
        group.create_array(
            name,
            shape=tuple(sizes[dim] for dim in spec.dims),
            chunks=tuple(spec.chunks),
            dtype=spec.dtype,
            fill_value=np.nan if spec.values is None else None,
            compressors=[BloscCodec(cname="lz4", clevel=1, shuffle="shuffle"), Crc32cCodec()],
            # "." needs fewer inodes. Words take other keys than numbers, so that an axis can gain
            # its first word while readers of the old metadata still find the numbers.
            chunk_key_encoding={"name": "default", "separator": "/" if spec.dtype is str else "."},
            dimension_names=spec.dims,
            attributes=dict(attributes),
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        zarr.consolidate_metadata(store)
    return documents


def open_array(writer: Writer, name: str) -> zarr.Array[Any]:
    array = zarr.open_array(DurableStore(writer), path=name, mode="r+", zarr_format=3)
    # Otherwise Zarr compares every chunk with NaN, and leaves out those that are.
    return array.with_config({"write_empty_chunks": True})


def clear(writer: Writer) -> None:
    """Removes what a creation that was killed left behind, which may be of another study."""
    if any((writer.root / "log_posterior").glob("c.*")):
        raise RunError(
            f"{writer.root} holds posteriors, but its zarr.json is gone. Restore it from a copy."
        )
    for name in _DESCRIPTIONS:
        for folder in (writer.root / name, writer.root / f"true_{name}"):
            shutil.rmtree(folder, ignore_errors=True)


def lay_out(writer: Writer, manifest: Manifest) -> None:
    """Creates the store, or gives it the shape of a grown study.

    Readers go by the root's metadata, which is written last and at once. Until then they see the
    old store, and a run that was killed on the way is simply done again.
    """
    specs = _specs(manifest)
    documents = _metadata(manifest, specs)
    root = documents.pop("zarr.json")
    writer.write(RESHAPING, b"")
    writer.write(
        f"{PRIVATE}/zarr.json", json.dumps({"zarr_format": 3, "node_type": "group"}).encode()
    )
    writer.write_all({key: document.to_bytes for key, document in documents.items()})
    for name, spec in specs.items():
        if spec.values is not None:
            open_array(writer, name)[:] = spec.values

    campaign, H0_true = manifest.campaign, open_array(writer, "H0_true")
    labels, realizations = campaign.cube.axes["los"], np.arange(campaign.cube.realizations)
    for start in range(0, len(labels), H0_true.chunks[0]):
        rows = slice(start, start + H0_true.chunks[0])
        H0_true[rows] = np.array(
            [seeds.true_H0(campaign.study, los, realizations) for los in labels[rows]]
        )
    writer.sync(*specs, ".")
    writer.write("zarr.json", root.to_bytes())
    writer.sync(".")
    (writer.root / RESHAPING).unlink()
