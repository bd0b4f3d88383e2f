"""A lognormal density field along a line of sight, averaged across its width."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import STERADIAN_PER_DEG2
from sirenscale.universes.power_spectrum import cylinder_power

_RADII = 10  # cone radii at which the field is computed; it is interpolated between them


@dataclass(frozen=True, eq=False)
class ConeField:
    """The Gaussian field g = ln(1 + δ) + σ²/2 in cells of equal depth along a cone.

    One white noise is filtered to the spectra of cylinders of several radii. Each cell blends
    the two that are nearest to the cone's radius there, so structure fades as the cone widens.
    """

    filters: Floats  # (radius, wavenumber)
    blend: Floats  # (radius, cell)
    variance: Floats  # σ² of g, (cell,)

    @classmethod
    def through(cls, edges: Floats, area_deg2: float, bias: float) -> Self:
        """For δ with bias² times the linear spectrum, between evenly spaced `edges` in Mpc/h.

        The correlation function of g is ln(1 + ξ), where ξ is that of δ (Coles & Jones 1991).
        """
        depth = edges[1] - edges[0]
        # The transform is periodic: a gap keeps the two ends of the cone apart.
        size = 2 ** int(np.ceil(np.log2(1.25 * len(edges))))
        frequency = np.fft.rfftfreq(size)
        radius = (edges[1:] - depth / 2) * np.sqrt(area_deg2 * STERADIAN_PER_DEG2 / np.pi)
        radii = np.geomspace(radius[0], radius[-1], _RADII)

        power = cylinder_power(2 * np.pi * frequency / depth, radii) * np.sinc(frequency) ** 2
        correlation = np.fft.irfft(bias**2 * power / depth)
        filters = np.sqrt(np.fft.rfft(np.log1p(correlation)).real.clip(0))

        blend = np.array([np.interp(np.log(radius), np.log(radii), row) for row in np.eye(_RADII)])
        kernels = np.fft.irfft(filters)
        covariance = np.einsum("an,bn->ab", kernels, kernels)
        return cls(filters, blend, np.einsum("ac,ab,bc->c", blend, covariance, blend))

    def draw(self, bias: Floats, rng: np.random.Generator) -> Floats:
        """1 + δ = exp(b g - b²σ²/2), whose mean is 1, for tracers of one field.

        `bias` holds each tracer's b, relative to the field's own. Shaped (tracer, cell).
        """
        noise = np.fft.rfft(rng.standard_normal(2 * (self.filters.shape[1] - 1)))
        cylinders = np.fft.irfft(self.filters * noise)[:, : len(self.variance)]
        field = np.einsum("rc,rc->c", self.blend, cylinders)
        density: Floats = np.exp(np.outer(bias, field) - np.outer(bias**2, self.variance) / 2)
        return density
