"""The smooth hosts that make up for all that a survey does not list.

With `hosts = "everywhere"`, the mean density of hosts is the same in all directions, and has no
step in redshift. Within the survey's range it is that of the galaxies that are seen, plus that of
those which a magnitude limit hides. Where a file thins out, it is raised to the file's own full
density. Nearer and farther than the survey's range, it keeps the value that it has at that end.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.smooth_density import SmoothDensity
from sirenscale.surveys.mocks_and_files import SurveyCatalog
from sirenscale.surveys.smooth_hosts import FARTHEST_HOST, NEAREST_HOST, SmoothHosts


@dataclass(frozen=True, eq=False)
class MeanHosts:
    """The mean host weight in a survey, before the merger rate is applied."""

    catalog: SurveyCatalog
    #: Of the galaxies that the analyst sees, and of those that a limit hides.
    seen: SmoothDensity
    hidden: SmoothDensity
    #: The least weight per (Mpc/h)³ that there is anywhere.
    floor: float

    def per_volume(self, z: Floats) -> Floats:
        """As (4, z): the seen hosts, the hidden ones, the rest in the footprint, and all hosts."""
        low, high = self.catalog.z_range
        nearest = z.clip(max(low, NEAREST_HOST), high)
        solid_angle = 4 * np.pi * self.catalog.footprint.sky_fraction
        volume = solid_angle * self.catalog.cosmology.volume_element(nearest)
        seen, hidden = self.seen(nearest)[0] / volume, self.hidden(nearest)[0] / volume
        total = np.maximum(seen + hidden, self.floor)
        seen, hidden = (np.where((z >= low) & (z <= high), each, 0) for each in (seen, hidden))
        return np.array([seen, hidden, total - (seen + hidden), total])

    def smooth(
        self,
        rate: Callable[[Floats], Floats],
        z_max: float,
        *,
        seen: bool = False,
        hidden: bool,
        everywhere: bool,
    ) -> SmoothHosts | None:
        """The `seen` and the `hidden` hosts if they are asked for, and the rest if `everywhere`."""
        low, high = (NEAREST_HOST, FARTHEST_HOST) if everywhere else self.catalog.z_range
        low, high = max(low, NEAREST_HOST), min(high, z_max)
        parts = np.array([[seen, hidden, everywhere, 0], [0, 0, 0, everywhere]], float)

        def density(z: Floats) -> Floats:
            factor = self.catalog.cosmology.volume_element(z) * rate(z)
            return np.asarray(parts @ self.per_volume(z) * factor)

        if high <= low or not density(np.geomspace(low, high, 4000)).any():
            return None
        breaks = np.unique(np.clip([low, *self.catalog.z_range, high], low, high))
        return SmoothHosts(self.catalog.footprint, density, breaks)
