"""The galaxies that a store keeps, so that no catalogue is read twice or sent to a worker."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from sirenscale.physics.galaxies import Galaxies
from sirenscale.store.archives import archive
from sirenscale.store.files import PRIVATE, Damaged, Writer
from sirenscale.store.manifest import Holding, Manifest
from sirenscale.study.sky import Sample, Sky

FOLDER = f"{PRIVATE}/galaxies"


def holding(galaxies: Galaxies, stamp: str | None) -> Holding:
    """What the manifest records of these galaxies."""
    columns = {"z": galaxies.z, **galaxies.columns}
    hashes = {
        name: hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
        for name, values in columns.items()
    }
    return Holding(len(galaxies), hashes, stamp)


def holding_of_pieces(los: str, pieces: Sequence[Holding], stamp: str | None) -> Holding:
    hashes = {
        name: hashlib.sha256("".join(each.sha256[name] for each in pieces).encode()).hexdigest()
        for name in pieces[0].sha256
    }
    keys = [key(los, each.sha256) for each in pieces]
    return Holding(sum(each.count for each in pieces), hashes, stamp, keys)


def keys(los: str, held: Holding) -> list[str]:
    """All the files that a line of sight needs."""
    return [key(los, held.sha256), *held.pieces]


def key(los: str, hashes: Mapping[str, str], size: int | None = None) -> str:
    """The file of a line of sight's galaxies, or of a subsample of them."""
    name = hashlib.sha256(json.dumps([los, hashes, size], sort_keys=True).encode()).hexdigest()
    return f"{FOLDER}/{name[:32]}.npz"


def pack(sample: Sample) -> bytes:
    """The contents of the .npz file that `load` reads."""
    galaxies, file = sample.galaxies, io.BytesIO()
    facts = [
        list(galaxies.columns),
        galaxies.area_deg2,
        galaxies.kept,
        galaxies.z_range,
        sample.divergence,
    ]
    np.savez(file, json.dumps(facts), galaxies.z, *galaxies.columns.values())
    return file.getvalue()


def load(root: Path, key: str) -> Sample:
    with archive(root, key) as (facts, z, *columns):
        names, area_deg2, kept, (low, high), (in_z, in_magnitude) = json.loads(facts.item())
        named = dict(zip(names, columns, strict=True))
    galaxies = Galaxies(z, named, area_deg2, kept, (low, high))
    return Sample(galaxies, (in_z, in_magnitude))


def with_optional_columns(root: Path, manifest: Manifest, los: str) -> Galaxies:
    """All that was read from a line of sight's files, and not only the columns that tasks need."""
    return load(root, key(los, manifest.holdings[los].sha256)).galaxies


def pieces(root: Path, manifest: Manifest, los: str) -> Iterator[Galaxies]:
    return (load(root, piece).galaxies for piece in manifest.holdings[los].pieces)


class StoredSky(Sky):
    """The galaxies of a campaign, taken from its store and not from the catalogue's files.

    With a `writer`, it also saves each small subsample, which spares other tasks the whole.
    """

    def __init__(self, root: Path, manifest: Manifest, writer: Writer | None = None) -> None:
        super().__init__(manifest.campaign, self._stored, partial(pieces, root, manifest))
        self._root, self._manifest, self._writer = root, manifest, writer

    def _stored(self, los: str) -> Galaxies:
        galaxies = with_optional_columns(self._root, self._manifest, los)
        if self.campaign.uses_pipelines:  # They may read any column.
            return galaxies
        return galaxies.with_only(self._manifest.holdings[los].sha256)

    def thinned(self, los: str, size: int) -> Sample:
        if self.campaign.uses_pipelines:  # A subsample that an earlier run kept may lack columns.
            return super().thinned(los, size)
        held = self._manifest.holdings.get(los)
        own = key(los, held.sha256 if held else {}, size)
        try:
            return load(self._root, own)
        except Damaged:
            sample = super().thinned(los, size)
        if self._writer and sample.galaxies.kept < 0.25:
            self._writer.write(own, pack(sample))
        return sample
