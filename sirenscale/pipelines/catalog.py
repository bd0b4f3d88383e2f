"""The galaxies of a `Mock`, and the hosts that its analysis adds to them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from sirenscale.inference.smooth_hosts import HiddenHosts
from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.panels import MIN_REDSHIFT
from sirenscale.physics.assumptions import Analysis
from sirenscale.physics.galaxies import Galaxies
from sirenscale.physics.hosts import GIVEN_WEIGHT, host_weights, rates
from sirenscale.physics.luminosity import Schechter
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.smooth_density import SmoothDensity

if TYPE_CHECKING:
    from sirenscale.surveys.smooth_hosts import SmoothHosts

# The redshifts in each smooth stretch of the unlisted hosts' table. They are at most 0.5% apart,
# so linear interpolation is good to about 1e-5.
_POINTS = 2000


def as_observed(
    galaxies: Galaxies, z_observed: Floats, at_zero: MagnitudeLimit, analysis: Analysis
) -> dict[str, Floats]:
    """The columns of `Mock.galaxies`. `at_zero` is the catalogue's limit at the magnitude 0.

    Nothing here may betray a true redshift: not the order of the rows, the size of the errors, or
    the difference between the two magnitudes.
    """
    columns, error = dict(galaxies.columns), analysis.redshift_error
    z = np.maximum(z_observed - error.bias, MIN_REDSHIFT)
    if "abs_mag" in columns:
        true_offset = at_zero.absolute(galaxies.z)
        columns.setdefault("mag", columns["abs_mag"] - true_offset)
        columns["abs_mag"] = columns["abs_mag"] + (at_zero.absolute(z) - true_offset)
    weight = host_weights(analysis.f_rate, replace(galaxies, z=z, columns=columns))
    if not error.sigma:  # Otherwise a galaxy may be a host wherever it is observed.
        weight = weight * ((z > MIN_REDSHIFT) & (z < analysis.z_max))
    table = columns | {"z": z_observed, "z_error": error.width(z), "weight": weight}
    order = np.argsort(z_observed, stable=True)
    internal = ("z_observed", GIVEN_WEIGHT)
    return {name: table[name][order] for name in sorted(table) if name not in internal}


def hidden_hosts(analysis: Analysis) -> HiddenHosts:
    """The recipe for the hosts that an analysis adds to one line of sight."""
    function = analysis.completeness if isinstance(analysis.completeness, Schechter) else None
    return HiddenHosts(function, analysis.f_rate.factors()[0], analysis.mag_limit)


def unlisted_on_lines(hidden: Sequence[SmoothDensity], analysis: Analysis) -> dict[str, Floats]:
    """`Mock.unlisted` in the papers' model. The weights have the shape (line of sight, z)."""
    if not hidden:
        return _no_hosts()
    ends = np.minimum([each.z_range for each in hidden], analysis.z_max).clip(MIN_REDSHIFT)
    z = np.geomspace(ends.min(), ends.max(), _POINTS)
    inside = np.array([each(z)[0] for each in hidden]) * rates(analysis.f_rate, z)
    return {"z": z, "inside": inside, "outside": np.zeros_like(inside)}


def unlisted_on_the_sky(hosts: "SmoothHosts | None") -> dict[str, Floats]:
    """`Mock.unlisted` with a detector."""
    if hosts is None:
        return _no_hosts()
    # The density may jump at a break, so the table has a point just beside it on either side.
    low, high = hosts.breaks[:-1] * (1 + 1e-9), hosts.breaks[1:] * (1 - 1e-9)
    z = np.geomspace(low, high, _POINTS, axis=1).ravel()
    (inside, outside), share = 4 * np.pi * hosts.density(z), hosts.footprint.sky_fraction
    return {"z": z, "inside": share * inside, "outside": (1 - share) * outside}


def _no_hosts() -> dict[str, Floats]:
    return {"z": np.array([MIN_REDSHIFT, 1.0]), "inside": np.zeros(2), "outside": np.zeros(2)}
