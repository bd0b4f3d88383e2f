"""Found injections: simulated signals, from a known distribution, that pass the threshold.

The detected share of any population is then Σ (its density / the injections' density) / tried. The
injections are drawn in the detector's frame, so the same ones serve for every cosmology.
"""

from typing import Any

import numpy as np
from scipy import stats

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.masses import Masses, component_masses
from sirenscale.physics.snr_detector import SnrDetector

# Most injections go where detected mergers are. This share is spread more widely, so that an
# unusual population is covered too. For gwtc3 their effective number is then a seventh of all.
_WIDE_SHARE = 0.2
# The chirp mass is uniform in its logarithm, from m_min to m_max times these factors. The wide
# range covers the mass model out to z = 10, and leaves room for a pipeline that varies it.
_USUAL_MASSES, _WIDE_MASSES = (1.0, 1.5), (0.5, 15.0)
# Distances are counted in that at which the best-oriented binary just reaches the threshold. They
# follow gamma distributions with these shapes and scales. Sources that are uniform in volume are
# detected at 0.4 ± 0.17, and the wide distribution also reaches the nearest and the farthest.
_USUAL_DISTANCES, _WIDE_DISTANCES = (5, 0.09), (1, 0.3)
_BATCH = 2**15


def found_injections(
    detector: SnrDetector,
    threshold: float,
    masses: Masses,
    least_mass_ratio: float,
    count: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Injects until `count` are found. Asking for more leaves the first ones as they are."""
    batches: list[dict[str, Floats]] = []
    places: list[Ints] = []  # of the found ones, among all that were tried
    while sum(map(len, places)) < count:
        drawn = _inject(detector, threshold, masses, least_mass_ratio, rng)
        found = np.flatnonzero(drawn["snr"] > threshold)
        places.append(_BATCH * len(places) + found)
        batches.append({name: values[found] for name, values in drawn.items()})
    columns = {name: np.concatenate([each[name] for each in batches])[:count] for name in drawn}
    return columns | {"tried": int(np.concatenate(places)[count - 1]) + 1}


def _inject(
    detector: SnrDetector,
    threshold: float,
    masses: Masses,
    least_mass_ratio: float,
    rng: np.random.Generator,
) -> dict[str, Floats]:
    """One batch of injections, found or not."""
    ends = np.log(np.multiply([_USUAL_MASSES, _WIDE_MASSES], (masses.m_min, masses.m_max)))
    log_mass, of_mass = _mixture([stats.uniform(low, high - low) for low, high in ends], rng)
    gammas = [stats.gamma(shape, 0, scale) for shape, scale in (_USUAL_DISTANCES, _WIDE_DISTANCES)]
    relative_distance, of_distance = _mixture(gammas, rng)
    ratio = np.sqrt(rng.uniform(least_mass_ratio**2, 1, _BATCH))
    of_ratio = 2 * ratio / (1 - least_mass_ratio**2)

    mass_1, mass_2 = component_masses(np.exp(log_mass), ratio)
    reach = np.exp(detector.log_loudness(log_mass)) / threshold
    return {
        "mass_1": mass_1,
        "mass_2": mass_2,
        "dl": relative_distance * reach,
        "ra": rng.uniform(0, 360, _BATCH),
        "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, _BATCH))),
        "snr": rng.beta(2, 4, _BATCH) * threshold / relative_distance + rng.standard_normal(_BATCH),
        # The Jacobian from ln M and the mass ratio to the two masses is 1 / mass_1².
        "density": of_mass * of_ratio / mass_1**2 * of_distance / reach,
    }


def _mixture(parts: list[Any], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A batch of draws from a usual and a wide distribution of SciPy, and the mixture's density."""
    usual, wide = parts
    is_wide = rng.random(_BATCH) < _WIDE_SHARE
    values = np.where(is_wide, wide.rvs(_BATCH, rng), usual.rvs(_BATCH, rng))
    return values, _WIDE_SHARE * wide.pdf(values) + (1 - _WIDE_SHARE) * usual.pdf(values)
