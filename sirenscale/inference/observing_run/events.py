"""The events of an observing run, with the work on them that several analyses can share."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from sirenscale.inference.observing_run.discs import discs_around
from sirenscale.inference.observing_run.event_kernels import EventKernels
from sirenscale.inference.observing_run.host_density import Discs
from sirenscale.numerics.arrays import Floats, Ints, batches
from sirenscale.physics.snr_detector import Observed, SnrDetector


@dataclass(eq=False)
class RunEvents:
    """The arrays of `observed` have the shape (realization, threshold, event)."""

    observed: Observed
    thresholds: Floats
    #: Increasing. Each posterior takes that many of the first events.
    n_gw: Ints
    #: For bright sirens, the redshifts of their hosts.
    z_host: Floats | None = None
    _kernels: dict[object, EventKernels] = field(default_factory=dict, init=False)

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of the posteriors: (realization, threshold, n_gw)."""
        return len(self.observed.snr), len(self.thresholds), len(self.n_gw)

    def __getitem__(self, rows: Ints | slice) -> Self:
        observed = Observed(*(values[rows] for values in self.observed))
        z_host = None if self.z_host is None else self.z_host[rows]
        return type(self)(observed, self.thresholds, self.n_gw, z_host)

    def by_threshold(self) -> Iterator[Self]:
        for one in batches(len(self.thresholds), 1):
            observed = Observed(*(values[:, one] for values in self.observed))
            z_host = None if self.z_host is None else self.z_host[:, one]
            yield type(self)(observed, self.thresholds[one], self.n_gw, z_host)

    @cached_property
    def flat(self) -> Observed:
        """All events in one row. An event's place in it is its number."""
        return Observed(*(values.ravel() for values in self.observed))

    @cached_property
    def discs(self) -> Discs:
        return discs_around(self.flat.ra, self.flat.dec, self.flat.area_deg2)

    def kernels(
        self,
        events: Ints,
        detector: SnrDetector,
        level: int,
        refinement: int,
        extent: tuple[int, int],
    ) -> EventKernels:
        """Those of the first try are kept: it always asks for all events of a level."""
        key = (detector, level, extent)
        if not refinement and key in self._kernels:
            return self._kernels[key]
        snr, mass, theta = (values[events] for values in self.flat[:3])
        kernels = EventKernels.of(snr, mass, theta, detector, level, refinement, extent)
        if not refinement:
            self._kernels[key] = kernels
        return kernels

    def row_of(self, events: Ints) -> Ints:
        """The first posterior that each of these events enters, in the flattened `shape`."""
        cell, place = np.divmod(events, self.observed.snr.shape[-1])
        return np.asarray(cell * len(self.n_gw) + self.n_gw.searchsorted(place, "right"))
