"""Simulated events against a plain rejection loop."""

import healpy
import numpy as np
import plain_run
import pytest
from scipy.stats import ks_2samp

from sirenscale.errors import InputError
from sirenscale.physics.cosmology import Cosmology
from sirenscale.physics.masses import Masses
from sirenscale.physics.snr_detector import SnrDetector
from sirenscale.simulation.observing_run.detections import simulate
from sirenscale.simulation.observing_run.mergers import Mergers
from sirenscale.simulation.observing_run.true_hosts import DrawnHosts


class ListedHosts:
    """In shells so wide that a bound which is not put right by rejection would show."""

    def __init__(self, z, weights, ra, dec):
        self._columns, self._running = (z, ra, dec), np.append(0, weights.cumsum())
        self.edges = np.geomspace(0.999 * z[0], 1.001 * z[-1], 20)
        self._below = self._running[z.searchsorted(self.edges)]
        self.weights = np.diff(self._below)

    def draw(self, shell, uniforms):
        row = self._running.searchsorted(self._below[shell] + uniforms[:, 0] * self.weights[shell])
        return DrawnHosts(*(values[row - 1] for values in self._columns), row > 0)


def galaxies(depth):
    rng = np.random.default_rng(0)
    ra, dec = rng.uniform(-20, 20, 2000) % 360, rng.uniform(60, 90, 2000)
    z = np.sort(depth * rng.random(2000) ** (1 / 3))
    return {"z": z, "weights": rng.exponential(size=2000), "ra": ra, "dec": dec}


def ours(sky, detector, masses, threshold, n_gw, H0=(70.0,), seeds=(1,)):
    mergers = Mergers(ListedHosts(**sky), Masses(**masses), SnrDetector(**detector), Cosmology())
    generators = [np.random.default_rng(seed) for seed in seeds]
    observed, true = simulate(mergers, np.array(H0), threshold, n_gw, generators)
    return observed._asdict() | true._asdict()


def with_residuals(events):
    """Adds each noise in units of its width, which tests how the columns depend on each other."""
    e = {name: values.ravel() for name, values in events.items()}
    nside = np.array([plain_run.nside_of(area) for area in e["area_deg2"]])
    centre = plain_run.pixel_centre(nside, e["ra_host"], e["dec_host"]).T
    chord = centre - healpy.ang2vec(e["ra"], e["dec"], lonlat=True)
    mass = e["source_chirp_mass"] * (1 + e["z_host"])
    return e | {
        "true snr": e["theta_true"] * mass ** (5 / 6) / plain_run.distance(e["z_host"], 70),
        "mass noise": np.log(e["chirp_mass"] / mass) * e["snr"],
        "theta noise": (e["theta"] - e["theta_true"]) * e["snr"],
        "area noise": e["area_deg2"] * e["snr"] ** 2,
        "angle": (chord**2).sum(axis=1) * plain_run.kappa_of(e["area_deg2"]),
    }


def least_p_value(one, other):
    one, other = with_residuals(one), with_residuals(other)
    return min(ks_2samp(one[name], other[name], method="asymp").pvalue for name in other)


@pytest.mark.parametrize(
    ("depth", "detector", "masses", "threshold"),
    [
        (1.4, plain_run.O5, plain_run.GWTC3, 12),
        (0.15, plain_run.O5 | {"area_deg2": 0.1}, plain_run.BNS, 5),
        (0.2, plain_run.O5 | {"range_mpc": 230, "area_deg2": 1e5}, plain_run.GWTC3, 40),
    ],
)
def test_events_are_those_of_a_rejection_loop(depth, detector, masses, threshold):
    sky, rng = galaxies(depth), np.random.default_rng(2)
    model = {"detector": detector, "masses": masses, "threshold": threshold}
    observed, true = plain_run.detections(rng, 4000, 70, **sky, **model)
    assert least_p_value(ours(sky, **model, n_gw=8000), observed | true) > 1e-4
    assert least_p_value(ours(sky, **model, n_gw=8000, H0=(85.0,)), observed | true) < 1e-4


def test_events_depend_on_neither_n_gw_nor_the_other_realizations():
    given = galaxies(1.4), plain_run.O5, plain_run.GWTC3, 12
    few, many = ours(*given, 7), ours(*given, 300, H0=(50.0, 70.0), seeds=(0, 1))
    for name, values in few.items():
        assert values[0] == pytest.approx(many[name][1, :7], rel=1e-12)


def test_hosts_out_of_range_are_refused():
    with pytest.raises(InputError, match="No host is in range of the threshold of 200"):
        ours(galaxies(1.4), plain_run.O5, plain_run.BNS, 200, 1)
