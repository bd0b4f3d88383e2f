import healpy as hp
import numpy as np
import pytest
from scipy import stats

from sirenscale.physics.footprint import (
    SKY_DEG2,
    WHOLE_SKY,
    Cap,
    Footprint,
    directions_at,
    positions_of,
)


def around(ra, dec):
    return Footprint.around(directions_at(ra, dec))


def isotropic(size):
    rng = np.random.default_rng(0)
    return rng.uniform(0, 360, size), np.degrees(np.arcsin(rng.uniform(-1, 1, size)))


@pytest.mark.parametrize("area", [3, 30, 5000, 41_000, 41_253])
@pytest.mark.parametrize(("ra", "dec"), [(0, 0), (200, 90), (-20, -50)])
def test_a_cap_has_its_area_and_is_round(ra, dec, area):
    cap = Cap(ra, dec, area)
    footprint = Footprint.of_cap(cap)
    assert footprint.area_deg2 == pytest.approx(area, rel=5e-4)
    drawn = footprint.draw(np.random.default_rng(0).random(5000))
    assert footprint.contains(drawn).all()
    angle = np.arccos(hp.ang2vec(*positions_of(drawn), lonlat=True) @ cap.centre)
    assert angle.max() < 1.02 * cap.radius + 2e-4
    nearer = np.sin(angle / 2) ** 2 * SKY_DEG2 / area
    assert stats.kstest(nearer, "uniform").pvalue > 1e-3
    assert stats.kstest(nearer**1.2, "uniform").pvalue < 1e-3


def test_footprints_combine_as_sets_do():
    one, other = (Footprint.of_cap(Cap(ra, 0, SKY_DEG2 / 2)) for ra in (0, 90))
    directions = directions_at(*isotropic(10_000))
    inside = one.contains(directions)
    np.testing.assert_array_equal((~one).contains(directions), ~inside)
    both = inside & other.contains(directions)
    np.testing.assert_array_equal((one & other).contains(directions), both)
    assert (one & other).sky_fraction == pytest.approx(0.25, rel=0.01)
    assert (~WHOLE_SKY).size == (one & ~one).size == 0


@pytest.mark.parametrize("size", [3000, 300_000])
def test_galaxies_all_over_the_sky_leave_no_hole(size):
    assert around(*isotropic(size)).sky_fraction == 1


def test_a_catalogues_footprint_leaves_out_a_masked_band_and_holds_every_galaxy():
    ra, dec = isotropic(400_000)
    kept = (np.abs(dec - 20) > 4) & (ra < 200)
    footprint = around(ra[kept], dec[kept])
    assert footprint.contains(directions_at(ra[kept], dec[kept])).all()
    assert footprint.sky_fraction == pytest.approx(kept.mean(), rel=0.02)
    assert not footprint.contains(directions_at(ra, np.full_like(ra, 20))).any()
