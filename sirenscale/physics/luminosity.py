"""Luminosity functions."""

from dataclasses import dataclass, replace

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_legendre

LN_L_PER_MAG = 0.4 * np.log(10)


@dataclass(frozen=True)
class Schechter:
    """dn = φ* x^α e^(-x) dx with x = L/L*, for galaxies brighter than `M_faint` (Schechter 1976).

    `phi_star` is in h³/Mpc³, and magnitudes are M - 5 log h. At the redshift z, M* has become
    M* - Q z and φ* has become φ* 10^(0.4 P z) (Lin et al. 1999), while `M_faint` stays. Only
    `faint_weight_at` takes a redshift. The other methods are for z = 0.
    """

    phi_star: float
    M_star: float
    alpha: float
    M_faint: float
    Q: float = 0.0
    P: float = 0.0

    def luminosity(self, abs_mag: Floats | float) -> Floats:
        """x = L/L*."""
        x: Floats = np.exp(LN_L_PER_MAG * (self.M_star - np.asarray(abs_mag, float)))
        return x

    def per_magnitude(self, abs_mag: Floats, epsilon: float = 0.0) -> Floats:
        """x^ε dn/dM in h³/Mpc³ per magnitude, without the cut at `M_faint`."""
        ln_x = LN_L_PER_MAG * (self.M_star - abs_mag)
        shape: Floats = np.exp((self.alpha + epsilon + 1) * ln_x - np.exp(ln_x))
        return float(self.phi_star * LN_L_PER_MAG) * shape

    def faint_weight(self, limit: Floats, epsilon: float) -> Floats:
        """φ* ∫ x^(α+ε) e^(-x) dx over the galaxies fainter than `limit`, in h³/Mpc³.

        A limit of -inf gives all galaxies, and one at or beyond `M_faint` gives 0. The integral
        is summed in panels from the faint end, which holds for any sign of α + ε + 1 and loses
        no digits to a difference of incomplete gamma functions.
        """
        power = abs(self.alpha + epsilon + 1)
        x_faint = float(self.luminosity(self.M_faint))
        # The integrand is negligible beyond `depth`, and changes by a few e-folds in a panel.
        depth = np.log1p((60 + 3 * power) / x_faint) / LN_L_PER_MAG
        step = 1 / (4 + power + x_faint)

        def integrand(above_faint: Floats) -> Floats:
            return self.per_magnitude(self.M_faint - above_faint, epsilon)

        edges = step * np.arange(depth // step + 2)
        below = np.append(0.0, np.cumsum(gauss_legendre(integrand, edges[:-1], edges[1:], 6)))
        span = np.clip(self.M_faint - np.asarray(limit, float), 0, depth)
        panel = np.searchsorted(edges, span, side="right") - 1
        weight: Floats = below[panel] + gauss_legendre(integrand, edges[panel], span, 6)
        return weight

    def faint_weight_at(self, z: Floats, limit: Floats, epsilon: float) -> Floats:
        """`faint_weight` at the redshifts `z`, each with its own `limit`.

        The weight x^ε is still in units of today's L*, so it grows as galaxies brighten.
        """
        shift = self.Q * z
        # Brightening all galaxies is the same as moving both ends of the integral the other way.
        ends = np.minimum(limit, self.M_faint) + shift, self.M_faint + shift
        deeper = replace(self, M_faint=float(np.max(ends[1], initial=self.M_faint)))
        beyond_limit, beyond_faintest = (deeper.faint_weight(end, epsilon) for end in ends)
        growth = np.exp(LN_L_PER_MAG * (self.P * z + epsilon * shift))
        return np.asarray(growth * np.maximum(beyond_limit - beyond_faintest, 0))


#: The r-band luminosity function of the MICE v1 catalogue.
MICE = Schechter(phi_star=0.0149, M_star=-20.44, alpha=-1.05, M_faint=-18.9)
