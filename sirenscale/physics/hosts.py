"""Host models: how likely each galaxy is to host a merger (Perna et al. 2025, Eq. 8)."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Floats, apply_in_batches
from sirenscale.physics.delay import delayed_rate
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.luminosity import LN_L_PER_MAG, MICE

#: A catalogue column of this name multiplies the weights of any model.
GIVEN_WEIGHT = "(weight)"

Rate = Callable[[Floats], Floats | float]

# These errors in a user's model are mistakes in its code, which trying again would not mend.
_MISTAKES = (ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError)


class HostModel:
    """A galaxy hosts mergers in proportion to `weight` × `rate`, which a subclass overrides.

    The two are kept apart because an uncertain redshift spreads a galaxy over many z, and the rate
    is then taken at each of them.
    """

    @property
    def columns(self) -> tuple[str, ...]:
        """The catalogue columns that `weight` reads. "abs_mag" is M - 5 log h."""
        return ()

    def weight(self, galaxies: Mapping[str, Floats]) -> Floats | float:
        """The factor that depends on a galaxy's own properties, for each galaxy."""
        return 1.0

    def rate(self, z: Floats) -> Floats | float:
        """The factor ψ(z) that depends on redshift."""
        return 1.0

    def factors(self) -> tuple["HostModel", Rate]:
        """Splits the model into one to apply to each galaxy, and a rate to apply after binning.

        Only a smooth rate may wait until the galaxies are binned. Models that differ in nothing
        else then share the binned galaxies.
        """
        return self, HostModel().rate

    def luminosity_exponent(self) -> float | None:
        """ε if `weight` is (L/L*)^ε, and otherwise None. A luminosity function needs it."""
        return 0.0 if type(self).weight is HostModel.weight else None


@dataclass(frozen=True)
class PowerLaw(HostModel):
    """w = ψ(z) (L/L*)^ε, with ψ = (1+z)^(γ-1) / (1 + (z/2)^3.82) (Perna et al. 2025, Eq. 17).

    Without `gamma` ψ is 1, or that of the `delay` law (t_min in Myr, slope). A `column` takes the
    place of L/L*; with `log10` it holds the logarithm.
    """

    epsilon: float = 0.0
    gamma: float | None = None
    delay: tuple[float, float] | None = None
    column: str | None = None
    log10: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column or "abs_mag",) if self.epsilon else ()

    def weight(self, galaxies: Mapping[str, Floats]) -> Floats | float:
        if not self.epsilon:
            return 1.0
        if self.column is None:
            return apply_in_batches(self._luminosity_weight, galaxies["abs_mag"])
        values = galaxies[self.column]
        if self.log10:
            return 10 ** (self.epsilon * values)
        return np.where(values < 0, np.nan, np.abs(values) ** self.epsilon)

    def rate(self, z: Floats) -> Floats | float:
        if self.delay is not None:
            return delayed_rate(z, *self.delay)
        return 1.0 if self.gamma is None else apply_in_batches(partial(_fitted_rate, self.gamma), z)

    def _luminosity_weight(self, abs_mag: Floats) -> Floats:
        exponent = (abs_mag - MICE.M_star) * (-LN_L_PER_MAG * self.epsilon)
        # Single precision is faster, and overflows only beyond an exponent of 88.
        single = exponent.astype(np.float32)
        return np.asarray(np.exp(single if np.abs(single).max() < 80 else exponent))

    def factors(self) -> tuple[HostModel, Rate]:
        return replace(self, gamma=None, delay=None), self.rate

    def luminosity_exponent(self) -> float | None:
        return self.epsilon if self.column is None else None


def _fitted_rate(gamma: float, z: Floats) -> Floats:
    """ψ(z) of Perna et al. 2025, Eq. 17, in the faster single precision."""
    single = z.astype(np.float32)
    rise = np.exp((gamma - 1) * np.log(1 + single))
    return np.asarray(rise / (1 + np.exp(3.82 * np.log(single / 2))))


@dataclass(frozen=True, eq=False)
class Plugin(HostModel):
    """Wraps a user's model, so that it can be the key of a cache even if it has no hash."""

    model: HostModel

    def __repr__(self) -> str:
        return type(self.model).__name__

    @property
    def columns(self) -> tuple[str, ...]:
        given: str | Iterable[str] = self.model.columns
        return (given,) if isinstance(given, str) else tuple(given)

    def weight(self, galaxies: Mapping[str, Floats]) -> Floats | float:
        # The user's code gets copies, because other models read the same columns.
        return self.model.weight({name: galaxies[name].copy() for name in self.columns})

    def rate(self, z: Floats) -> Floats | float:
        return self.model.rate(z.copy())

    def luminosity_exponent(self) -> float | None:
        return self.model.luminosity_exponent()


#: The host models that a study can name without defining them.
BUILT_IN: dict[str, HostModel] = {
    "uniform": PowerLaw(),
    "fiducial": PowerLaw(epsilon=2.25, gamma=1.82),
    "no_luminosity": PowerLaw(gamma=1.82),
    "no_redshift": PowerLaw(epsilon=2.25),
}


def hashable(model: HostModel) -> HostModel:
    """The model in a form that can be the key of a cache. A plain dataclass has no hash."""
    return model if type(model) is PowerLaw else Plugin(model)


def own_weights(model: HostModel, galaxies: Galaxies) -> Floats:
    """`weight` for each galaxy, times the number of galaxies that it stands for."""
    weight = _checked(partial(model.weight, galaxies.columns), len(galaxies), model)
    if GIVEN_WEIGHT in galaxies.columns:
        weight = weight * galaxies.columns[GIVEN_WEIGHT]
    return weight if galaxies.kept == 1 else weight / galaxies.kept


def rates(model: HostModel, z: Floats) -> Floats:
    """`rate` at each redshift."""
    return _checked(partial(model.rate, z), len(z), model)


def log_rates(model: HostModel, z: Floats) -> Floats:
    """ln `rate` at redshifts of any shape. It stays finite where the rate is 0."""
    return np.log(np.maximum(rates(model, z.ravel()), 1e-300)).reshape(z.shape)


def host_weights(model: HostModel, galaxies: Galaxies) -> Floats:
    """`weight` × `rate` for each galaxy."""
    weight, rate = own_weights(model, galaxies), rates(model, galaxies.z)
    # A rate that is the number 1 needs no pass over the galaxies.
    return weight if rate.strides == (0,) and np.all(rate[:1] == 1) else weight * rate


def _checked(factor: Callable[[], Floats | float], size: int, model: HostModel) -> Floats:
    """Calls a model's `weight` or `rate`, and refuses a result that cannot be `size` weights."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(factor(), float)
    except _MISTAKES as error:
        raise InputError(f"{model} failed with {error!r}.") from error
    if values.shape not in ((), (size,)):
        raise InputError(f"{model} returned weights of shape {values.shape} for {size} galaxies.")
    if values.size and not (values.min() >= 0 and values.max() < 1e250):
        raise InputError(f"{model} returned weights that are negative or not finite.")
    return np.broadcast_to(values, size)
