"""The likelihood of bright sirens in an observing run.

    L(H0) = Π_i ψ(z_i) K_i(z_i, H0) / Σ_j w_j P_det(z_j, H0)

It is that of dark sirens, with each event's own host as its only one. The denominator keeps all
hosts. The factor ψ does not depend on H0, but it matters where the merger rate is fitted.
"""

from dataclasses import dataclass, replace

import numpy as np

from sirenscale.inference.likelihood import Curves, H0Points
from sirenscale.inference.observing_run.events import RunEvents
from sirenscale.inference.observing_run.host_density import Discs, HostDensity
from sirenscale.inference.observing_run.likelihood import RunLikelihood
from sirenscale.numerics import splines
from sirenscale.numerics.arrays import Floats, Ints
from sirenscale.physics.hosts import HostModel, log_rates


@dataclass(frozen=True)
class BrightRunLikelihood(RunLikelihood):
    """Its `population` must have the masses of bright sirens, and the events their `z_host`."""

    model: HostModel

    def curves(self, events: RunEvents, points: H0Points) -> Curves:
        assert events.z_host is not None
        population = self.population()
        x = np.log(population.cosmology.scaled_distance(events.z_host.ravel()))
        hosts = _KnownHosts(population.hosts, x, population.total_weight)
        known = RunLikelihood(self.detector, lambda: population.seen_through(hosts))
        terms = log_rates(self.model, events.z_host) - np.log(hosts.weight)
        level = terms.cumsum(axis=-1)[..., events.n_gw - 1, None]
        return replace(known.curves(events, points), level=level)


@dataclass(frozen=True)
class _KnownHosts:
    """Towards each event lies one host, at its `x` = ln D."""

    whole_sky: HostDensity
    x: Floats
    #: That of each host. If it is that of the whole sky, the bounds on left-out terms still hold.
    weight: float

    @property
    def span(self) -> tuple[float, float]:
        low, high = self.whole_sky.span
        return min(low, self.x.min()), max(high, self.x.max())

    def total(self, level: int) -> tuple[int, Floats]:
        return self.whole_sky.total(level)

    def towards(self, discs: Discs, events: Ints, level: Ints, first: Ints, starts: Ints) -> Floats:
        lowest, shares = splines.shares(self.x[events] * 2.0**level / splines.step(0))
        places = lowest - first + np.arange(4)[:, None]
        inside = (places >= 0) & (places < np.diff(starts))
        nodes = np.zeros(starts[-1])
        nodes[(starts[:-1] + places)[inside]] = self.weight * shares[inside]
        return nodes
