"""The fast likelihood of an observing run against plain quadrature."""

import json
from functools import partial

import direct
import healpy
import numpy as np
import pandas as pd
import plain_run
import pytest
from astropy import units
from hypothesis import given, settings
from hypothesis import strategies as st

import sirenscale as ss
from sirenscale.errors import InputError, RunError
from sirenscale.inference.observing_run.discs import discs_around

H0 = np.geomspace(40, 120, 3000)
#: Where the galaxies lie: at ra = 0, at the poles, and where HEALPix's polar caps end.
PLACES = [(0, 0), (0, 90), (10, -90), (45, 41.8), (200, 20)]


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def small_sky(rng, count, place, area_deg2, voids):
    """Galaxies in a patch of about one event's area, so that most discs cross its edge."""
    depth = rng.choice(rng.uniform(0, 1.5, 3), count) if voids else rng.uniform(0, 2, count)
    z = log_uniform(rng, 0.003, 1) * np.exp(depth + rng.normal(0, 0.01, count))
    scatter = rng.normal(size=(count, 3)) * np.radians(np.sqrt(area_deg2)) / 2
    ra, dec = healpy.vec2ang(healpy.ang2vec(*place, lonlat=True) + scatter, lonlat=True)
    return {"z": z, "weights": 10 ** (3 * rng.random(count)), "ra": ra, "dec": dec}


def error_of_cdf(events, sky, model):
    """On about 50 points across the posterior, and a few more across the whole prior."""
    ours = ss.log_likelihood(events, H0, **sky, **model)
    peak = np.flatnonzero(ours > ours.max() - 14)
    points = np.union1d(peak[:: len(peak) // 50 + 1], np.arange(0, len(H0), 400))
    plain = plain_run.log_likelihood(events, H0[points], **sky, **model)
    return direct.cdf_error(ours[points], plain, np.arange(len(points)))


def mistaken(model, wrong):
    detector, masses = model["detector"], model["masses"]
    narrower = {"peak": 30, "m_min": 1.1 * masses["m_min"], "m_max": 0.93 * masses["m_max"]}
    return (
        model
        | {
            None: {},
            "masses": {"masses": masses | narrower},
            "range": {"detector": detector | {"range_mpc": 1.1 * detector["range_mpc"]}},
            "errors": {"detector": detector | {"sigma_theta": detector["sigma_theta"] / 2}},
            "cosmology": {"Om0": 0.6, "w0": -0.7, "Xi0": 1.8},
        }[wrong]
    )


@settings(max_examples=50)
@given(
    seed=st.integers(0, 2**32),
    masses=st.sampled_from([plain_run.GWTC3, plain_run.BNS]),
    threshold=st.sampled_from([12, 5, 9, 30, 200]),
    loudest=st.sampled_from([0, 50, 250, 1000]),
    area_deg2=st.sampled_from([0.01, 0.3, 10, 300, 5000, 60_000]),
    place=st.sampled_from(PLACES),
    count=st.sampled_from([30, 5, 2, 1]),
    voids=st.booleans(),
    other_errors=st.booleans(),
    wrong=st.sampled_from([None, "masses", "range", "errors", "cosmology"]),
)
def test_the_cdf_is_that_of_plain_quadrature(
    seed, masses, threshold, loudest, area_deg2, place, count, voids, other_errors, wrong
):
    rng = np.random.default_rng(seed)
    sky, H0_true = small_sky(rng, count, place, area_deg2, voids), rng.uniform(40, 120)
    snr, near = max(loudest, 1.5 * threshold), sky["z"].min()
    detector = plain_run.O5 | {"area_deg2": min(area_deg2 * (snr / 12) ** 2, 1e5)}
    if other_errors:
        detector["sigma_mass"] = log_uniform(rng, 0.01, 0.5)
        detector["sigma_theta"] = log_uniform(rng, 0.05, 1)
    # The range is such that a light merger in the nearest galaxy has about this SNR.
    mass, distance = 1.5 * masses["m_min"] * (1 + near), plain_run.distance(near, H0_true)
    needed = 500 * 2 * snr / plain_run.best_snr(mass, distance, detector)
    if not 1 < needed < 9e4:
        sky["z"] = sky["z"] * np.clip(needed, 3, 2e4) / needed
    detector["range_mpc"] = np.clip(needed, 3, 9e4)
    model = {"detector": detector, "threshold": threshold, "masses": masses}
    events, _ = plain_run.detections(rng, rng.integers(1, 4), H0_true, **sky, **model)
    assert error_of_cdf(events, sky, mistaken(model, wrong)) < 1e-3


@pytest.fixture(scope="module")
def mock():
    rng = np.random.default_rng(1)
    sky = small_sky(rng, 40, (30, 10), 100, voids=False) | {"z": rng.uniform(0.1, 0.6, 40)}
    model = {"detector": plain_run.O5, "threshold": 12, "masses": plain_run.GWTC3}
    return plain_run.detections(rng, 12, 70, **sky, **model)[0], sky, model


def test_the_comparison_sees_an_error_of_one_per_cent_in_the_range(mock):
    events, sky, model = mock
    assert error_of_cdf(events, sky, model) < 2e-4
    wrong = model | {"detector": plain_run.O5 | {"range_mpc": 505}}
    points = H0[::50]
    plain = plain_run.log_likelihood(events, points, **sky, **wrong)
    assert direct.cdf_error(ss.log_likelihood(events, points, **sky, **model), plain, points) > 0.01


def test_errors_do_not_add_up_over_ten_thousand_events(mock):
    """Copies of the same events are the worst case, as each has the same error."""
    events, sky, model = mock
    many = {name: np.tile(values, 800) for name, values in events.items()}
    ours = ss.log_likelihood(many, H0, **sky, **model)
    peak = np.flatnonzero(ours > ours.max() - 14)
    plain = 800 * plain_run.log_likelihood(events, H0[peak], **sky, **model)
    assert direct.cdf_error(ours[peak], plain, H0[peak]) < 1e-3


def test_uncertain_redshifts_are_integrated_in_each_galaxys_pixel(mock):
    events, sky, model = mock
    events, points = {name: values[:4] for name, values in events.items()}, H0[::100]
    error = {"sigma": 0.03, "scaling": "1+z", "bias": 0.01}
    ours = ss.log_likelihood(
        events, points, **sky, **model, redshift_error=error, redshift_prior="volume"
    )
    z = np.linspace(0.002, 1, 300)
    residual = (sky["z"][:, None] - 0.01 - z) / (0.03 * (1 + z))
    each = np.exp(-(residual**2) / 2) / (1 + z) * direct.volume(z)
    each *= sky["weights"][:, None] / each.sum(axis=1, keepdims=True)
    detector, masses = model["detector"], model["masses"]
    plain = -4 * plain_run.log_denominator(points, z, each.sum(axis=0), detector, 12, masses)
    for event in pd.DataFrame(events).to_dict("records"):
        nearby = plain_run.sky_factor(event, sky["ra"], sky["dec"]) @ each
        plain += plain_run.log_numerator(event, points, z, nearby, detector, masses)
    assert direct.cdf_error(ours, plain, points) < 1e-3
    assert direct.cdf_error(ss.log_likelihood(events, points, **sky, **model), plain, points) > 0.01


def test_the_reference_posteriors_match(shared):
    cone = pd.read_parquet(shared / "data" / "micecat_cone.parquet")
    cases = json.loads((shared / "reference" / "snr_events.json").read_text())
    assert len(cases) == 7
    for case in cases:
        ours = ss.log_likelihood(
            case["events"],
            case["H0"],
            cone["z"],
            ra=cone["ra"],
            dec=cone["dec"],
            **case["settings"],
        )
        theirs = np.log(np.array(case["posterior"]) + 1e-300)
        assert direct.cdf_error(ours, theirs, np.array(case["H0"])) < 3e-4, case["note"]


@pytest.mark.parametrize("place", [*PLACES, (359.999, -41.8), (90, 89.99)])
def test_a_disc_has_the_pixels_within_the_cut(place):
    areas = np.geomspace(1e-4, 1e6, 41)
    discs = discs_around(*np.transpose([place] * len(areas)).astype(float), areas)
    for number, area in enumerate(areas):
        nside, own = plain_run.nside_of(area), slice(*discs.starts[number : number + 2])
        radius = min(1.1 * np.sqrt(16 / plain_run.kappa_of(area)) + 2 / nside, np.pi)
        near = healpy.query_disc(nside, healpy.ang2vec(*place, lonlat=True), radius)
        event = {"ra": place[0], "dec": place[1], "area_deg2": area}
        factor = plain_run.sky_factor(event, *healpy.pix2ang(nside, near, lonlat=True))
        expected = dict(
            zip(healpy.ring2nest(nside, near[factor > 0]), factor[factor > 0], strict=True)
        )
        assert 2 ** discs.order[number] == nside
        found = dict(zip(discs.pixels[own], discs.factor[own], strict=True))
        assert len(found) == own.stop - own.start
        assert found == pytest.approx(expected, rel=1e-5)


def test_an_event_without_a_possible_host_is_never_dropped(mock):
    events, sky, model = mock
    lost = events | {"dec": np.append(-80, events["dec"][1:]), "area_deg2": np.full(12, 100)}
    with pytest.raises(RunError, match="zero at every H0"):
        ss.log_likelihood(lost, H0, **sky, **model)


def test_an_event_louder_than_the_finest_lattice_still_gives_its_H0():
    sky = {"z": [1e-5], "ra": [10], "dec": [10]}
    mass, theta = 20.0, 0.5
    snr = theta * plain_run.best_snr(mass, plain_run.distance(1e-5, 70), plain_run.O5)
    event = {"snr": snr, "chirp_mass": mass, "theta": theta, "ra": 10, "dec": 10, "area_deg2": 1}
    points = np.linspace(69.8, 70.2, 81)
    values = ss.log_likelihood(event, points, **sky, detector="O5")
    assert snr > 1e5
    assert points[values.argmax()] == pytest.approx(70)
    assert values.max() - values[0] > 10


def test_a_call_takes_tables_units_and_built_in_names(mock):
    events, sky, model = mock
    call = partial(ss.log_likelihood, H0=H0[::100])
    plain = call(events, **sky, **model)
    assert call(pd.DataFrame(events), **sky, detector="o5") == pytest.approx(plain)
    radians = {name: np.radians(sky[name]) * units.rad for name in ("ra", "dec")}
    assert call(events, **sky | radians, detector={}, masses={}) == pytest.approx(plain)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ra": None}, "give the galaxies' ra and dec"),
        ({"dec": np.full(40, 100)}, "dec holds 100"),
        ({"sigma_dl": 0.1}, "sigma_dl does not go with a detector"),
        ({"threshold": 1550}, "signal-to-noise ratio from 5 to 200"),
        ({"threshold": 20}, "below the threshold of 20"),
        ({"detector": "O6"}, "no model 'O6'"),
        ({"detector": "distance"}, "no effect without a detector"),
        ({"selection": "step"}, "does not combine with a detector"),
        ({"masses": {"delta_m": 0}}, "delta_m should be at least"),
        ({"dl": [100.0]}, "There is no snr"),
    ],
)
def test_a_wrong_argument_is_named(mock, change, message):
    events, sky, model = mock
    with pytest.raises(InputError, match=message):
        ss.log_likelihood(**{"dl": events, "H0": [70]} | sky | model | change)
