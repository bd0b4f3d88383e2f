import os
import subprocess
import sys

import direct
import numpy as np
import pytest
import tomli_w
from mocks import H0, run

import sirenscale as ss

PLUGIN = """
from dataclasses import dataclass
import numpy as np
import sirenscale as ss

@dataclass
class Bright(ss.HostModel):
    limit: float
    scale: float = 1.0
    columns = ("abs_mag")

    def weight(self, galaxies):
        galaxies["abs_mag"] -= self.limit
        return self.scale * (galaxies["abs_mag"] < 0)

    def rate(self, z):
        return np.where(z < 0.25, 1.0, 0.1)
"""


def plugin_study(**arguments):
    return {
        "realizations": 2,
        "catalog": {"kind": "uniform"},
        "los": [{"name": "a", "area_deg2": 0.1}],
        "f_rate": {"mine": {"plugin": "my_hosts:Bright", "limit": -20} | arguments},
        "truth": {"f_rate": "mine"},
    }


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "my_hosts.py").write_text(PLUGIN)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "my_hosts.py"
    sys.modules.pop("my_hosts", None)


def test_a_plugin_gives_the_direct_sum_also_with_a_sharp_rate(plugin, tmp_path):
    stored = run(plugin_study(), tmp_path)["log_posterior"].isel(realization=0).squeeze()
    galaxies, events = ss.galaxies(plugin_study()), ss.events(tmp_path / "store.zarr")
    z = galaxies["z"].values
    w = (galaxies["abs_mag"].values < -20) * np.where(z < 0.25, 1, 0.1)
    assert np.isin(events["z_host"], z[w > 0]).all()
    assert direct.cdf_error(stored, direct.log_likelihood(events["dl"].values, H0, z, w), H0) < 1e-3


def test_a_plugin_runs_on_workers(plugin, tmp_path):
    (tmp_path / "study.toml").write_text(tomli_w.dumps(plugin_study()))
    command = [
        sys.executable,
        "-m",
        "sirenscale",
        "run",
        tmp_path / "study.toml",
        "-j",
        "2",
        "-o",
        tmp_path / "far.zarr",
    ]
    subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"PYTHONPATH": str(tmp_path)}
    )
    assert ss.open_results(tmp_path / "far.zarr").equals(run(plugin_study(), tmp_path))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": -1}, "Bright returned weights that are negative"),
        ({"scale": "a"}, "Bright"),
        ({"limit": -40}, "'mine'|mine.*No galaxy can host"),
        ({"limmit": 1}, "Bright refused its arguments.*limmit"),
        ({"plugin": "my_hosts:Dim"}, "my_hosts:Dim cannot be imported"),
        ({"plugin": "os:getcwd"}, "not a subclass"),
    ],
)
def test_a_bad_plugin_is_refused_by_name_before_anything_is_written(
    arguments, message, plugin, tmp_path
):
    with pytest.raises(ss.InputError, match=message):
        run(plugin_study(**arguments), tmp_path)
    assert not (tmp_path / "store.zarr").exists()


def test_weights_that_are_not_finite_are_refused():
    class Broken(ss.HostModel):
        def rate(self, z):
            return 1 / (z - 0.1)

    with pytest.raises(ss.InputError, match=r"Broken returned .* not finite"):
        ss.log_likelihood([400], H0, [0.1, 0.2], f_rate=Broken())


def test_a_changed_plugin_does_not_resume_its_store(plugin, tmp_path):
    run(plugin_study(), tmp_path)
    plugin.write_text(PLUGIN.replace("0.25", "0.35"))
    with pytest.raises(ss.InputError, match="my_hosts:Bright has changed"):
        run(plugin_study(), tmp_path)
