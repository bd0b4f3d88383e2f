"""Found injections: simulated signals, from a known distribution, that pass the threshold.

The detected share of any population is then Σ (its density / the injections' density) / tried. The
injections are drawn in the detector's frame, so the same ones serve for every cosmology.
"""

from typing import Any

import numpy as np

from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.masses import Masses, component_masses
from sirenscale.physics.snr_detector import SnrDetector

# The chirp mass is uniform in its logarithm, from m_min to m_max times these factors. That covers
# the mass model out to z = 10, and leaves room for a pipeline that varies it.
_MASS_FACTORS = (0.5, 15.0)
# The distance is exponential, so that no distance is left out. Its mean is this share of the
# distance at which the best-oriented binary just reaches the threshold. Sources that are uniform in
# volume are detected at about that mean distance.
_MEAN_DISTANCE = 0.35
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
    low, high = np.log(np.multiply(_MASS_FACTORS, (masses.m_min, masses.m_max)))
    log_mass = rng.uniform(low, high, _BATCH)
    mass_1, mass_2 = component_masses(np.exp(log_mass), rng.uniform(least_mass_ratio, 1, _BATCH))
    loudness = np.exp(detector.log_loudness(log_mass))
    mean_distance = _MEAN_DISTANCE * loudness / threshold
    distance = rng.exponential(mean_distance)
    # The Jacobian from ln M and the mass ratio to the two masses is 1 / mass_1².
    density = 1 / ((high - low) * (1 - least_mass_ratio) * mass_1**2)
    return {
        "mass_1": mass_1,
        "mass_2": mass_2,
        "dl": distance,
        "ra": rng.uniform(0, 360, _BATCH),
        "dec": np.degrees(np.arcsin(rng.uniform(-1, 1, _BATCH))),
        "snr": rng.beta(2, 4, _BATCH) * loudness / distance + rng.standard_normal(_BATCH),
        "density": density * np.exp(-distance / mean_distance) / mean_distance,
    }
