"""What a store says of itself, in the attributes of its root."""

import hashlib
import json
import platform
from dataclasses import asdict, astuple, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from sirenscale.errors import InputError, RunError
from sirenscale.store.chunks import Tiling
from sirenscale.store.files import PRIVATE
from sirenscale.study import seeds
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Cube
from sirenscale.study.lines import Line
from sirenscale.study.schema import Study

FORMAT = 1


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
            "chunks": self.chunks,
            "lines": [astuple(line) for line in self.campaign.lines.values()],
        }
        return {
            "sirenscale_format": FORMAT,
            "study": self.campaign.study.model_dump_json(exclude_none=True),
            "catalogs": json.dumps({los: asdict(held) for los, held in self.holdings.items()}),
            "code": json.dumps(self.code),
            "versions": json.dumps(self.versions),
            "layout": json.dumps(layout),
        }

    @classmethod
    def read(cls, root: Path) -> Self:
        if not exists(root):
            unborn = (
                "has no results yet" if (root / PRIVATE).is_dir() else "is not a SirenScale store"
            )
            raise InputError(f"{root} {unborn if root.exists() else 'does not exist'}.")
        try:
            attributes = json.loads((root / "zarr.json").read_bytes())["attributes"]
            if (found := attributes["sirenscale_format"]) <= FORMAT:
                return cls._from_attributes(attributes)
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(f"{root / 'zarr.json'} is damaged. Restore it from a copy.") from error
        raise InputError(f"{root} has format {found}, from a newer SirenScale. Upgrade to open it.")

    @classmethod
    def _from_attributes(cls, attributes: dict[str, Any]) -> Self:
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


def exists(root: Path) -> bool:
    """Whether the creation of a store was finished."""
    return (root / PRIVATE).is_dir() and (root / "zarr.json").is_file()
