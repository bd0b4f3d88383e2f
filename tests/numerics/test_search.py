from functools import partial

import numpy as np
import pytest

from sirenscale.numerics.search import Search, evenly, logarithmically


@pytest.mark.parametrize(
    "bucket", [partial(evenly, per_unit=50), partial(logarithmically, floor=1e-6)]
)
@pytest.mark.parametrize(
    "edges, keys", [(0, 5000), (1, 5000), (300, 10), (300, 5000), (20_000, 10)]
)
def test_a_search_counts_as_numpy_does(bucket, edges, keys):
    rng = np.random.default_rng(0)
    edges = np.sort(rng.choice(rng.random(edges) ** 8, edges))  # crowded, and with repeats
    keys = np.concatenate([1.5 * rng.random(keys) ** 8, edges[:5], [0]])
    expected = np.searchsorted(edges, keys, side="right")
    np.testing.assert_array_equal(Search(edges, bucket).count_below(keys), expected)
