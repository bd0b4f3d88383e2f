"""The named models of a study file, and the physics that each stands for."""

import inspect
import json
from collections.abc import Iterator, Mapping
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, JsonValue, model_validator

from sirenscale.errors import InputError
from sirenscale.physics.assumptions import OutsidePipeline
from sirenscale.physics.hosts import HostModel, Plugin, PowerLaw
from sirenscale.physics.luminosity import MICE, Schechter
from sirenscale.physics.masses import Masses
from sirenscale.physics.ranges import WithRanges
from sirenscale.physics.snr_detector import SnrDetector
from sirenscale.pipelines.pipeline import Pipeline
from sirenscale.study.file_keys import Column
from sirenscale.study.plugins import PluginName, code_hash, plugin_class
from sirenscale.study.ranges import RangeTable, middles, ranges_in, with_ranges
from sirenscale.study.validation import Table, Word, between

if TYPE_CHECKING:
    from sirenscale.physics.redshift_errors import RedshiftError

Epsilon = Annotated[float, between(-10, 10)]
Gamma = Annotated[float, between(-20, 20)]
ShortestDelay = Annotated[float, between(1, 5000, "Myr")]
DelaySlope = Annotated[float, between(-4, 2)]
PhiStar = Annotated[float, between(1e-8, 10)]
MStar = Annotated[float, between(-26, -15, "mag")]
FaintSlope = Annotated[float, between(-2, 2)]
MFaint = Annotated[float, between(-26, -5, "mag")]
Evolution = Annotated[float, between(-3, 3)]
Mass = Annotated[float, between(0.1, 1000, "solMass")]
PrimarySlope = Annotated[float, between(-5, 12)]
SecondarySlope = Annotated[float, between(-4, 12)]
Rise = Annotated[float, between(0, 100, "solMass")]
Fraction = Annotated[float, between(0, 1)]


def _corners(table: Table) -> Iterator[dict[str, float]]:
    """The keys of a table, for each combination of the ends of its ranges."""
    ends = [(own.min, own.max) if isinstance(own, RangeTable) else (own,) for _, own in table]
    return (dict(zip(dict(table), values, strict=True)) for values in product(*ends))


class Delay(Table):
    t_min_myr: ShortestDelay | RangeTable[ShortestDelay] = 50
    """The shortest delay from star formation to merger, in Myr."""
    slope: DelaySlope | RangeTable[DelaySlope] = -1
    """The power law of the delays."""


class HostTable(Table):
    model_config = ConfigDict(extra="allow")
    place = "[f_rate.NAME]"
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    epsilon: Epsilon | RangeTable[Epsilon] | None = None
    """Weights go as luminosity to this power. Left out, it is 0."""
    gamma: Gamma | RangeTable[Gamma] | None = None
    """The exponent of the merger rate's rise with redshift. Left out, the rate is constant."""
    delay: Delay | None = None
    """The merger rate from star formation and a delay law, instead of gamma."""
    column: Annotated[Column, AfterValidator(lambda column: str(column))] | None = None
    """A catalogue column, by its name or number, that takes the place of the luminosity."""
    log10: bool | None = None
    """Whether that column holds the logarithm."""
    plugin: PluginName | None = None
    """module:Class of a sirenscale.HostModel. The table's other keys are its arguments."""

    @classmethod
    def takes_any_key(cls, data: Mapping[str, Any]) -> bool:
        return "plugin" in map(str.lower, data)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if self.plugin:
            if ranges_in(self):
                raise ValueError("a plugin's arguments cannot be ranges")
        elif self.gamma is not None and self.delay is not None:
            raise ValueError("give gamma or delay, not both")
        elif self.column is not None and not self.epsilon:
            raise ValueError("a column needs an epsilon other than 0, such as epsilon = 1")
        elif self.log10 and self.column is None:
            raise ValueError("log10 needs a column")
        return self

    def build(self) -> HostModel | WithRanges[HostModel]:
        given = self.model_dump(exclude_none=True, exclude={"plugin"})
        if self.plugin:
            model = plugin_class(self.plugin, HostModel)
            try:
                return Plugin(model(**given))
            except Exception as error:
                raise InputError(
                    f"The plugin {self.plugin} refused its arguments: {error}"
                ) from error
        given = {key: value for key, value in middles(self).items() if key in given}
        if self.delay:
            given["delay"] = tuple(middles(self.delay).values())
        return with_ranges(PowerLaw(**given), self)

    def code_hash(self) -> str:
        return code_hash(self.plugin or "", HostModel)


class PipelineTable(Table):
    model_config = ConfigDict(extra="allow")
    place = "[pipeline.NAME]"
    __pydantic_extra__: dict[str, JsonValue] = Field(init=False)

    plugin: PluginName
    """module:Class of a sirenscale.Pipeline. The keys besides timeout are its arguments."""
    timeout: Annotated[float, between(0.1, 10**7, "s")] = 3600
    """A call of the pipeline fails after so many seconds."""

    @classmethod
    def takes_any_key(cls, data: Mapping[str, Any]) -> bool:
        return True

    def build(self) -> OutsidePipeline:
        """This imports nothing, so a store can be read where the pipeline is not installed."""
        arguments = json.dumps(self.model_extra, sort_keys=True)
        return OutsidePipeline(self.plugin, arguments, self.timeout)

    def code_hash(self) -> str:
        """It also refuses a class that could not be called, without running any of its set-up."""
        kind = plugin_class(self.plugin, Pipeline)  # type: ignore[type-abstract]
        if inspect.isabstract(kind):
            raise InputError(f"The plugin {self.plugin} lacks a method log_likelihood(mock, H0).")
        try:
            inspect.signature(kind).bind(**self.build().keywords)
        except TypeError as error:
            raise InputError(f"The plugin {self.plugin} refused its arguments: {error}.") from None
        return code_hash(self.plugin, Pipeline)


class RedshiftErrorTable(Table):
    place = "[redshift_error.NAME]"

    sigma: Annotated[float, between(0, 0.2)] = 0
    """The standard deviation, before scaling: 0, or at least 0.0001."""
    scaling: Word[Literal["1+z", "z", "constant"]] = "1+z"
    """What sigma is multiplied by, at the true redshift."""
    outlier_fraction: Annotated[float, between(0, 0.9)] = 0
    """The share of galaxies whose observed redshift is a draw from the background."""
    bias: Annotated[float, between(-0.5, 0.5)] = 0
    """Added to every observed redshift."""

    @model_validator(mode="after")
    def _resolvable(self) -> Self:
        if 0 < self.sigma < 1e-4:
            raise ValueError("sigma should be 0, or at least 0.0001")
        return self

    def build(self) -> "RedshiftError":
        from sirenscale.physics.redshift_errors import RedshiftError  # it imports SciPy

        return (
            RedshiftError(**dict(self))
            if self.sigma or self.outlier_fraction or self.bias
            else RedshiftError()
        )


class SchechterTable(Table):
    place = "[luminosity_function.NAME]"

    phi_star: PhiStar | RangeTable[PhiStar] = MICE.phi_star
    """In h³/Mpc³."""
    M_star: MStar | RangeTable[MStar] = MICE.M_star
    """M - 5 log h."""
    alpha: FaintSlope | RangeTable[FaintSlope] = MICE.alpha
    """The slope at the faint end."""
    M_faint: MFaint | RangeTable[MFaint] = MICE.M_faint
    """The faintest galaxy that can host a merger, as M - 5 log h."""
    Q: Evolution | RangeTable[Evolution] = 0
    """The evolution of the luminosities: M_star becomes M_star - Q z."""
    P: Evolution | RangeTable[Evolution] = 0
    """The evolution of the density: phi_star is multiplied by 10^(0.4 P z)."""

    @model_validator(mode="after")
    def _has_galaxies(self) -> Self:
        if any(own["M_faint"] < own["M_star"] - 3 for own in _corners(self)):
            raise ValueError("M_faint should be at most 3 magnitudes brighter than M_star")
        return self

    def build(self) -> Schechter | WithRanges[Schechter]:
        return with_ranges(Schechter(**middles(self)), self)


class DetectorTable(Table):
    place = "[detector.NAME]"

    range_mpc: Annotated[float, between(1, 10**5, "Mpc")] = SnrDetector.range_mpc
    """The whole network's range for neutron stars, in Mpc."""
    turnover_mass: Annotated[float, between(1, 10**5, "solMass")] = SnrDetector.turnover_mass
    """The detector-frame chirp mass above which the horizon stops growing, in solar masses."""
    sigma_mass: Annotated[float, between(0.01, 1)] = SnrDetector.sigma_mass
    """The error of ln chirp mass at an SNR of 8."""
    sigma_theta: Annotated[float, between(0.01, 2)] = SnrDetector.sigma_theta
    """The error of the orientation factor at an SNR of 8."""
    area_deg2: Annotated[float, between(1e-3, 10**5, "deg2")] = SnrDetector.area_deg2
    """The median 90% sky area of an event with an SNR of 12."""
    area_scatter: Annotated[float, between(0, 3)] = SnrDetector.area_scatter
    """The standard deviation of the area's natural logarithm."""

    def build(self) -> SnrDetector:
        return SnrDetector(**dict(self))


class MassTable(Table):
    place = "[masses.NAME]"

    alpha: PrimarySlope | RangeTable[PrimarySlope] = Masses.alpha
    """The heavier mass follows a power law with the exponent -alpha."""
    beta: SecondarySlope | RangeTable[SecondarySlope] = Masses.beta
    """The exponent of the lighter mass's power law."""
    m_min: Mass | RangeTable[Mass] = Masses.m_min
    """The least mass, in solar masses."""
    m_max: Mass | RangeTable[Mass] = Masses.m_max
    """The greatest mass."""
    delta_m: Rise | RangeTable[Rise] = Masses.delta_m
    """The range of masses above m_min over which the density rises from 0."""
    peak: Mass | RangeTable[Mass] = Masses.peak
    """The mean of the Gaussian peak in the heavier mass."""
    peak_width: Mass | RangeTable[Mass] = Masses.peak_width
    """Its standard deviation."""
    peak_fraction: Fraction | RangeTable[Fraction] = Masses.peak_fraction
    """The share of the peak, before the rise above m_min is applied."""

    @model_validator(mode="after")
    def _resolvable(self) -> Self:
        where = ", throughout the ranges" if ranges_in(self) else ""
        for masses in (Masses(**own) for own in _corners(self)):
            if masses.m_max < masses.m_min + masses.delta_m:
                raise ValueError(f"m_max should be at least m_min + delta_m{where}")
            # The tables of `physics.masses` resolve nothing sharper than this.
            if masses.delta_m < 0.05 * masses.m_min:
                raise ValueError(
                    f"delta_m should be at least 5% of m_min{where}, for a smooth edge"
                )
            if masses.peak_fraction and not masses.m_min <= masses.peak <= masses.m_max:
                raise ValueError(
                    f"peak should lie between m_min and m_max{where}, or peak_fraction be 0"
                )
            if masses.peak_fraction and masses.peak_width < 0.02 * masses.peak:
                raise ValueError(f"peak_width should be at least 2% of peak{where}")
        return self

    def build(self) -> Masses | WithRanges[Masses]:
        return with_ranges(Masses(**middles(self)), self)
