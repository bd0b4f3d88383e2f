"""The linear matter power spectrum of MICE's cosmology, today."""

from functools import cache

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.cosmology import MICE_OM0

OB0, H, SIGMA_8, N_S = 0.044, 0.7, 0.8, 0.95
_T_CMB = 2.7255  # K


def _shape(k: Floats) -> Floats:
    """k^n_s T(k)², with T free of acoustic wiggles (Eisenstein & Hu 1998, Eqs. 26 to 31)."""
    matter, baryon_share = MICE_OM0 * H**2, OB0 / MICE_OM0
    sound_horizon = 44.5 * np.log(9.83 / matter) / np.sqrt(1 + 10 * (OB0 * H**2) ** 0.75)  # Mpc
    alpha = (
        1
        - 0.328 * np.log(431 * matter) * baryon_share
        + 0.38 * np.log(22.3 * matter) * baryon_share**2
    )
    gamma = MICE_OM0 * H * (alpha + (1 - alpha) / (1 + (0.43 * k * H * sound_horizon) ** 4))
    q = k * (_T_CMB / 2.7) ** 2 / gamma
    log = np.log(2 * np.e + 1.8 * q)
    shape: Floats = k**N_S * (log / (log + (14.2 + 731 / (1 + 62.5 * q)) * q**2)) ** 2
    return shape


@cache
def _amplitude() -> float:
    """The factor that makes the rms overdensity in spheres of 8 Mpc/h equal to σ8."""
    k = np.geomspace(1e-4, 1e2, 2000)
    window = 3 * (np.sin(8 * k) - 8 * k * np.cos(8 * k)) / (8 * k) ** 3
    variance = np.trapezoid(k**3 * _shape(k) * window**2, np.log(k)) / (2 * np.pi**2)
    return float(SIGMA_8**2 / variance)


def linear_power(k: Floats) -> Floats:
    """P(k) in (Mpc/h)³, for k in h/Mpc."""
    return _amplitude() * _shape(k)


def cylinder_power(k: Floats, radius: Floats) -> Floats:
    """The power along a cylinder of the field averaged across it, in Mpc/h, shaped (radius, k).

    P₁(k) = ∫ P(√(k² + q²)) W²(q R) q dq / 2π. The window W² = exp(-q²R²/4) has the curvature at
    q = 0 and the integral of that of a disc of radius R, and needs no Bessel function.
    """
    ln_q, step = np.linspace(np.log(1e-6), np.log(1e3), 96, retstep=True)
    q = np.exp(ln_q)
    weights = np.exp(-(np.outer(radius, q) ** 2) / 4) * q**2 * step / (2 * np.pi)
    power: Floats = np.einsum("rq,kq->rk", weights, linear_power(np.hypot.outer(k, q)))
    return power
