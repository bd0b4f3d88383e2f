"""What a store says of itself, in the attributes of its root."""

import hashlib
import json
import platform
from dataclasses import asdict, astuple, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from sirenscale.store import root
from sirenscale.store.tiling import Tiling
from sirenscale.study import seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Cube
from sirenscale.study.lines_of_sight import Line
from sirenscale.study.schema import Study


@dataclass(frozen=True)
class Holding:
    """The galaxies of a line of sight that came from files."""

    count: int
    #: The content hash of each column.
    sha256: dict[str, str]
    #: Changes when the files do.
    stamp: str | None


def versions() -> dict[str, str]:
    packages = ("sirenscale", "numpy", "scipy", "zarr")
    return {name: version(name) for name in packages} | {"python": platform.python_version()}


def code_hashes(campaign: Campaign) -> dict[str, str]:
    tables = campaign.study.f_rate
    hashes = {
        f"the plugin {tables[name].plugin}": tables[name].code_hash()
        for name, _ in campaign.host_models()
        if name in tables and tables[name].plugin
    }
    for universe in {campaign.universe(entry) for entry in campaign.study.los} - {None}:
        assert universe is not None
        # A small draw shows any change to the generator or to NumPy's, but not rounding.
        probe = universe.draw(0.01, seeds.generator("probe"))
        facts = f"{len(probe)} {probe.z.mean():.4f} {probe.columns['abs_mag'].mean():.3f}"
        hashes[f"the {campaign.study.catalog.kind} universe"] = hashlib.sha256(
            facts.encode()
        ).hexdigest()
    return hashes


@dataclass(frozen=True)
class Manifest:
    campaign: Campaign
    chunks: dict[str, int]
    holdings: dict[str, Holding]
    #: Hashes of the code behind the results: of each plugin, and of the built-in universe.
    code: dict[str, str]
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.campaign.cube.sizes, self.chunks)

    def attributes(self) -> dict[str, Any]:
        """As JSON text, which netCDF files can hold too."""
        layout = {
            "axes": self.campaign.cube.axes,
            "sizes": self.campaign.cube.sizes,
            "chunks": self.chunks,
            "lines": [astuple(line) for line in self.campaign.lines.values()],
        }
        return {
            "study": self.campaign.study.model_dump_json(exclude_none=True),
            "catalogs": json.dumps({los: asdict(held) for los, held in self.holdings.items()}),
            "code": json.dumps(self.code),
            "versions": json.dumps(self.versions),
            "layout": json.dumps(layout),
        }

    @classmethod
    def read(cls, folder: Path, key: str = root.KEY) -> Self:
        attributes = root.read(folder, key)["attributes"]
        study, layout = (
            Study.model_validate_json(attributes["study"]),
            json.loads(attributes["layout"]),
        )
        lines = {fields[0]: Line(*fields) for fields in layout["lines"]}
        return cls(
            Campaign(study, lines, Cube.of(study, list(lines), layout["axes"])),
            layout["chunks"],
            {los: Holding(**held) for los, held in json.loads(attributes["catalogs"]).items()},
            json.loads(attributes["code"]),
            json.loads(attributes["versions"]),
        )
