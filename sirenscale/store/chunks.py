"""How the cube is cut into chunks. One task computes and owns each."""

from collections.abc import Mapping
from math import ceil, prod

import numpy as np

from sirenscale.study.campaign import Campaign
from sirenscale.study.cost import Cost

#: The most values in a chunk, 28 MiB. From 32 MiB on, glibc asks the system for each array anew.
_MAX_VALUES = 7 * 2**20
#: The events that a task simulates for one truth, so that an array of them takes 4 MiB. The larger
#: number is for tasks whose setup is slow, and should seldom be repeated.
_EVENTS, _MAX_EVENTS = 2**19, 2**21
#: The most values of n_gw in a chunk. They share their events, so usually all go into one.
_MAX_NESTED = 32
#: The length that a task should have: a hundred times what it costs the driver to hand it out.
_TASK_SECONDS = 0.5
#: A chunk has room for this many posteriors however slow they are, since quotas count files.
_MIN_POSTERIORS = 8
#: So many realizations repay the time for the tables that they share.
_SHARED_REALIZATIONS = 100
#: A user's pipeline gets fewer posteriors if they would take longer, to keep all workers busy.
_PIPELINE_TASK_SECONDS = 60.0


def choose(campaign: Campaign, costs: Mapping[str, Cost]) -> dict[str, int]:
    """The length of a chunk along each dimension but H0.

    A chunk has room for as many posteriors as one task should compute. The dimensions whose cells
    share the most work take that room first.
    """
    cube = campaign.cube
    sizes = cube.sizes
    single = [cost for los, cost in costs.items() if not campaign.lines[los].isotropic]
    setup = max(cost.setup for cost in single)
    # There are few isotropic tasks, so they may be twenty times as long as the others.
    each = max(
        max(c.per_realization for c in single), max(c.per_realization for c in costs.values()) / 20
    )
    configurations = cube.posteriors // (sizes["los"] * sizes["realization"])
    seconds = float(np.clip(4 * setup, _TASK_SECONDS, 10 * _TASK_SECONDS))
    room = min(
        _MAX_VALUES // len(cube.H0), max(_MIN_POSTERIORS, int(seconds / each * configurations))
    )
    if campaign.uses_pipelines:
        room = min(room, max(1, int(_PIPELINE_TASK_SECONDS / each * configurations)))
    events = _EVENTS if seconds == _TASK_SECONDS else _MAX_EVENTS
    draws = max(1, events // cube.most_events)

    chunks = dict.fromkeys(sizes, 1)

    def fill(name: str, most: float = np.inf, size: int = 0) -> None:
        """Makes the chunk as long along `name` as the room allows, but at `most` that long."""
        others = prod(length for other, length in chunks.items() if other != name)
        longest, size = max(1, int(min(room // others, most))), size or sizes[name]
        chunks[name] = ceil(size / ceil(size / longest))  # equal parts, with no sliver at the end

    fill("n_gw", _MAX_NESTED)
    fill("threshold", draws)
    draws //= chunks["threshold"]
    # Each realization may observe the redshifts anew, so room is left for analyses that share them.
    fill("realization", min(draws, _SHARED_REALIZATIONS, room // 4))
    for name in (*cube.analysis_keys, *cube.truth_keys):
        if name in sizes:
            fill(name)
    fill("realization", draws)
    fill("los", _TASK_SECONDS / (setup + each * chunks["realization"]))
    if chunks == sizes and cube.realizations < _SHARED_REALIZATIONS:
        fill("realization", draws, _SHARED_REALIZATIONS)  # a trial run is likely to grow
    return chunks
