"""The sections of a study file, each checked by itself. Their limits are well above any need."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, create_model, model_validator

from sirenscale.physics.assumptions import ANALYSIS, FOLLOW, TRUTH
from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0
from sirenscale.study import quantities
from sirenscale.study.file_keys import Reading
from sirenscale.study.key_fields import Name, study_fields
from sirenscale.study.validation import NO_DOCSTRINGS, Axis, Table, Word, between

MAX_LINES = 100_000

Redshift = Annotated[float, between(1e-5, MAX_REDSHIFT)]
Density = Annotated[float, between(0.01, 1)]
Subsample = Annotated[int, between(1, 10**9)] | Word[Literal["all"]]
Threshold = Annotated[float, between(0.1, 10**6, "Mpc")]
#: The threshold where a study gives none: in Mpc for the papers' model, and an SNR with a detector.
DISTANCE_THRESHOLD, SNR_THRESHOLD = 1550.0, 12.0
SigmaDl = Annotated[float, between(0.005, 1)]
Hubble = Annotated[float, between(1, 1000, quantities.HUBBLE_UNIT)]
Area = Annotated[float, between(1e-4, 41_253, "deg2")]


class CatalogTable(Reading):
    place = "[catalog]"

    kind: Word[Literal["clustered", "uniform"]] | None = None
    """A built-in universe, instead of a path."""
    subsample: Axis[Subsample] = "all"
    """Galaxies kept on each line of sight."""
    Om0: Density = MICE_OM0
    """The matter density that the catalogue's own magnitudes and volumes belong to."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.kind and self.path:
            raise ValueError("give kind or path, not both")
        return self


class LineOfSight(Reading):
    place = "[[los]]"

    name: Name
    """The label, or its first part."""
    z: Annotated[list[Redshift], Field(min_length=1, max_length=10**6)] | None = None
    """The redshifts of inline galaxies."""
    abs_mag: list[Annotated[float, between(-35, 0, "mag")]] | None = None
    """Their absolute magnitudes, M - 5 log h."""
    area_deg2: Area | None = None
    """The area of each pixel cut from [catalog]; or the area that own galaxies cover."""
    count: Annotated[int, between(1, MAX_LINES)] | None = None
    """The number of pixels. Left out, it is 1."""
    ra: Annotated[float, between(-360, 360, "deg")] | None = None
    """The centre of a cone, in degrees."""
    dec: Annotated[float, between(-90, 90, "deg")] | None = None
    radius_deg: Annotated[float, between(0.005, 180, "deg")] | None = None
    """The cone's radius."""
    subsample: Annotated[int, between(1, 10**9)] | None = None
    """Keeps at most this many galaxies, whatever catalog.subsample says."""
    isotropic: bool = False
    """Adds the label NAME/all, whose events each come from a random pixel or file."""

    @classmethod
    def drop_masked_rows(cls, data: dict[str, Any]) -> dict[str, Any]:
        return data | quantities.inline_galaxies(data)

    @property
    def kind(self) -> Literal["files", "inline", "cone", "pixels"]:
        if self.path or self.z:
            return "files" if self.path else "inline"
        return "cone" if self.radius_deg else "pixels"

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        needed, optional = {
            "files": ({"path"}, {*Reading.model_fields, "area_deg2", "isotropic"}),
            "inline": ({"z"}, {"abs_mag", "area_deg2"}),
            "cone": ({"ra", "dec", "radius_deg"}, set()),
            "pixels": ({"area_deg2"}, {"count", "isotropic"}),
        }[self.kind]
        given = {key for key, value in self if value is not None and value is not False}
        if not needed <= given:
            raise ValueError("give one of: path; z; area_deg2 with count; ra, dec and radius_deg")
        if stray := sorted(given - needed - optional - {"name", "subsample"}):
            raise ValueError(f"{stray[0]} does not go with {', '.join(sorted(needed))}")
        if self.abs_mag is not None and len(self.abs_mag) != len(self.z or ()):
            raise ValueError("abs_mag should have one value for each z")
        return self


class EventsTable(Table):
    place = "[events]"

    threshold: Axis[Threshold] | None = None
    """Events are detected below this observed distance, by default 1550 Mpc. With a detector they
    are detected above this SNR, by default 12."""
    n_gw: Axis[Annotated[int, between(0, 100_000)]] = 200
    """Detected events in each realization, whose hosts are not known."""
    n_bright: Axis[Annotated[int, between(0, 2000)]] = 0
    """Further detected events, whose host and its exact redshift are known."""
    sigma_dl: Axis[SigmaDl] | None = None
    """The fractional distance error, by default 0.2. It does not go with a detector."""
    detector: Axis[Name] = "distance"
    """The papers' "distance", which measures only that; or "O3", "O4", "O5" or a named detector."""


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def require_snr(threshold: float, key: str) -> None:
    """Below 5, noise alone passes the threshold. Above 200, hardly any merger does."""
    if not 5 <= threshold <= 200:
        raise ValueError(
            f"{key}: with a detector this is a signal-to-noise ratio from 5 to 200, not a "
            f"distance. It is {threshold:g}"
        )


class PriorTable(Table):
    place = "[H0]"

    min: Hubble = 40.0
    """The ends of the flat prior, in km/s/Mpc."""
    max: Hubble = 120.0
    points: Annotated[int, between(2, 20_001)] = 161
    """Evenly spaced values at which each posterior is stored."""
    true: Hubble | Word[Literal["prior"]] = "prior"
    """One number, or a draw from the prior for each realization."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.max < 1.001 * self.min:
            raise ValueError("min should be below max, by 0.1% or more")
        if self.true != "prior" and not self.min <= self.true <= self.max:
            raise ValueError(f"true = {self.true:g} should lie between min and max")
        return self


class _TruthPlace(Table):
    place = "[truth]"


class _AnalysisPlace(Table):
    place = "[analysis]"

    detector: Axis[Name] = FOLLOW
    """The detector that the analyst believes in. A list gives the axis assumed_detector."""
    sigma_dl: Axis[SigmaDl | Word[Literal["truth"]]] = FOLLOW
    """The distance error that the analyst believes in. A list gives the axis assumed_sigma_dl."""


# The keys of these two tables are declared in physics/assumptions.py.
TruthTable = create_model(
    "TruthTable", __base__=_TruthPlace, __cls_kwargs__=NO_DOCSTRINGS, **study_fields(TRUTH, {})
)
AnalysisTable = create_model(
    "AnalysisTable",
    __base__=_AnalysisPlace,
    __cls_kwargs__=NO_DOCSTRINGS,
    **study_fields(ANALYSIS, TRUTH),
)


class _VariantPlace(Table):
    place = "[variant.NAME]"

    @model_validator(mode="after")
    def _one_analysis(self) -> Self:
        if not (given := self.model_dump(exclude_none=True)):
            raise ValueError("give the keys of [analysis] in which it differs from the baseline")
        if lists := [key for key, value in given.items() if isinstance(value, list)]:
            raise ValueError(
                f"{lists[0]} cannot be a list, as a variant is one analysis. Write a variant for "
                "each value, or put the list into a named model"
            )
        return self


_variant_fields: dict[str, Any] = {
    key: (own.rebuild_annotation() | None, Field(None, description=own.description))
    for key, own in AnalysisTable.model_fields.items()
}
VariantTable = create_model(
    "VariantTable", __base__=_VariantPlace, __cls_kwargs__=NO_DOCSTRINGS, **_variant_fields
)
