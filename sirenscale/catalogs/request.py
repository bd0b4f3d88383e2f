"""What a study asks of catalogue files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sirenscale.physics.cosmology import MICE_OM0

#: A column's name, or its 0-based number.
Column = str | int


@dataclass(frozen=True)
class Interval:
    """Keeps min ≤ value ≤ max."""

    min: float = float("-inf")
    max: float = float("inf")


@dataclass(frozen=True)
class Request:
    """Which columns and rows to read."""

    #: The user's choices for z, abs_mag, mag, ra and dec. Others are found by their usual names.
    columns: Mapping[str, Column] = field(default_factory=dict)
    #: A column's name, or polynomial coefficients in z, lowest first.
    k_correction: str | tuple[float, ...] | None = None
    where: Mapping[str, bool | float | str | Interval] = field(default_factory=dict)
    #: Turns apparent magnitudes into absolute ones.
    Om0: float = MICE_OM0
    #: Columns besides z: "abs_mag", "mag" or a name in the file, each with what needs it, such as
    #: "f_rate 'fiducial'". Rows that lack one are dropped, and a file that lacks one is refused.
    needs: Mapping[str, str] = field(default_factory=dict)
    #: Also return `abs_mag` where it is not needed but known, with NaN where a row lacks it.
    extras: bool = False


@dataclass(frozen=True)
class Pixels:
    """HEALPix pixels, chosen at random among those wholly inside the catalogue's footprint."""

    name: str
    area_deg2: float
    count: int
    #: Seeds the order in which pixels are taken.
    seed: int

    @property
    def labels(self) -> list[str]:
        return [f"{self.name}/{number:03d}" for number in range(self.count)]


@dataclass(frozen=True)
class Cone:
    """A circle on the sky, in degrees."""

    name: str
    ra: float
    dec: float
    radius_deg: float
