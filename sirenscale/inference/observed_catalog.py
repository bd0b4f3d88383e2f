"""The catalogue that the analyst has of one line of sight."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, TypeVar

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.cache import Cache, HasSize, Result
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_errors import EXACT, RedshiftError
from sirenscale.physics.smooth_density import MeanPopulation

_Made = TypeVar("_Made", bound=HasSize, covariant=True)


@dataclass(frozen=True, eq=False)
class ObservedCatalog:
    """The galaxies that the analyst sees, and how they were observed."""

    galaxies: Galaxies
    #: The catalogue's own cosmology, to which its counts, volumes and magnitudes belong.
    cosmology: Cosmology
    limit: MagnitudeLimit | None = None
    #: All galaxies, with those that the `limit` hides. It is None for a user's own arrays, whose
    #: redshifts are observed ones. Only smooth fits may be made of it.
    complete: Galaxies | None = None
    #: The mean population, where the galaxies come from a built-in universe.
    population: MeanPopulation | None = None
    #: The errors with which each realization observes the redshifts of `galaxies` afresh.
    error: RedshiftError = EXACT
    #: Takes a realization's number to the generator for those errors.
    generator: Callable[[int], np.random.Generator] | None = None

    @property
    def depth(self) -> float:
        return self.galaxies.z_range[1]

    @cached_property
    def _observe(self) -> Callable[[np.random.Generator], Floats]:
        return self.error.observer(self.galaxies.z, self.depth, self.cosmology)

    def observed(self, realization: int) -> Floats:
        """The redshifts that the analyst has in a realization."""
        if self.error == EXACT:
            return self.galaxies.z
        assert self.generator is not None
        return self._observe(self.generator(int(realization)))


class Recipe(Protocol[_Made]):
    """A frozen object that computes something from a catalogue.

    It is the key under which the result is cached. It can use nothing but its own fields, so two
    analyses never share a result by mistake.
    """

    def make(self, catalog: ObservedCatalog) -> _Made: ...

    def __hash__(self) -> int: ...


@dataclass(frozen=True)
class CachedCatalog:
    """A catalogue that is loaded only when something is wanted that is not in the cache.

    Isotropic events span more galaxies than memory holds at once, but what an analysis makes of
    them is small.
    """

    load: Callable[[], ObservedCatalog]
    #: Tells this catalogue from the others in the `cache`.
    name: Hashable
    cache: Cache
    #: Whether each realization has observed redshifts of its own.
    varies: bool = False

    def get(self, recipe: Recipe[Result]) -> Result:
        return self.cache.get((self.name, recipe), lambda: recipe.make(self.load()))
