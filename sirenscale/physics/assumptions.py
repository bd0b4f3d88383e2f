"""What the universe does, and what the analyst takes it to do.

A field that is annotated with a `Key` is a key of [truth] or [analysis] in the study file.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from math import inf
from typing import Annotated, Any, Final, Literal, Self

from sirenscale.physics.cosmology import MAX_REDSHIFT, MICE_OM0, Cosmology
from sirenscale.physics.detectors import PAPERS_DETECTOR, DistanceDetector
from sirenscale.physics.hosts import BUILT_IN, HostModel
from sirenscale.physics.keys import Key, keys_of
from sirenscale.physics.luminosity import MICE, Schechter
from sirenscale.physics.masses import BUILT_IN as MASS_MODELS
from sirenscale.physics.masses import Masses
from sirenscale.physics.ranges import MAX_RANGES, Range, with_value
from sirenscale.physics.redshift_errors import EXACT, GAIR, RedshiftError
from sirenscale.physics.snr_detector import SnrDetector

#: As a value in [analysis], this stands for whatever holds in the truth of the same cell.
FOLLOW: Final = "truth"


@dataclass(frozen=True)
class Assumptions:
    """The keys that the truth and the analysis share."""

    f_rate: Annotated[
        HostModel,
        Key("host model", "How likely each galaxy is to host a merger.", BUILT_IN, table="f_rate"),
    ] = BUILT_IN["uniform"]
    Om0: Annotated[
        float,
        Key(
            "matter density",
            "The matter density of a flat universe, which sets the distance to each redshift.",
            numbers=(0.01, 1),
            takes_range=True,
        ),
    ] = MICE_OM0
    w0: Annotated[
        float,
        Key(
            "dark energy's equation of state",
            "The pressure of dark energy over its density. A cosmological constant has -1.",
            numbers=(-3, 0),
            takes_range=True,
        ),
    ] = -1.0
    Xi0: Annotated[
        float,
        Key(
            "modified propagation",
            "The distance of gravitational waves over that of light, at high redshift. In general "
            "relativity it is 1.",
            numbers=(0.2, 10),
            takes_range=True,
        ),
    ] = 1.0
    z_max: Annotated[
        float,
        Key(
            "greatest host redshift",
            "Hosts lie below this redshift.",
            {"none": inf},
            numbers=(1e-5, MAX_REDSHIFT),
        ),
    ] = inf
    redshift_error: Annotated[
        RedshiftError,
        Key(
            "redshift error model",
            'The errors of the observed redshifts. With "none" they are exact.',
            {"none": EXACT, "gair": GAIR},
            table="redshift_error",
        ),
    ] = EXACT
    sky_selection: Annotated[
        Literal["per_los", "pooled"],
        Key("selection on the sky", "How isotropic events are shared among the lines of sight."),
    ] = "per_los"
    masses: Annotated[
        Masses,
        Key(
            "mass model",
            "With a detector, the masses of the binaries.",
            MASS_MODELS,
            table="masses",
        ),
    ] = MASS_MODELS["gwtc3"]
    hosts: Annotated[
        Literal["everywhere", "catalog"],
        Key(
            "where hosts lie",
            "With a detector, whether mergers happen over the whole sky and out to z = 10, or only "
            "in the galaxies of the line of sight.",
        ),
    ] = "everywhere"
    #: These two are built from the keys `detector` and `sigma_dl`. An observing run has the second,
    #: and makes no use of the first.
    detector: DistanceDetector = PAPERS_DETECTOR
    snr_detector: SnrDetector | None = None
    #: The numbers that are drawn in the truth, or fitted in the analysis. The fields above hold the
    #: middle of each range, so whatever uses them for a result must first call `at`.
    ranges: tuple[Range, ...] = ()

    def at(self, quantiles: Iterable[float]) -> Self:
        """With each of the `ranges` fixed at its quantile of the prior, from 0 to 1."""
        fixed = replace(self, ranges=())
        for own, quantile in zip(self.ranges, quantiles, strict=True):
            fixed = with_value(fixed, own.place, own.at(quantile))
        return fixed

    @property
    def extremes(self) -> list[Self]:
        """Itself, or else the two ends of its ranges: with the greatest distances and the least."""
        is_reversed = [own.name == "Xi0" for own in self.ranges]
        ends = [[float(end != own) for own in is_reversed] for end in (False, True)]
        return list(map(self.at, ends)) if self.ranges else [self]

    def ranges_of(self, *fields: str) -> tuple[Range, ...]:
        """The ranges within these fields, such as "f_rate"."""
        return tuple(own for own in self.ranges if own.place[0] in fields)

    @property
    def cosmology(self) -> Cosmology:
        """The one that gives distances. Volumes and magnitudes follow the catalogue's own."""
        return Cosmology(self.Om0, self.w0, self.Xi0)


@dataclass(frozen=True)
class Observation:
    """The part of the truth that changes the analyst's catalogue, and leaves the events alone."""

    mag_limit: float = inf
    redshift_error: RedshiftError = EXACT


@dataclass(frozen=True)
class Truth(Assumptions):
    """How the events and the analyst's catalogue really come about."""

    double_count: Annotated[
        bool,
        Key("double counting", "Multiplies each host's weight by the catalogue's own density."),
    ] = False
    mag_limit: Annotated[
        float,
        Key(
            "magnitude limit",
            "Fainter galaxies host events, but are missing from the analyst's catalogue.",
            {"none": inf},
            numbers=(-10, 100),
            units="mag",
        ),
    ] = inf

    @property
    def observation(self) -> Observation:
        return Observation(**{name: getattr(self, name) for name in OBSERVATION_KEYS})

    @property
    def fully_observed(self) -> Self:
        """The truth with the same events, and a complete catalogue of exact redshifts."""
        return replace(self, **vars(Observation()))


@dataclass(frozen=True)
class OutsidePipeline:
    """A user's own inference code, which takes the place of SirenScale's likelihood."""

    #: module:Class
    plugin: str
    #: Those of the class, as JSON text, which unlike a dict has a hash.
    arguments: str
    #: In seconds, for each call.
    timeout: float

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(json.loads(self.arguments))

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.keywords.items())
        return f"{self.plugin}({arguments})"


@dataclass(frozen=True)
class Analysis(Assumptions):
    """What the analyst assumes."""

    selection: Annotated[
        Literal["exact", "step"],
        Key("detection probability", 'With "step", the threshold applies to the true distance.'),
    ] = "exact"
    gw_likelihood: Annotated[
        Literal["exact", "unnormalized"],
        Key("distance likelihood", '"unnormalized" drops the factor 1 / (sigma_dl × distance).'),
    ] = "exact"
    redshift_likelihood: Annotated[
        Literal["standard", "full"],
        Key(
            "redshift likelihood",
            '"full" averages over the true redshifts after it has multiplied the events.',
        ),
    ] = "standard"
    completeness: Annotated[
        Schechter | Literal["truth"] | None,
        Key(
            "completeness correction",
            "Adds the hosts that a mag_limit hides: with their true mean density, from a "
            "luminosity function, or not at all.",
            {FOLLOW: FOLLOW, "none": None, "mice": MICE},
            table="luminosity_function",
        ),
    ] = FOLLOW
    redshift_prior: Annotated[
        Literal["catalog", "volume", "flat"],
        Key(
            "redshift prior",
            "The prior on an uncertain redshift: the catalogue's own smooth distribution, "
            "uniform in comoving volume, or uniform in redshift.",
        ),
    ] = "catalog"
    mag_limit: Annotated[
        float,
        Key(
            "magnitude limit",
            "The limit beyond which the analyst's completeness correction adds hosts.",
            {"none": inf},
            numbers=(-10, 100),
            units="mag",
        ),
    ] = inf
    pipeline: Annotated[
        OutsidePipeline | None,
        Key(
            "pipeline",
            "Whose code infers H0: SirenScale's, or your own.",
            {"sirenscale": None},
            table="pipeline",
        ),
    ] = None

    @property
    def is_full(self) -> bool:
        """Whether the full likelihood is asked for, and differs from the standard one."""
        return self.redshift_likelihood == "full" and self.redshift_error.sigma > 0

    @property
    def has_jumps(self) -> bool:
        """Whether the likelihood jumps at each H0 that brings a galaxy within the threshold."""
        return self.selection == "step" and not self.redshift_error.sigma

    def conflict(self) -> str | None:
        """Why these assumptions cannot be analysed together, or None if they can."""
        if self.redshift_error.outlier_fraction and not self.redshift_error.sigma:
            return "An analysis with outlier_fraction needs a sigma above 0."
        if len(self.ranges) > MAX_RANGES:
            return (
                f"An analysis can fit at most {MAX_RANGES} parameters besides H0, but this one has "
                f"ranges in {', '.join(own.name for own in self.ranges)}. Fix some of them."
            )
        if self.selection == "step" and (moving := self.ranges_of("Om0", "w0", "Xi0")):
            return (
                f'selection = "step" does not combine with a range in {moving[0].name}, which '
                "would move the steps of the likelihood."
            )
        papers_only = {
            'selection = "step"': self.selection == "step",
            'gw_likelihood = "unnormalized"': self.gw_likelihood == "unnormalized",
            'redshift_likelihood = "full"': self.redshift_likelihood == "full",
        }
        for other, used in papers_only.items():
            if used and self.snr_detector:
                return (
                    f"{other} does not combine with a detector: it is defined for events that have "
                    'one observed distance. Leave it out, or use detector = "distance".'
                )
        others = {
            'selection = "step"': self.selection == "step",
            'a completeness other than "none"': self.completeness is not None,
            f"a range in {', '.join(str(own.place[0]) for own in self.ranges)}": bool(self.ranges),
        }
        for other, used in others.items():
            if used and self.is_full:
                return f'redshift_likelihood = "full" does not combine with {other}.'
        exponent = self.f_rate.luminosity_exponent()
        if isinstance(self.completeness, Schechter) and exponent is None:
            return (
                "completeness from a luminosity function needs host weights that are a power of "
                "the luminosity, as it says nothing of the missing galaxies' other columns. In a "
                "study, leave completeness out to add their true mean density."
            )
        return None


TRUTH = keys_of(Truth)
ANALYSIS = keys_of(Analysis)
OBSERVATION_KEYS = tuple(each.name for each in fields(Observation))
