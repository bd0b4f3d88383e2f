"""The keys of a study file that say how catalogue files are read."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from sirenscale.study.validation import Real, Table, between


def _beside_study(path: Path, info: ValidationInfo) -> Path:
    """Makes a path absolute, starting from the folder of the study file."""
    folder: Path = (info.context or {}).get("folder", Path.cwd())
    if ":/" in path.as_posix()[2:12]:
        raise ValueError("should be a local path, not a URL")
    try:
        (path := folder / path.expanduser()).exists()
    except (OSError, RuntimeError) as error:
        raise ValueError(f"is not a usable path: {str(error)[:80]}") from None
    return path


File = Annotated[Path, AfterValidator(_beside_study)]
#: A column's name, or its number counted from 0. No catalogue comes near the upper limit.
Column = Annotated[int, Field(strict=True), between(0, 10_000)] | str


class Columns(Table):
    """Which column is which, by name or by number from 0. Others are found by their usual names."""

    z: Column | None = None
    abs_mag: Column | None = None
    mag: Column | None = None
    ra: Column | None = None
    dec: Column | None = None


class Units(Table):
    """The units of columns whose file states none, as Astropy spells them."""

    z: str | None = None
    """A unit of velocity, such as "km/s". The redshift is then the velocity divided by c."""
    ra: str | None = None
    """A unit of angle, such as "deg", "rad" or "hourangle"."""
    dec: str | None = None

    @field_validator("z", "ra", "dec", mode="before")
    @classmethod
    def _convertible(cls, unit: object, info: ValidationInfo) -> str | None:
        if unit is None:
            return None
        from sirenscale.catalogs.choosing.units import unit_size

        if not (unit_size(str(info.field_name), str(unit)) or 0) > 0:
            kind = 'velocity, such as "km/s"' if info.field_name == "z" else 'angle, such as "rad"'
            raise ValueError(f"should be a unit of {kind}, not {str(unit)[:40]!r}")
        return str(unit)


class Bounds(Table):
    """The smallest and the largest value to keep."""

    min: Real | None = None
    max: Real | None = None


class Reading(Table):
    """The keys that [catalog] and [[los]] share."""

    path: File | None = None
    """A file, a glob or a folder of Parquet files, relative to the study file."""
    columns: Columns | None = None
    units: Units | None = None
    k_correction: str | Annotated[list[Real], Field(min_length=1, max_length=10)] | None = None
    """For apparent magnitudes: a column, or polynomial coefficients in z, lowest first."""
    where: dict[str, Annotated[bool, Field(strict=True)] | float | str | Bounds] | None = None
    """Keeps the rows whose columns have these values, or lie between min and max."""
