"""The compiled loops that sum an event's likelihood over hosts and masses.

They take the arrays of many events, one after the other: event i has the entries from starts[i] to
starts[i + 1]. Inner loops run over slices from 0, which lets the compiler use vector instructions.
"""

import math

import numpy as np
from numba import njit

from sirenscale.numerics.arrays import Floats, Ints


@njit(cache=True, fastmath=True)
def sharpen(values: Floats, starts: Ints, taps: Floats) -> Floats:
    """Filters each event's values with its nine symmetric taps, and drops four at either end."""
    result = np.empty(len(values) - 8 * len(taps))
    for event in range(len(taps)):
        own, tap = values[starts[event] : starts[event + 1]], taps[event]
        out = result[starts[event] - 8 * event :]
        a, b, c, d, e = tap[0], tap[1], tap[2], tap[3], tap[4]
        for k in range(len(own) - 8):
            out[k] = (
                a * (own[k] + own[k + 8])
                + b * (own[k + 1] + own[k + 7])
                + c * (own[k + 2] + own[k + 6])
                + d * (own[k + 3] + own[k + 5])
                + e * own[k + 4]
            )
    return result


@njit(cache=True, fastmath=True, error_model="numpy")
def numerators(
    hosts: Floats,
    host_starts: Ints,
    host_first: Ints,
    redshifts: Floats,
    table: Floats,
    stride: int,
    mass_position: Floats,
    mass_weight: Floats,
    shift: Floats,
    curves: Floats,
    curve_starts: Ints,
    curve_first: Ints,
    H0_nodes: Ints,
) -> tuple[Floats, Floats]:
    """Σ_x hosts(x) Σ_M weight(M) p(M / (1 + z)) F at each node of h, and each event's Σ_x hosts(x).

    `redshifts` has ln(1 + z) at the nodes of x, which `host_first` counts from its start, and
    `mass_position` has the lightest mass node at z = 0. Both are in entries of the mass `table`.
    `curve_first` is as in `EventKernels`, for x counted in that way.

    The mass nodes only move a host along x. So they are first folded into one density, and what
    remains is a correlation with F.
    """
    result, totals = np.zeros((len(shift), len(H0_nodes))), np.zeros(len(shift))
    longest = np.max(np.diff(host_starts))
    margin = int(np.abs(shift).max()) + 3
    folded = np.empty(longest + 2 * margin)
    scratch = np.empty((3, longest + 6))
    entries = np.empty(longest, np.intp)
    for event in range(len(shift)):
        own = hosts[host_starts[event] : host_starts[event + 1]]
        folded[: len(own) + 2 * margin] = 0
        start, stop = _next_stretch(own, 0)
        while start < stop:
            totals[event] += np.abs(own[start:stop]).sum()
            _fold(
                own[start:stop],
                redshifts[host_first[event] + start :],
                table,
                stride,
                mass_position[event],
                mass_weight[event],
                shift[event],
                folded[start:],
                margin,
                scratch,
                entries,
            )
            start, stop = _next_stretch(own, stop)
        _correlate(
            folded[: len(own) + 2 * margin],
            curves[curve_starts[event] : curve_starts[event + 1]],
            H0_nodes[0] - (host_first[event] - margin) - curve_first[event],
            result[event],
        )
    return result, totals


@njit(cache=True)
def _next_stretch(hosts: Floats, start: int) -> tuple[int, int]:
    """The first run of nodes from `start` on that all hold hosts. It is empty if there is none."""
    while start < len(hosts) and hosts[start] == 0:
        start += 1
    stop = start
    while stop < len(hosts) and hosts[stop] != 0:
        stop += 1
    return start, stop


@njit(cache=True, fastmath=True)
def _correlate(density: Floats, curve: Floats, offset: int, result: Floats) -> None:
    """Adds Σ_j density[j] curve[offset + k - j] to each result[k]."""
    for node in range(len(density)):
        weight = density[node]
        if weight != 0:
            low = max(node - offset, 0)
            part, into = curve[low + offset - node :], result[low:]
            for k in range(min(len(part), len(into))):
                into[k] += weight * part[k]


@njit(cache=True, fastmath=True, error_model="numpy")
def _fold(
    hosts: Floats,
    redshifts: Floats,
    table: Floats,
    stride: int,
    mass_position: float,
    mass_weight: Floats,
    shift: Floats,
    folded: Floats,
    margin: int,
    scratch: Floats,
    entries: Ints,
) -> None:
    """Adds hosts × weight × p(m) for each mass node to `folded`, moved by that node's shift."""
    lower, upper, row, count = scratch[0], scratch[1], scratch[2], len(hosts)
    for k in range(count):
        position = mass_position - redshifts[k]
        entries[k] = math.floor(position)
        upper[k] = hosts[k] * (position - entries[k])
        lower[k] = hosts[k] - upper[k]
    row[:3] = row[count + 3 : count + 6] = 0
    for node in range(len(shift)):
        offset = node * stride
        if mass_weight[node] == 0 or entries[0] + offset < 0:
            continue
        if entries[count - 1] + offset >= len(table):
            break
        for k in range(count):
            # An unsigned index spares numba's test for negative ones.
            entry = np.uintp(min(max(entries[k] + offset, 0), len(table) - 2))
            row[k + 3] = lower[k] * table[entry] + upper[k] * table[entry + np.uintp(1)]
        # The four shares of a cubic B-spline, as in `splines.shares`.
        below = math.floor(-shift[node])
        t, scale = -shift[node] - below, mass_weight[node] / 6
        u = 1 - t
        a, b = scale * u * u * u, scale * (4 - 3 * t * t * (1 + u))
        c, d = scale * (4 - 3 * u * u * (1 + t)), scale * t * t * t
        into = folded[margin + below - 1 :]
        for k in range(count + 3):
            into[k] += a * row[k + 3] + b * row[k + 2] + c * row[k + 1] + d * row[k]


@njit(cache=True, fastmath=True)
def errors(log_values: Floats, floor_share: Floats) -> Floats:
    """An estimate of the error of curves ln N (event, node), which is at most 1.

    `floor_share` is the share of N that is only a bound on the terms that were left out. Steep or
    narrow curves suffer from the lattice, and rough ones from the interpolation that follows. The
    factors are the leading error terms of a cubic B-spline and of eight-point interpolation.
    """
    result = np.zeros_like(log_values)
    for event in range(len(result)):
        v, share, out = log_values[event], floor_share[event], result[event][3:]
        for k in range(len(v) - 6):
            slope, bend = (v[k + 4] - v[k + 2]) / 2, v[k + 4] - 2 * v[k + 3] + v[k + 2]
            sixth = v[k] + v[k + 6] - 6 * (v[k + 1] + v[k + 5]) + 15 * bend + 10 * v[k + 3]
            lattice = 1.4e-3 * (slope * slope + 1.7 * abs(bend)) ** 2
            out[k] = min(share[k + 3] + lattice + 2e-3 * abs(sixth), 1.0)
    return result
