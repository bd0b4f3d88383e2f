import io
import subprocess
import sys
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import HOSTILE, lazy, make_cube, pixels

import sirenscale as ss

CUBE_PLOTS = [ss.plot_pp, ss.plot_posteriors, ss.plot_bias, ss.plot_precision, ss.plot_verdicts]


@pytest.fixture(scope="module")
def cube():
    return make_cube(threshold=(1550.0, 500.0), n_gw=(500, 100, 200), realizations=100)


def shown_text(figure):
    """Draw the figure, and return the text that a reader sees."""
    buffer = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer, format="svg")
    texts = ET.fromstring(buffer.getvalue()).iter("{http://www.w3.org/2000/svg}text")
    return "\n".join("".join(text.itertext()) for text in texts)


def curve(ax, label):
    (line,) = (line for line in ax.lines if line.get_label() == label)
    return line.get_xydata().T


def test_pp_panels_have_thresholds_as_rows_and_events_as_columns(cube):
    figure = ss.plot_pp(lazy(cube))
    assert figure.axes[0].get_subplotspec().get_geometry()[:2] == (2, 3)
    expected = ss.pp(cube).sel(threshold=500, n_gw=100, f_rate="low")["fraction"]
    np.testing.assert_allclose(curve(figure.axes[4], "low")[1], expected.squeeze())
    assert len(figure.axes[4].collections) == 3
    assert "500 Mpc" in figure.axes[5].texts[0].get_text()


def test_the_user_chooses_rows_columns_and_curves(cube):
    figure = ss.plot_pp(cube.sel(threshold=500), row="f_rate", hue="n_gw", difference=True)
    assert len(figure.axes) == 5
    assert curve(figure.axes[1], "100")[1].min() < -0.2
    with pytest.raises(ss.InputError, match="Did you mean 'n_gw'"):
        ss.plot_pp(cube, col="ngw")


def test_many_lines_of_sight_are_pooled_by_group_and_the_figure_says_so():
    figure = ss.plot_pp(make_cube(los=[*pixels(20), "sky/all"], realizations=10, posteriors=False))
    text = shown_text(figure)
    assert len(figure.axes) == 2
    assert "n = 200" in text
    assert "pooled" in text


def test_a_figure_that_cannot_hold_every_curve_says_so():
    models = {f"m{index}": (0, 1) for index in range(40)}
    assert "35 of 40" in shown_text(ss.plot_pp(make_cube(models=models, posteriors=False)))


def test_a_posterior_narrower_than_the_grid_is_drawn_whole():
    cube = make_cube(sigma=0.05).sel(realization=7)
    H0, density = curve(ss.plot_posteriors(cube).axes[0], "right")
    assert np.trapezoid(density, H0) == pytest.approx(1, abs=0.01)
    assert density.max() == pytest.approx(1 / (0.05 * np.sqrt(2 * np.pi)), rel=0.01)


def test_bias_is_drawn_in_order_of_the_number_of_events(cube):
    ax = ss.plot_bias(cube, unit="sigma").axes[0]
    expected = ss.bias(cube).sel(threshold=1550, f_rate="high", n_gw=[100, 200, 500])
    np.testing.assert_allclose(curve(ax, "high")[1], expected["bias_sigma"].squeeze())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["100", "200", "500"]


def test_each_verdict_has_its_own_colour_and_lightness():
    (image,) = ss.plot_verdicts(make_cube(posteriors=False)).axes[0].images
    lightness = np.sort(image.get_array()[:, 0] @ [0.3, 0.59, 0.11])
    assert len(lightness) == 5
    assert np.diff(lightness).min() > 0.05


@pytest.mark.parametrize("plot", CUBE_PLOTS)
def test_labels_stay_text(plot):
    labels = [*HOSTILE, "銀河"]
    cube = make_cube(los=[r"$\frac$"], models=dict.fromkeys(labels, (0, 1)), realizations=10)
    text = shown_text(plot(cube))
    assert all(label in text for label in [*HOSTILE, r"$\frac$"])


@pytest.mark.parametrize("plot", CUBE_PLOTS)
@pytest.mark.parametrize(
    "case", ["one cell", "one row", "no labels", "unfinished", "fixed", "further axes"]
)
def test_any_selection_can_be_drawn(plot, case):
    cube = make_cube(realizations=10, true=70 if case == "fixed" else None)
    if case == "one cell":
        cube = cube.isel(los=0, threshold=0, n_gw=0, f_rate=1, realization=2)
    elif case == "one row":
        cube = cube.isel(los=0, threshold=0, n_gw=0, f_rate=1)
    elif case == "no labels":
        cube = cube.isel(los=0, threshold=0, f_rate=1, drop=True)
    elif case == "unfinished":
        cube = cube.where(False)
    elif case == "further axes":
        further = {"double_count": [True, False], "subsample": ["all", "3000"]}
        cube = cube.assign({k: cube[k].expand_dims(further) for k in cube if k != "H0_true"})
    assert plot(cube)._repr_png_().startswith(b"\x89PNG")


def test_galaxies_are_drawn_as_a_density_with_or_without_magnitudes():
    rng = np.random.default_rng(1)
    galaxies = xr.Dataset(
        {"z": ("galaxy", rng.uniform(size=500)), "abs_mag": ("galaxy", rng.normal(-20, 1, 500))},
        attrs={"los": r"$\oops$", "area_deg2": 10.0},
    )
    figure = ss.plot_galaxies(galaxies)
    heights, edges, _ = figure.axes[0].patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(1)
    assert r"$\oops$ (500 galaxies, 10 deg²)" in shown_text(figure)
    one = galaxies[["z"]].isel(galaxy=[0]).assign_attrs(area_deg2=None)
    assert len(ss.plot_galaxies({"_one": one}).axes) == 1


def test_every_event_is_drawn_also_at_a_negative_distance():
    events = [
        xr.Dataset(
            {"dl": ("event", [-30.0, 100, top]), "z_host": ("event", [0.1, 0.02, 0.1])},
            coords={"threshold": top},
        )
        for top in (500.0, 1550.0)
    ]
    figure = ss.plot_events(events)
    assert [patch.get_data()[0].sum() for patch in figure.axes[0].patches] == [3] * 4
    assert "3 events below 1550 Mpc" in shown_text(figure)
    with pytest.raises(ss.InputError, match=r"ss\.events"):
        ss.plot_events([])


def test_plotting_changes_no_setting(cube):
    before = dict(dict.items(mpl.rcParams))
    for plot in CUBE_PLOTS:
        plot(cube.sel(threshold=500, n_gw=100))._repr_png_()
    assert dict(dict.items(mpl.rcParams)) == before


def test_plotting_does_not_load_pyplot():
    code = "import sys, sirenscale.report.page; assert 'matplotlib.pyplot' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_wide_posterior_fills_its_panel_beside_a_narrow_one():
    cube = make_cube(n_gw=(10, 10_000), models={"m": (0, 1)}, realizations=5)
    for ax in ss.plot_posteriors(cube).axes:
        assert ax.lines[0].get_ydata().max() > 0.9 * ax.get_ylim()[1]


def test_a_number_of_realizations_that_all_panels_share_is_in_the_caption(cube):
    figure = ss.plot_pp(cube)
    assert "n = 100" in figure.get_suptitle()
    assert shown_text(figure).count("n = 100") == 1


@pytest.mark.parametrize("difference", [False, True])
def test_no_curve_crosses_a_panels_own_number_of_realizations(difference):
    models = {"high": (2, 1), "low": (-1, 1)}
    cube = make_cube(los=[*pixels(2), "sky/all"], models=models, posteriors=False)
    figure = ss.plot_pp(cube, "group", difference=difference)
    figure.draw_without_rendering()
    for ax, text in zip(figure.axes, ["n = 400", "n = 200"], strict=True):
        label = ax.get_legend().get_title()
        assert label.get_text() == text
        paths = [ax.transData.transform_path(line.get_path()) for line in ax.lines]
        assert not any(p.intersects_bbox(label.get_window_extent(), filled=False) for p in paths)


def test_bias_can_be_drawn_against_a_threshold_that_is_infinite():
    cube = make_cube(threshold=(500.0, np.inf), realizations=10, posteriors=False)
    (ax,) = ss.plot_bias(cube, x="threshold").axes
    assert [label.get_text() for label in ax.get_xticklabels()] == ["500", "inf"]


def test_a_posterior_piled_up_at_the_priors_edge_does_not_flatten_the_others():
    cube = make_cube(models={"edge": (-30, 0), "right": (0, 0)}, sigma=8, true=80, realizations=1)
    (ax,) = ss.plot_posteriors(cube).axes
    assert curve(ax, "edge")[1].max() > ax.get_ylim()[1]
    assert curve(ax, "right")[1].max() > 0.3 * ax.get_ylim()[1]


@pytest.fixture(scope="module")
def depths():
    """Widths of 4, 3 and 2 at 100 events, at magnitude limits of 17, 20 and none."""
    cubes = [
        make_cube(models={"m": (0, 1)}, n_gw=(100, 400), sigma=sigma, true=80)
        for sigma in (2, 3, 4)
    ]
    attrs = {"long_name": "true magnitude limit", "units": "mag"}
    limits = xr.DataArray(["none", "20", "17"], dims="true_mag_limit", name="true_mag_limit")
    return xr.concat(cubes, limits, data_vars="all").assign_coords(
        true_mag_limit=limits.assign_attrs(attrs)
    )


def test_precision_is_drawn_at_the_numbers_of_an_axis_and_then_at_its_words(depths):
    (ax,) = ss.plot_precision(depths, x="true_mag_limit").axes
    assert ax.get_xlabel() == "Magnitude limit"
    assert [label.get_text() for label in ax.get_xticklabels()] == ["17", "20", "none"]
    np.testing.assert_allclose(curve(ax, "100"), [[17, 20, np.nan, 23], [4, 3, np.nan, 2]])
    (ax,) = ss.plot_precision(depths, x="true_mag_limit", unit="percent").axes
    assert curve(ax, "400")[1, 0] == pytest.approx(2.5)


def test_precision_is_mapped_over_two_axes(depths):
    ax, _ = ss.plot_precision(depths, x="true_mag_limit", y="n_gw").axes
    np.testing.assert_allclose(ax.collections[0].get_array(), [[4, 3, 2], [2, 1.5, 1]])


def test_verdicts_are_mapped_over_two_chosen_axes(cube):
    (ax,) = ss.plot_verdicts(cube.sel(threshold=500), x="f_rate", y="n_gw").axes
    assert ax.images[0].get_array().shape[:2] == (3, 5)
    assert [label.get_text()[-3:] for label in ax.get_yticklabels()] == ["100", "200", "500"]


def test_the_budget_is_drawn_without_its_reference(cube):
    figure = ss.plot_budget(cube.sel(threshold=500), {"f_rate": "right"})
    expected = ss.shift(cube, {"f_rate": "right"}).sel(threshold=500, f_rate="low").sortby("n_gw")
    drawn = curve(figure.axes[0], "low")
    np.testing.assert_allclose(drawn, [[100, 200, 500], expected["shift_sigma"].squeeze()])
    assert "right" not in [text.get_text() for text in figure.legends[0].get_texts()]


def test_a_shift_is_drawn_against_the_true_h0(cube):
    one = cube.sel(threshold=500, n_gw=500)
    H0, shift = curve(ss.plot_shift(one, {"f_rate": "right"}).axes[0], "high")
    np.testing.assert_allclose(H0, np.arange(45, 120, 10))
    np.testing.assert_allclose(shift[1:-1], 2, atol=0.01)


def test_a_legend_shows_only_what_is_drawn(cube):
    partly = cube.sel(threshold=500).copy(deep=True)
    partly["rank"].loc[{"f_rate": "low"}] = np.nan
    for plot in (ss.plot_pp, ss.plot_bias):
        assert "low" not in [text.get_text() for text in plot(partly).legends[0].get_texts()]
    points = ss.plot_bias(cube.sel(threshold=500), x="f_rate").legends[0]
    assert {line.get_linestyle() for line in points.legend_handles} == {"None"}
    verdicts = ss.plot_verdicts(cube.sel(f_rate="right")).legends[0]
    assert [text.get_text() for text in verdicts.get_texts()] == ["calibrated"]


@pytest.mark.parametrize("plot", [ss.plot_pp, ss.plot_posteriors, ss.plot_bias])
def test_a_figure_has_at_most_12_panels_unless_the_user_lays_it_out(plot):
    thresholds = (500.0, 1550.0, 4250.0)
    cube = make_cube(los=list("abcde"), threshold=thresholds, n_gw=(1, 3, 2), realizations=3)
    assert len(plot(cube).axes) <= 12
    assert len(plot(cube.isel(los=[0, 1]), row="los").axes) == (6 if plot is ss.plot_bias else 18)


def test_events_are_drawn_on_the_sky_where_they_were_observed():
    study = {"catalog": {"kind": "uniform"}, "los": [{"name": "a", "area_deg2": 5000}]}
    events = ss.events(study | {"events": {"detector": "O5"}, "truth": {"mag_limit": 16}})
    events["in_catalog"][:3] = True
    (ax,) = ss.plot_sky(events, outlines=0).axes
    unlisted, listed = (line.get_xydata() for line in ax.lines)
    assert (len(listed), len(unlisted)) == (
        events["in_catalog"].sum(),
        (~events["in_catalog"]).sum(),
    )
    np.testing.assert_allclose(
        np.degrees(listed[:3]).T, [180 - events["ra"][:3], events["dec"][:3]]
    )
    weights = np.cos(np.radians(np.arange(-89.75, 90, 0.5)))
    assert np.average(ax.collections[0].get_array().mean(axis=1), weights=weights) == pytest.approx(
        5000 / 41_253, rel=0.01
    )
    with pytest.raises(ss.InputError, match="with a detector"):
        ss.plot_sky(ss.events(study | {"los": [{"name": "a", "area_deg2": 1}]}))
