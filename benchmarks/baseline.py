"""The direct sums that SirenScale is measured against, as fast as NumPy makes them on one core."""

import numpy as np
from scipy.special import ndtr

from sirenscale.physics.cosmology import MICE_COSMOLOGY


def direct_sum(dl, H0, z, w, sigma_dl=0.2, threshold=1550, dtype=np.float32):
    """Gair et al. 2023, Eq. 15: in place, in blocks that fit the cache, and summed by BLAS.

    Single precision is usually the faster, though it fails in voids.
    """
    dl, w, distance = (
        np.asarray(array, dtype) for array in (dl, w, MICE_COSMOLOGY.scaled_distance(z))
    )
    total, root = np.zeros(len(H0)), 2**0.5 * sigma_dl
    rows = max(1, 40_000 // len(z))
    work = np.empty((rows, len(z)), dtype)
    for k, hubble in enumerate(H0):
        inverse = float(hubble) / distance
        scaled, weight = inverse / root, w * inverse
        for start in range(0, len(dl), rows):
            own = dl[start : start + rows]
            block = np.multiply.outer(own, scaled, out=work[: len(own)])
            block -= 1 / root
            block *= block
            np.minimum(block, 50, out=block)  # exp is slow where it underflows
            np.exp(np.negative(block, out=block), out=block)
            total[k] += np.log(block @ weight).sum()
        total[k] -= len(dl) * np.log(w @ ndtr((threshold * inverse - 1) / sigma_dl))
    return total


def plain_loop(dl, H0, z, w, sigma_dl=0.2, threshold=1550):
    """The same sum in double precision and in one block, which AVX-512 can make the fastest."""
    distance, total = MICE_COSMOLOGY.scaled_distance(z), np.zeros(len(H0))
    work = np.empty((len(dl), len(z)))
    for k, hubble in enumerate(H0):
        inverse = hubble / distance
        np.multiply.outer(dl, inverse, out=work)
        work -= 1
        work *= work
        work *= -0.5 / sigma_dl**2
        total[k] = np.log(np.exp(work, out=work) @ (w * inverse)).sum()
        total[k] -= len(dl) * np.log(w @ ndtr((threshold * inverse - 1) / sigma_dl))
    return total


def direct_sum_with_kernels(
    dl, H0, observed, sigma_dl=0.2, threshold=1550, nodes=3000, dtype=np.float32
):
    """Eqs. 13 and 16 with a kernel for each galaxy on a grid in z, then Eq. 15 over that grid."""
    z = np.linspace(0, 1.5, nodes + 1)[1:]
    width = np.minimum(0.013 * (1 + z) ** 3, 0.015)
    prior, scale, density = (
        MICE_COSMOLOGY.volume_element(z) / width,
        np.sqrt(0.5) / width,
        np.zeros(nodes),
    )
    z, observed, prior, scale = (array.astype(dtype) for array in (z, observed, prior, scale))
    for start in range(0, len(observed), 16):
        block = np.subtract.outer(observed[start : start + 16], z)
        block *= scale
        block *= block
        np.minimum(block, 50, out=block)
        np.exp(np.negative(block, out=block), out=block)
        density += (1 / (block @ prior)) @ block
    return direct_sum(dl, H0, z, density * prior, sigma_dl, threshold, dtype)
