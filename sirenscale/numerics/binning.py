"""Sharing weighted points among evenly spaced nodes, so that smooth sums over them stay right."""

import numpy as np

from sirenscale.numerics import lattice
from sirenscale.numerics.arrays import Floats, Ints


def bin_points(
    position: Floats, weight: Floats, group: Ints | None, groups: int
) -> tuple[Ints, Floats]:
    """Shares each point's weight among its four nearest nodes, as cubic interpolation would.

    Positions are in units of the nodes' spacing, and are overwritten. Points of a different
    `group`, from 0 to `groups` - 1, are kept apart. Returns the keys `groups` × node + group that
    hold any weight, in increasing order, and the weight of each.
    """
    cell = np.floor(position)
    position -= cell
    lowest = int(cell.min())
    keys = cell.astype(np.intp)
    keys -= lowest
    if group is not None:
        keys *= groups
        keys += group
    if (last := keys.max()) > len(keys):  # Most cells are empty, so list the others.
        cells, keys = np.unique(keys, return_inverse=True)
    else:
        cells = np.arange(last + 1)
    # The shares are cubic in the position, so four moments of each cell's points settle them.
    term, moments = weight.copy(), np.zeros((4, len(cells)))
    for power, moment in enumerate(moments):
        if power:
            term *= position
        np.add.at(moment, keys, term)
    covered, starts = lattice.compact(cells, 3 * groups + 1)
    binned = np.zeros(len(covered))
    for node, shares in enumerate(lattice.basis(4).T @ moments):
        binned[starts + groups * node] += shares
    return covered[binned != 0] + groups * (lowest - 1), binned[binned != 0]
