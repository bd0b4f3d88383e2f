"""Gauss-Legendre panels in redshift, for host densities that are smooth."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial import legendre

from sirenscale.numerics.arrays import Floats
from sirenscale.numerics.quadrature import gauss_nodes, gauss_weights, rule

#: Integrals over redshift start here. The volume below it is nothing.
MIN_REDSHIFT = 1e-6

_ORDER = 6
_NODES, _WEIGHTS = rule(_ORDER)
# Takes the nodes' masses to the Legendre series of the mass below a point of the panel.
_ANTIDERIVATIVE = legendre.legint(
    np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1)) / _WEIGHTS, lbnd=-1
)


@dataclass(frozen=True)
class Panels:
    edges: Floats

    @classmethod
    def spanning(
        cls,
        low: float,
        high: float,
        scale: Callable[[Floats], Floats],
        breaks: Iterable[float] = (),
    ) -> Self:
        """Panels for a function that varies over `scale(z)` and is not smooth at `breaks`."""
        z = np.geomspace(low, high, 1000)
        count = np.append(0, np.cumsum(np.diff(z) / (2 * scale((z[1:] + z[:-1]) / 2))))
        edges = np.interp(np.linspace(0, count[-1], int(count[-1]) + 2), count, z)
        return cls(np.union1d(edges, [edge for edge in breaks if low < edge < high]))

    @property
    def z(self) -> Floats:
        return gauss_nodes(self.edges, _ORDER)

    @property
    def dz(self) -> Floats:
        return gauss_weights(self.edges, _ORDER)

    def below(self, mass: Floats, z: Floats) -> Floats:
        """The part of the masses (row, node) that lies below each z, also inside a panel."""
        mass = mass.reshape(len(mass), -1, _ORDER)
        whole = mass.sum(-1)
        before = np.pad(np.cumsum(whole, axis=1), ((0, 0), (1, 0)))
        position = np.interp(z, self.edges, np.arange(len(self.edges)))
        panel = np.minimum(position.astype(np.intp), whole.shape[1] - 1)
        shares = legendre.legvander(2 * (position - panel) - 1, _ORDER) @ _ANTIDERIVATIVE
        part = sum(mass[:, panel, node] * shares[:, node] for node in range(_ORDER))
        total: Floats = before[:, panel] + np.clip(part, 0, whole[:, panel])
        return total
