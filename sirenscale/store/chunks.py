"""How the cube is cut into chunks. One task computes and owns each."""

from collections.abc import Mapping
from math import ceil, prod

import numpy as np

from sirenscale.study.campaign import Campaign
from sirenscale.study.cost import Cost

_MAX_VALUES = 7 * 2**20  # 28 MiB of posteriors. From 32 MiB, glibc maps each array afresh.
_EVENTS, _MAX_EVENTS = 2**19, 2**21  # in a task; the second where its setup is slow
_MAX_NESTED = 32
_TASK_SECONDS = 0.5
_MIN_POSTERIORS = 8  # however slow they are: cluster file systems limit the number of files
_SHARED_REALIZATIONS = 100  # enough to repay the tables that they share


def choose(campaign: Campaign, costs: Mapping[str, Cost]) -> dict[str, int]:
    """The chunk's length along each dimension but H0.

    Dimensions whose cells share the most work fill a chunk first.
    """
    cube = campaign.cube
    sizes = cube.sizes
    single = [cost for los, cost in costs.items() if not campaign.lines[los].isotropic]
    setup = max(cost.setup for cost in single)
    # The few isotropic tasks may be longer than the others.
    each = max(
        max(c.per_realization for c in single), max(c.per_realization for c in costs.values()) / 20
    )
    configurations = cube.posteriors // (sizes["los"] * sizes["realization"])
    seconds = float(np.clip(4 * setup, _TASK_SECONDS, 10 * _TASK_SECONDS))
    room = min(
        _MAX_VALUES // len(cube.H0), max(_MIN_POSTERIORS, int(seconds / each * configurations))
    )
    events = _EVENTS if seconds == _TASK_SECONDS else _MAX_EVENTS
    draws = max(1, events // max(cube.values("n_gw")))

    chunks = dict.fromkeys(sizes, 1)

    def fill(name: str, most: float = np.inf, size: int = 0) -> None:
        others = prod(length for other, length in chunks.items() if other != name)
        longest, size = max(1, int(min(room // others, most))), size or sizes[name]
        chunks[name] = ceil(size / ceil(size / longest))  # equal parts, with no sliver at the end

    fill("n_gw", _MAX_NESTED)
    fill("threshold", draws)
    draws //= chunks["threshold"]
    # Slow realizations observe their redshifts afresh. They leave room for cells that share those.
    fill("realization", min(draws, _SHARED_REALIZATIONS, room // 4))
    for name in (*cube.analysis_keys, *cube.truth_keys):
        if name in sizes:
            fill(name)
    fill("realization", draws)
    fill("los", _TASK_SECONDS / (setup + each * chunks["realization"]))
    if chunks == sizes and cube.realizations < _SHARED_REALIZATIONS:
        fill("realization", draws, _SHARED_REALIZATIONS)  # a trial run is likely to grow
    return chunks
