"""The manifest: what a store records about its study and its origin, in the root's attributes."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from sirenscale.store import fingerprints, revisions, root
from sirenscale.store.tiling import Tiling
from sirenscale.study.campaign import Campaign
from sirenscale.study.cost import PipelineSeconds
from sirenscale.study.cube import Cube
from sirenscale.study.lines_of_sight import ResolvedLineOfSight
from sirenscale.study.schema import Study


@dataclass(frozen=True)
class Holding:
    """What a store knows of the galaxies that it has read from files for one line of sight."""

    count: int
    #: A hash of the values in each column.
    sha256: dict[str, str]
    #: A hash of the files' names, sizes and times, which shows whether to read them again.
    stamp: str | None
    #: For a survey that was read in pieces: their files. Its own file then holds an even sample.
    pieces: Sequence[str] = ()


def own_versions() -> dict[str, str]:
    packages = ("sirenscale", "numpy", "scipy", "zarr")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def with_own_versions(recorded: dict[str, str]) -> dict[str, str]:
    """The `versions` of a store after this process has added to it, such as "0.2.0, 0.3.0"."""
    return {
        name: ", ".join(dict.fromkeys([*recorded.get(name, own).split(", "), own]))
        for name, own in own_versions().items()
    }


@dataclass(frozen=True)
class Manifest:
    campaign: Campaign
    #: The length of a chunk along each dimension but H0, in the order of the dimensions.
    chunks: dict[str, int]
    holdings: dict[str, Holding]
    #: Hashes of the code behind the results: of each plugin, and of the built-in universe.
    code: dict[str, str]
    built_in_models: dict[str, fingerprints.Fingerprint]
    #: The paths of the catalogue files, as the study file wrote them.
    paths: dict[str, str]
    #: For each line of sight from files, `viability.edge_share`.
    edge_shares: dict[str, float]
    #: The names of the revisions of the method that all its cells follow.
    revisions: tuple[str, ...] = revisions.CURRENT
    #: For each package, every version that has computed cells, from the first to the latest.
    versions: dict[str, str] = field(default_factory=own_versions)
    #: What the users' pipelines took when the tasks were sized.
    pipeline_seconds: PipelineSeconds = field(default_factory=dict)

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.campaign.cube.sizes, self.chunks)

    def attributes(self) -> dict[str, Any]:
        """Each value is JSON text, because netCDF files cannot hold nested attributes."""
        layout = {
            "axes": self.campaign.cube.axes,
            "sizes": self.campaign.cube.sizes,
            "chunks": self.chunks,
            "lines": [astuple(line) for line in self.campaign.lines.values()],
            "paths": self.paths,
        }
        if self.pipeline_seconds:
            layout["pipeline_seconds"] = self.pipeline_seconds
        method = {"revisions": self.revisions, "built_in_models": self.built_in_models}
        return {
            "study": self.campaign.study.model_dump_json(exclude_none=True),
            "catalogs": json.dumps({los: asdict(held) for los, held in self.holdings.items()}),
            "edge_shares": json.dumps(self.edge_shares),
            "code": json.dumps(self.code),
            "method": json.dumps(method),
            "versions": json.dumps(self.versions),
            "layout": json.dumps(layout),
        }

    @classmethod
    def read(cls, folder: Path, key: str = root.KEY) -> Self:
        return cls.from_attributes(root.read(folder, key)["attributes"])

    @classmethod
    def from_attributes(cls, attributes: dict[str, Any]) -> Self:
        layout, versions = json.loads(attributes["layout"]), json.loads(attributes["versions"])
        keys = json.loads(attributes["study"])
        for table, former in revisions.FORMER_VALUES.items():
            keys[table] = former | keys[table]
        study = Study.model_validate(keys)
        lines = {fields[0]: ResolvedLineOfSight(*fields) for fields in layout["lines"]}
        campaign = Campaign(study, lines, Cube.of(study, list(lines), layout["axes"]))
        if "method" in attributes:
            method = json.loads(attributes["method"])
        else:
            first_models = {"f_rate": revisions.FIRST_HOST_MODELS}
            method = {
                "revisions": revisions.of_release(versions["sirenscale"]),
                "built_in_models": fingerprints.built_in_models(campaign, first_models),
            }
        if revisions.RANGES.name not in method["revisions"] and revisions.RANGES.affects(campaign):
            campaign = replace(campaign, summarises_ranges=False)
        return cls(
            campaign,
            layout["chunks"],
            {los: Holding(**held) for los, held in json.loads(attributes["catalogs"]).items()},
            json.loads(attributes["code"]),
            method["built_in_models"],
            layout.get("paths", {}),
            json.loads(attributes.get("edge_shares", "{}")),
            tuple(method["revisions"]),
            versions,
            layout.get("pipeline_seconds", {}),
        )
