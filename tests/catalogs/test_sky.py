import logging
import tempfile

import healpy as hp
import numpy as np
import pytest

from sirenscale.catalogs.formats import contents
from sirenscale.catalogs.reader import CatalogReader
from sirenscale.catalogs.request import Cone, Interval, Pixels, Request
from sirenscale.catalogs.sky import cut as cut_module
from sirenscale.catalogs.sky.cut import cut_sky
from sirenscale.errors import InputError, RunError

POSITIONS = Request(needs={"ra": "a test", "dec": "a test"})


def box(rows, ra=(10, 30), dec=(-10, 10)):
    """Galaxies spread evenly between these limits."""
    rng = np.random.default_rng(rows)
    sines = rng.uniform(*np.sin(np.radians(dec)), rows)
    return {
        "ra": rng.uniform(*ra, rows) % 360,
        "dec": np.degrees(np.arcsin(sines)),
        "z": rng.uniform(0.01, 1, rows),
    }


def separation(ra, dec, centre):
    return np.degrees(
        np.arccos(hp.ang2vec(ra, dec, lonlat=True) @ hp.ang2vec(*centre, lonlat=True))
    )


def pixel_of(galaxies, nside):
    ra, dec = galaxies.columns["ra"], galaxies.columns["dec"]
    (pixel,) = set(hp.ang2pix(nside, ra, dec, lonlat=True))
    return pixel


def all_pixels(path, area, request=POSITIONS):
    """As many pixels as the refusal of too many says there are."""
    with pytest.raises(InputError, match="wholly inside") as refusal:
        next(cut_sky([path], request, [Pixels("p", area, 10**6, 0)]))
    count = int(str(refusal.value).split("only ")[1].split()[0].replace(",", ""))
    return dict(cut_sky([path], request, [Pixels("p", area, count, 0)]))


def redshifts(paths, *regions):
    return {label: galaxies.z.tolist() for label, galaxies in cut_sky(paths, Request(), regions)}


@pytest.mark.parametrize(("area", "nside"), [(1, 59), (10, 19), (100, 6)])
def test_a_line_of_sight_is_all_the_galaxies_of_one_pixel(write, caplog, area, nside):
    caplog.set_level(logging.INFO)
    data = box(100_000, (0, 50), (10, 60))
    region = Pixels("p", area, 3, seed=1)
    cut = dict(cut_sky([write("a.parquet", data)], POSITIONS, [region]))
    assert list(cut) == region.labels and f"nside {nside}" in caplog.text
    assert len({pixel_of(galaxies, nside) for galaxies in cut.values()}) == 3
    pixels = hp.ang2pix(nside, data["ra"], data["dec"], lonlat=True)
    for galaxies in cut.values():
        assert galaxies.z.tolist() == sorted(data["z"][pixels == pixel_of(galaxies, nside)])
        assert galaxies.area_deg2 == pytest.approx(hp.nside2pixarea(nside, degrees=True))


FOOTPRINTS = {
    "wrapped": (
        150_000,
        (-20, 20),
        (-15, 15),
        lambda ra, dec: (abs((ra + 180) % 360 - 180) < 19.3) & (abs(dec) < 14.1),
    ),
    "sparse": (6_000, (0, 80), (-40, 40), lambda ra, dec: separation(ra, dec, (40, 0)) < 38),
    "polar": (150_000, (0, 360), (65, 90), lambda ra, dec: separation(ra, dec, (100, 86)) < 20),
    "holed": (
        300_000,
        (0, 40),
        (-15, 15),
        lambda ra, dec: (
            (separation(ra, dec, (20, 0)) < 14.5)
            & (separation(ra, dec, (21, 2)) > 0.7)
            & (abs(ra - 14) > 0.5)
        ),
    ),
}


@pytest.mark.parametrize(("rows", "ra", "dec", "inside"), FOOTPRINTS.values(), ids=FOOTPRINTS)
def test_no_edge_pixel_is_chosen_and_most_others_can_be(write, rows, ra, dec, inside):
    data = box(rows, ra, dec)
    kept = inside(data["ra"], data["dec"])
    cut = all_pixels(write("a.parquet", {key: data[key][kept] for key in data}), 10)
    chosen = {pixel_of(galaxies, 19) for galaxies in cut.values()}
    probes = box(400_000, (ra[0] - 5, ra[1] + 5), (dec[0] - 5, min(dec[1] + 5, 90)))
    pixels = hp.ang2pix(19, probes["ra"], probes["dec"], lonlat=True)
    whole = set(pixels) - set(pixels[~inside(probes["ra"], probes["dec"])])
    assert chosen <= whole
    assert len(chosen) > 0.5 * len(whole)


def test_an_octant_gives_all_its_48_whole_pixels_those_on_its_edge_last(write):
    cut = all_pixels(write("a.parquet", box(1_000_000, (0, 90), (0, 90))), 100)
    assert len(cut) == 48
    assert min(map(len, cut.values())) > 0.97 * 1_000_000 / 54
    margins = [
        min(g.columns["ra"].min(), 90 - g.columns["ra"].max(), g.columns["dec"].min())
        for g in cut.values()
    ]
    assert min(margins[:20]) > 1 and max(margins[-10:]) < 1


def test_voids_are_not_taken_for_holes(write):
    data = box(400_000, (0, 60), (-30, 30))
    clumps = np.random.default_rng(0).lognormal(0, 0.8, hp.nside2npix(128))
    density = clumps[hp.ang2pix(128, data["ra"], data["dec"], lonlat=True)]
    rows = np.repeat(np.arange(400_000), np.random.default_rng(1).poisson(density / 2))
    even = all_pixels(write("a.parquet", data), 100)
    clumped = all_pixels(write("b.parquet", {key: data[key][rows] for key in data}), 100)
    assert len(clumped) >= 0.7 * len(even)


def test_where_shapes_the_footprint(write):
    request = Request(where={"dec": Interval(min=1.0)}, needs=POSITIONS.needs)
    cut = all_pixels(write("a.parquet", box(100_000)), 10, request)
    pixels = [pixel_of(galaxies, 19) for galaxies in cut.values()]
    assert hp.boundaries(19, pixels)[:, 2].min() > np.sin(np.radians(1))


def test_pixels_depend_on_their_own_seed_and_not_on_count_or_other_regions(write):
    paths = [write("a.parquet", box(50_000))]
    few = redshifts(paths, Pixels("p", 1, 4, seed=1))
    more = redshifts(paths, Pixels("q", 10, 2, 1), Cone("c", 20, 0, 1), Pixels("p", 1, 9, seed=1))
    assert few.items() <= more.items()
    assert few != redshifts(paths, Pixels("p", 1, 4, seed=2))


def test_batches_files_and_a_temporary_file_change_nothing(write, monkeypatch):
    data = box(50_000)
    regions = Pixels("p", 1, 5, 1), Pixels("q", 1, 2, 2), Cone("c", 20, 0, 1), Cone("d", 21, 0, 2)
    expected = redshifts([write("a.parquet", data)], *regions)
    monkeypatch.setattr(contents, "BATCH_ROWS", 3_000)
    monkeypatch.setattr(cut_module, "MEMORY_BYTES", 1_000)
    halves = {"south.hdf5": data["dec"] < 0, "north.parquet": data["dec"] >= 0}
    paths = [write(name, {key: data[key][rows] for key in data}) for name, rows in halves.items()]
    assert redshifts(paths, *regions) == expected


@pytest.mark.parametrize("centre", [(0, 72), (359, 75), (-1, 75), (123, 90), (200, 88)])
def test_a_cone_holds_the_galaxies_within_its_radius(write, caplog, centre):
    data = box(60_000, (0, 360), (60, 90))
    ((label, galaxies),) = cut_sky([write("a.parquet", data)], Request(), [Cone("c", *centre, 4)])
    assert (label, [*galaxies.columns], caplog.messages) == ("c", ["ra", "dec"], [])
    assert galaxies.z.tolist() == sorted(data["z"][separation(data["ra"], data["dec"], centre) < 4])
    assert galaxies.area_deg2 == pytest.approx(np.pi * 16, rel=1e-3)


def test_a_cone_past_the_footprint_gets_the_covered_area_and_a_warning(write, caplog):
    cones = [Cone("half", 10, 0, 5), Cone("outside", 200, 0, 1)]
    cut = dict(cut_sky([write("a.parquet", box(100_000))], Request(), cones))
    assert cut["half"].area_deg2 == pytest.approx(np.pi * 25 / 2, rel=0.03)
    assert "half: the cone reaches past" in caplog.text
    assert len(cut["outside"]) == 0


@pytest.mark.parametrize(
    ("data", "area", "message"),
    [
        ({"z": [0.1]}, 1, "right ascension column, which los 'p' needs"),
        ({"z": [0.1], "ra": [1.0], "dec": [-99.0]}, 1, "no row is usable"),
        ({"z": [0.1], "ra": [99.0], "dec": [90.0]}, 1, "only 0 of the 1 that hold galaxies"),
        ({"z": [0.1]}, 1e-9, "no size for a HEALPix pixel"),
        ({"z": [0.1]}, 40_000, "no size for a HEALPix pixel"),
    ],
)
def test_impossible_cuts_are_refused(write, data, area, message):
    with pytest.raises(InputError, match=message):
        redshifts([write("a.parquet", data)], Pixels("p", area, 1, 0))


def test_the_mice_cone_gives_full_pixels_and_its_own_area(shared):
    paths = [shared / "data" / "micecat_cone.parquet"]
    cut = dict(cut_sky(paths, Request(), [Pixels("p", 0.1, 10, 0), Cone("wide", 45, 75, 2)]))
    wide = cut.pop("wide")
    assert len(wide) == len(CatalogReader(paths, Request()).read())
    assert wide.area_deg2 == pytest.approx(np.pi, rel=0.03)
    assert [len(g) / g.area_deg2 for g in cut.values()] == pytest.approx([38_000] * 10, rel=0.25)


@pytest.mark.parametrize(("stripes", "passes"), [(0, 1), (40, 2)])
@pytest.mark.parametrize("sort_by", ["z", "dec"])
def test_pixels_are_whole_even_if_most_lie_on_the_edge(
    write, monkeypatch, stripes, passes, sort_by
):
    narrow = [box(3_000, (40 + 5 * n, 40.6 + 5 * n)) for n in range(stripes)]
    data = {
        key: np.concatenate([b[key] for b in [box(100_000), *narrow]]) for key in ("ra", "dec", "z")
    }
    data = {key: values[data[sort_by].argsort()] for key, values in data.items()}
    monkeypatch.setattr(contents, "BATCH_ROWS", 5_000)
    readers = []
    monkeypatch.setattr(
        cut_module, "CatalogReader", lambda *given: readers.append(given) or CatalogReader(*given)
    )
    cut = dict(cut_sky([write("a.parquet", data)], Request(), [Pixels("p", 1, 30, seed=1)]))
    assert (len(cut), len(readers)) == (30, passes)
    pixels = hp.ang2pix(59, data["ra"], data["dec"], lonlat=True)
    for galaxies in cut.values():
        assert galaxies.z.tolist() == sorted(data["z"][pixels == pixel_of(galaxies, 59)])


def test_an_unusable_temporary_folder_is_named_with_the_fix(write, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    monkeypatch.setattr(cut_module, "MEMORY_BYTES", 100)
    with pytest.raises(RunError, match=r"absent.*TMPDIR"):
        redshifts([write("a.parquet", box(1000))], Cone("c", 20, 0, 5))


@pytest.mark.parametrize("radius", [170, 180])
def test_a_cone_of_nearly_the_whole_sky_loses_no_galaxy(write, radius):
    data = box(50_000, (0, 360), (-90, 90))
    found = redshifts([write("a.parquet", data)], Cone("c", 0, 0, radius))["c"]
    assert len(found) == np.sum(separation(data["ra"], data["dec"], (0, 0)) < radius)
