import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder with the public catalogues in `data/` and the posteriors in `reference/`."""
    if "SIRENSCALE_TEST_DATA" not in os.environ:
        pytest.skip("SIRENSCALE_TEST_DATA does not name a folder with the public catalogues")
    return Path(os.environ["SIRENSCALE_TEST_DATA"]).resolve()
