"""What a study asks of catalogue files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sirenscale.physics.cosmology import MICE_OM0

#: A column's name, or its 0-based number.
Column = str | int

#: In square degrees. The largest pixels, those of nside 1, have 3,438.
MAX_PIXEL_AREA = 5000


@dataclass(frozen=True)
class Interval:
    """The values from `min` to `max`, both included."""

    min: float = float("-inf")
    max: float = float("inf")


@dataclass(frozen=True)
class Request:
    """Which columns and rows to read. docs/catalogues.md describes the first four fields."""

    columns: Mapping[str, Column] = field(default_factory=dict)
    k_correction: str | tuple[float, ...] | None = None
    where: Mapping[str, bool | float | str | Interval] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    #: The matter density with which apparent magnitudes are turned into absolute ones.
    Om0: float = MICE_OM0
    #: The columns that must be there besides z, as in {"abs_mag": "f_rate 'fiducial'"}. A key is a
    #: role or a name in the file, and its value says what needs it. A row without it is dropped.
    #: Roles that are not needed are optional: they are read if they can be, with NaN for gaps.
    needs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Pixels:
    """HEALPix pixels, chosen at random among those wholly inside the catalogue's footprint."""

    name: str
    area_deg2: float
    count: int
    #: The seed of the random order in which pixels are taken.
    seed: int

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}/{number:03d}" for number in range(self.count)]


@dataclass(frozen=True)
class Cone:
    """A circle on the sky. Its centre and its radius are in degrees."""

    name: str
    ra: float
    dec: float
    radius_deg: float
