from dataclasses import dataclass

import numpy as np
from mocks import H0, run

import sirenscale as ss
from sirenscale.physics.hosts import BUILT_IN


@dataclass
class Rising(ss.HostModel):
    slope: float = 2.0

    def rate(self, z):
        return (1 + z) ** self.slope


def test_a_plain_dataclass_serves_as_a_built_in_model(tmp_path, monkeypatch):
    monkeypatch.setitem(BUILT_IN, "rising", Rising())
    z = [0.1, 0.15, 0.3]
    study = {"realizations": 2, "los": [{"name": "a", "z": z}], "truth": {"f_rate": "rising"}}
    stored = run(study, tmp_path)["log_posterior"].isel(realization=0).squeeze().values
    dl = ss.events(study)["dl"]
    by_name = ss.log_likelihood(dl, H0, z, f_rate="rising")
    np.testing.assert_allclose(by_name, ss.log_likelihood(dl, H0, z, (1 + np.array(z)) ** 2))
    near = stored > stored.max() - 10
    assert np.ptp((stored - by_name)[near]) < 2e-3
