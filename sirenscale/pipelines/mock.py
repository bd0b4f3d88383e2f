"""One simulated data set, as an analyst would receive it."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sirenscale.errors import InputError
from sirenscale.numerics.arrays import Bools, Floats
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.footprint import Footprint, directions_at
from sirenscale.physics.snr_detector import Observed, SnrDetector

Columns = Mapping[str, NDArray[Any]]

#: The most posterior samples, of all events together, and the most injections. They take 3 GB.
MAX_DRAWS = 50_000_000
# The least mass ratio of samples and injections, as in the analyses of LIGO, Virgo and KAGRA. It is
# lowered for a mass model that allows less.
_LEAST_MASS_RATIO = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Mock:
    """It holds only what an analyst could know: no true host, distance or H0.

    Angles are in degrees, distances in Mpc and masses in solar masses.
    """

    #: The observed distance `dl`. With a detector: `snr`, `chirp_mass`, `theta`, `ra`, `dec` and
    #: `area_deg2`.
    events: Columns
    #: The observed redshift `z`, by which they are sorted, its error `z_error`, and the `weight`
    #: that the analysis gives each as a host. Where they are known: `ra`, `dec`, `mag`, and the
    #: `abs_mag` that follows from the observed redshift.
    galaxies: Columns
    #: The hosts that the analysis adds to the catalogue. At the redshifts `z`, this is their weight
    #: per unit redshift `inside` the footprint, and `outside` it.
    unlisted: Columns
    #: Events were detected below this observed distance; with a detector, above this SNR.
    threshold: float
    #: What the analyst assumes.
    analysis: Analysis
    #: The sky area of the catalogue, if it is known.
    area_deg2: float | None
    #: With a detector, the part of the sky that the catalogue covers.
    footprint: Footprint | None
    #: For a pipeline's own random numbers, and those of `samples`. Each realization has another.
    seed: int
    #: That of `injections`, which all realizations of a line of sight share.
    injection_seed: int

    def __repr__(self) -> str:
        events, galaxies = len(next(iter(self.events.values()))), len(self.galaxies["z"])
        return f"<Mock of {events:,} events and {galaxies:,} galaxies>"

    @property
    def sigma_dl(self) -> float | None:
        """The fractional distance error that the analyst believes in. None with a detector."""
        return None if self.analysis.snr_detector else self.analysis.detector.sigma_dl

    def distance(self, z: ArrayLike, H0: ArrayLike) -> Floats:
        """The luminosity distance in the analysis's cosmology. `z` and `H0` are broadcast."""
        return np.asarray(self.analysis.cosmology.scaled_distance(z) / np.asarray(H0, float))

    def in_footprint(self, ra: Floats, dec: Floats) -> Bools:
        """Whether the catalogue covers each of these positions."""
        self._detector("in_footprint")
        assert self.footprint is not None
        return self.footprint.contains(directions_at(ra, dec))

    def samples(self, count: int) -> dict[str, Floats]:
        """`count` posterior samples of each event, as arrays (event, sample).

        They are the detector-frame `mass_1` and `mass_2`, `dl`, `ra` and `dec`. Their prior is
        isotropic, flat in both masses and proportional to dl². `prior` is its density in mass_1,
        mass_2 and dl, up to a constant.
        """
        from sirenscale.pipelines.samples import posterior_samples  # it imports numba

        detector, events = self._detector("samples"), Observed(**self.events)
        _require_count("samples", count, MAX_DRAWS // max(len(events.snr), 1))
        return posterior_samples(events, detector, self._least_mass_ratio, count, self.seed)

    def injections(self, count: int) -> dict[str, Any]:
        """`count` simulated signals that were detected, for the selection effect.

        They have the detector-frame `mass_1` and `mass_2`, `dl`, `ra`, `dec` and the observed
        `snr`. They were drawn isotropically, and from the normalised `density` in mass_1, mass_2
        and dl. `tried` is the number that was drawn, with those that were not detected.
        """
        from sirenscale.pipelines.injections import found_injections

        detector, rng = self._detector("injections"), np.random.default_rng(self.injection_seed)
        _require_count("injections", count, MAX_DRAWS)
        return found_injections(
            detector, self.threshold, self.analysis.masses, self._least_mass_ratio, count, rng
        )

    @property
    def _least_mass_ratio(self) -> float:
        return min(_LEAST_MASS_RATIO, self.analysis.masses.m_min / self.analysis.masses.m_max)

    def _detector(self, wanted: str) -> SnrDetector:
        if self.analysis.snr_detector is None:
            raise InputError(
                f'mock.{wanted} needs a study with a detector, such as events.detector = "O5". '
                'These events have only mock.events["dl"].'
            )
        return self.analysis.snr_detector


def _require_count(what: str, count: int, most: int) -> None:
    if not (isinstance(count, Integral) and 1 <= count <= most):
        raise InputError(
            f"The number of {what} should be a whole number from 1 to {most:,}, not {count!r}."
        )
