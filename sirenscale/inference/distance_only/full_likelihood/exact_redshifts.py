"""The likelihood with exact redshifts, for the many catalogues that the full likelihood draws."""

from collections.abc import Callable

import numpy as np

from sirenscale.inference.distance_only.events import DistanceEvents
from sirenscale.inference.distance_only.host_sums import log_kernel
from sirenscale.inference.distance_only.standard_likelihood import jacobian
from sirenscale.inference.likelihood import H0Points
from sirenscale.numerics.arrays import AnyFloats, Floats, Ints, batches
from sirenscale.numerics.log_sums import log_sum, log_total, small_exp
from sirenscale.physics.assumptions import Analysis

# What a draw costs in double precision, and what it costs if its sums are so far below those of the
# other draws that `log_sum` takes it alone. Both were measured, in units of the usual cost.
_DOUBLE_COST, _ALONE_COST = 3, 40
_ALONE_BELOW = np.log(1e-110)


class ExactLikelihood:
    """The likelihood of one set of events, for many catalogues on the same redshifts `z`."""

    def __init__(
        self, events: DistanceEvents, z: Floats, analysis: Analysis, points: H0Points, step: float
    ) -> None:
        #: The terms that were summed for draws so far, with slow ones counted several times.
        self.work = 0
        self._interpolate = points.interpolation(step)
        nodes, histogram = self._interpolate.nodes, events.histograms(step)[0]
        u, starts = histogram.products(nodes, step)
        index = np.add.outer(starts, np.arange(len(nodes)))
        distance = analysis.cosmology.scaled_distance(z)
        scaled_thresholds = events.thresholds * np.exp(step * nodes)
        # A row for each sum over the catalogue: first the numerators, and then the denominators.
        self._log_kernel = np.vstack([
            log_kernel(u[:, None], distance, analysis),
            analysis.detector.log_detection_probability(distance, scaled_thresholds[:, None]),
        ])  # fmt: skip
        # Takes the logarithms of the sums over the catalogue to ln L at the nodes.
        self._combine = np.zeros((len(u) + len(nodes), len(nodes)))
        self._combine[index, np.arange(len(nodes))] = histogram.dense(slice(None))[0][:, None]
        self._combine[len(u) :] = -events.n_gw[0] * np.eye(len(nodes))
        self._offset = events.n_gw[0] * jacobian(analysis, nodes, step)

    def log_sums(self, weight: Floats) -> Floats:
        """ln of the sums over one catalogue, as (1, sum)."""
        return log_sum(self._log_kernel, weight[None])

    def peak(self, log_sums: Floats) -> float:
        """The greatest ln L on the nodes."""
        return float(np.max(log_sums @ self._combine + self._offset))

    def variances(
        self, log_sums: Floats, probability: Floats, weight: Floats, rate: Floats
    ) -> Floats:
        """The variance that each galaxy's redshift gives ln L: to first order, at the worst H0."""
        gradient = np.exp(np.minimum(self._log_kernel - log_sums.T, 200)).T @ self._combine
        gradient *= rate[:, None]
        spread = probability @ gradient**2 - (probability @ gradient) ** 2
        return np.asarray(np.maximum(spread.max(axis=1), 0) * weight**2)

    def for_draws(
        self, shared: Floats, used: Ints, scale: Floats, level: float
    ) -> Callable[[Floats], AnyFloats]:
        """A function from host weights (catalogue, used z) to ln L - `level` (catalogue, H0).

        All catalogues also hold hosts of the `shared` weight at each z. `scale` is the greatest
        weight that a galaxy can have at each used z.
        """
        extra = [self.log_sums(shared).T] if shared.any() else []
        columns = np.hstack([self._log_kernel[:, used], *extra])
        scale = np.append(scale, np.ones(len(extra)))
        terms = columns + np.log(scale)
        top = terms.max(axis=1, keepdims=True)
        kernel, combine = small_exp(terms - top).T.copy(), self._combine.astype(np.float32)
        offset = top.T @ self._combine

        def log_likelihood(weight: Floats) -> AnyFloats:
            weight = np.hstack([weight, np.ones((len(weight), len(extra)))])
            # Single precision is twice as fast, but serves only while its floor is far away.
            sums = (weight / scale).astype(np.float32) @ kernel
            self.work += kernel.size * len(weight)
            if sums.mean(axis=0).min() > 1e-12:
                on_nodes = np.log(np.maximum(sums, 1e-35, out=sums)) @ combine + offset
            else:
                log_sums = log_sum(columns, weight)
                alone = (log_sums - log_sums.max(axis=0)).min(axis=1) < _ALONE_BELOW
                self.work += kernel.size * (_DOUBLE_COST * len(weight) + _ALONE_COST * alone.sum())
                on_nodes = log_sums @ self._combine
            on_nodes += self._offset - level
            return self._interpolate(on_nodes.astype(np.float32))

        return log_likelihood

    def integral(self, probability: Floats) -> Floats:
        """ln Σ probability × L for one galaxy at each z."""
        parts = []
        for rows in batches(len(probability), 256):
            on_nodes = self._log_kernel[:, rows].T @ self._combine + self._offset
            on_nodes += np.log(probability[rows, None])
            parts.append(log_total(self._interpolate(on_nodes)))
        return log_total(np.array(parts))
