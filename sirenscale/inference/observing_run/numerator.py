"""Each event's numerator as a curve along ln H0, with an estimate of its error.

N(H0) = Σ_j w_j S(pixel of j) ∫ dm p(m) p(chirp_mass | M) F(ρ / θ)
"""

from copy import copy
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sirenscale.inference.observing_run import sums
from sirenscale.inference.observing_run.event_kernels import (
    DEVIATIONS,
    EventKernels,
    blurred_masses,
    mass_step,
)
from sirenscale.inference.observing_run.host_density import Discs, HostDensity
from sirenscale.inference.observing_run.selection import DetectedWeight
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.masses import Masses
from sirenscale.physics.snr_detector import SnrDetector

# Nodes beyond the hosts' span: two that a B-spline reaches, and four that sharpening does.
_SPILL = 2 + splines.SHARPENING_MARGIN
_BOUND_LEVEL = 1  # of the whole sky's hosts, where they only bound an error


class EventCurves(NamedTuple):
    """Each array is (event, node of ln H0)."""

    #: ln N. Where N is too small for this try to tell, it is an upper bound.
    log_values: Floats
    errors: Floats
    #: The share of N that is only that bound.
    floor_share: Floats


class Population:
    """The mergers that one analysis expects, and how it takes them to be observed."""

    def __init__(
        self, hosts: HostDensity, masses: Masses, detector: SnrDetector, cosmology: Cosmology
    ) -> None:
        self.hosts, self.masses, self.detector, self.cosmology = hosts, masses, detector, cosmology
        self.selection = DetectedWeight(hosts, masses, detector, cosmology)
        self._first_node, weight = hosts.total(_BOUND_LEVEL)
        self.total_weight = float(weight.sum())
        # In this unit the smallest terms that double precision holds are the same for any weights.
        self._unit = self.total_weight * 1e-30
        self._nearer = np.append(0, weight.cumsum()) / self._unit
        self.log_unit = float(np.log(self._unit))

    def seen_through(self, hosts: HostDensity) -> "Population":
        """With other `hosts` in the events' numerators, and the same selection."""
        changed = copy(self)
        changed.hosts = hosts
        return changed

    def host_nodes(self, level: int) -> tuple[int, int]:
        """The first and the last node of ln D that can hold any weight."""
        low, high = np.array(self.hosts.span) // splines.step(level)
        return int(low) - _SPILL, int(high) + _SPILL

    def curves(
        self,
        kernels: EventKernels,
        discs: Discs,
        events: Ints,
        level: int,
        refinement: int,
        H0_nodes: Ints,
    ) -> EventCurves:
        """For the `events` of `discs`, whose kernels these are. N is in units of exp(log_unit)."""
        lowest, highest = self.host_nodes(level)
        last = kernels.first + np.diff(kernels.starts) - 1
        near = (H0_nodes[0] - last + kernels.shift[:, 0]).astype(np.intp).clip(lowest, highest)
        far = (H0_nodes[-1] - kernels.first + kernels.shift[:, -1]).astype(np.intp)
        margin = splines.SHARPENING_MARGIN
        starts = np.append(0, np.cumsum(far.clip(near, highest) - near + 1 + 2 * margin))
        hosts = self.hosts.towards(
            discs, events, np.full(len(events), level), near - margin, starts
        )
        taps = np.tile(splines.sharpening() / self._unit, (len(events), 1))

        step = mass_step(self.detector, level)
        table = blurred_masses(self.masses, step)
        lightest = kernels.log_mass - step * (kernels.shift.shape[1] // 2)
        lightest = (lightest - table.start) / table.spacing
        redshifts = _log_stretch(self.cosmology, level, lowest, highest) / table.spacing
        values, totals = sums.numerators(
            sums.sharpen(hosts, starts, taps),
            starts - 2 * margin * np.arange(len(starts)),
            near - lowest,
            redshifts,
            table.density,
            table.stride,
            lightest,
            kernels.mass_weight,
            kernels.shift,
            kernels.curves,
            kernels.starts,
            kernels.first + lowest,
            H0_nodes,
        )

        # Two kinds of terms were left out: those in the far tail of a Gaussian, and the hosts that
        # are nearer than F's last entry. The whole sky's hosts bound the weight of the second kind.
        cut = H0_nodes[-1] - last
        coarse = (cut * 2.0 ** (_BOUND_LEVEL - level)).astype(np.intp) - self._first_node + 3
        nearer = self._nearer[coarse.clip(0, len(self._nearer) - 1)] * (cut > lowest)
        # In those near hosts, the source is no lighter than this entry of the table.
        entry = (lightest - redshifts[(cut - lowest).clip(0, len(redshifts) - 1)]).astype(np.intp)
        nearer *= table.greatest_above[entry.clip(0, len(table.density) - 1)]
        left_out = totals * table.greatest_above[0] * np.exp(-(DEVIATIONS[refinement] ** 2) / 2)
        left_out += nearer * np.abs(kernels.curves[kernels.starts[1:] - 1])
        floor = (left_out + 1e-300)[:, None]
        values = np.abs(values) + floor
        log_values, share = np.log(values), floor / values
        return EventCurves(log_values, sums.errors(log_values, share), share)


@lru_cache(maxsize=32)
def _log_stretch(cosmology: Cosmology, level: int, first: int, last: int) -> Floats:
    """ln(1 + z) at the nodes of ln D from `first` to `last`."""
    x = splines.step(level) * np.arange(first, last + 1)
    # Inverting the distance is slow, and a line between points this close is good to 1e-7.
    known = x if level < 7 else np.append(np.arange(x[0], x[-1], splines.step(6)), x[-1])
    return np.asarray(np.interp(x, known, np.log1p(cosmology.redshift_at(np.exp(known)))))
