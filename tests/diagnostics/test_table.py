import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from diagnostics.cubes import HOSTILE, make_cube, pixels

import sirenscale as ss
from sirenscale.diagnostics.overview import overview
from sirenscale.diagnostics.summary import COLUMNS


def fits_a_screen(text):
    lines = text.splitlines()
    return len(lines) <= 24 and max(map(len, lines)) <= 100


def test_the_summary_has_a_row_per_configuration_in_the_cubes_order():
    cube = make_cube(los=["b", "a"], n_gw=(500, 100), posteriors=False)
    table = ss.summary(cube)
    assert list(table) == ["los", "threshold", "n_gw", "f_rate", *COLUMNS]
    assert list(table["los"]) == ["b"] * 10 + ["a"] * 10
    cell = cube.sel(los="b", n_gw=100, f_rate="low")
    row = table.iloc[6]
    assert row["bias"] == pytest.approx((cell["mean"] - cell["H0_true"]).mean())
    assert row["coverage_90"] == pytest.approx((abs(cell["rank"] - 0.5) <= 0.45).mean())
    assert row["verdict"] == "biased low"


def test_the_summary_of_one_configuration_keeps_its_labels():
    cube = make_cube(posteriors=False)
    one = {"los": "a", "threshold": 1550, "n_gw": 100, "f_rate": "high"}
    assert ss.summary(cube.sel(one)).iloc[0][list(one)].to_dict() == one
    assert list(ss.summary(cube.sel(one, drop=True))) == list(COLUMNS)


def test_a_fixed_true_h0_adds_the_pull_of_the_edges():
    cube = make_cube(true=70, posteriors=False)
    assert list(ss.summary(cube))[-1] == "edge_pull"
    assert "No verdicts at a fixed true H0" in overview(cube)


def test_no_label_starts_a_formula_in_the_csv():
    labels = [*HOSTILE, "+1", "-1+1", "@SUM(A1)", " =1", 'a,"b"\nc']
    table = ss.summary(make_cube(los=labels, models={"=x": (-1, 1)}, posteriors=False))
    rows = list(csv.DictReader(io.StringIO(ss.format_table(table, "csv"))))
    assert [row["los"].removeprefix("'") for row in rows] == labels
    assert not any(row[key].strip()[0] in "=+-@" for row in rows for key in ("los", "f_rate"))
    assert [float(row["bias"]) for row in rows] == list(table["bias"])


def test_text_has_a_line_per_row_whatever_the_labels_hold():
    text = ss.format_table(ss.summary(make_cube(los=["a\nb", "\x1b[2J"], posteriors=False)))
    assert len(text.splitlines()) == 11
    assert "\x1b" not in text


def test_the_overview_of_a_large_cube_fits_a_screen_and_starts_with_the_worst():
    cube = make_cube(
        los=[*pixels(40, "small"), *pixels(40, "large"), "large/all"],
        threshold=(500.0, 1550.0, 4250.0),
        n_gw=(100, 200, 500),
        models={"right": (0, 1), "mild": (0.3, 1), "awful": (-2, 1)},
        posteriors=False,
    )
    text = overview(cube)
    assert fits_a_screen(text)
    first = next(line for line in text.splitlines() if line.startswith(("small", "large")))
    assert "awful" in first
    assert "biased low" in first
    assert "40/40" in text
    assert "Calibrated throughout: f_rate = right" in text
    assert "sirenscale summary" in text.splitlines()[-1]


def test_the_overview_fits_a_screen_with_many_axes_and_long_labels():
    cube = make_cube(los=[*pixels(2, "x" * 80), "y" * 80], realizations=30, posteriors=False)
    further = {
        "sigma_dl": [0.2, 0.1],
        "double_count": [False, True],
        "redshift_likelihood": ["standard", "full"],
        "true_redshift_error": ["none", "a_long_name_for_a_model"],
    }
    cube = cube.assign({name: cube[name].expand_dims(further) for name in ("rank", "mean", "std")})
    assert fits_a_screen(overview(cube))


def test_the_overview_counts_opposite_biases_that_cancel_in_the_pool():
    low, high = (
        make_cube(seed=seed, los=[f"sky/{seed}"], models={"m": (shift, 0.9)}, posteriors=False)
        for seed, shift in enumerate([-0.45, 0.45])
    )
    assert "calibrated  2/2" in overview(xr.concat([low, high], "los"))


def test_the_overview_says_how_much_is_unfinished():
    cube = make_cube(los=pixels(2), posteriors=False)
    cube["rank"][1] = np.nan
    assert "left out: 1,000 posteriors" in overview(cube)


def test_the_overview_imports_neither_matplotlib_nor_scipy_stats():
    code = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
from cubes import make_cube
from sirenscale.diagnostics.overview import overview
overview(make_cube())
assert not {{"matplotlib", "scipy.stats"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_further_axes_keep_the_cubes_order_in_the_summary():
    cube = make_cube(realizations=5, posteriors=False)
    further = {"z_max": [1.0, 2.0], "Om0": [0.2, 0.3], "selection": ["exact", "step"]}
    cells = {name: cube[name].expand_dims(further) for name in ("rank", "mean", "std")}
    cube = cube.assign_coords(dict(sorted(further.items()))).assign(cells)
    assert list(ss.summary(cube))[4:7] == list(further)


def test_a_bias_that_rounds_to_zero_has_no_minus_sign():
    table = ss.summary(make_cube(realizations=5, posteriors=False)).assign(bias=-1e-4)
    assert "+0.00" in ss.format_table(table)
    assert "-0.00" not in ss.format_table(table)


def with_failures():
    """Of 2 × 5 × 200 cells, 3 failed by name, 40 with their task, and 10 are still to come."""
    cube = make_cube(los=["a", "b"], posteriors=False)
    cube["rank"].loc[{"los": "a", "f_rate": "low", "realization": [3, 5, 7]}] = np.nan
    cube["rank"].loc[{"los": "b", "f_rate": ["low", "high"], "realization": range(80, 105)}] = (
        np.nan
    )
    labels = [
        {"los": "a", "threshold": 1550.0, "f_rate": "low", "realization": [3, 5, 7]},
        {"los": "b", "f_rate": ["low", "high"], "realization": "0 to 99"},
    ]
    return cube.assign_attrs(failures=json.dumps([{"labels": own} for own in labels]))


def test_failed_cells_are_counted_apart_from_unfinished_ones_in_any_selection():
    cube = with_failures()
    table = ss.summary(cube).query("f_rate == 'low'")
    assert table[["n", "failed", "unfinished"]].to_numpy().tolist() == [[197, 3, 0], [175, 20, 5]]
    assert ss.summary(cube.sel(los="b", f_rate="high"))["failed"].item() == 20
    assert "failed" not in ss.summary(cube.sel(f_rate="right"))
    assert "Failed and left out: 43 posteriors" in overview(cube)
    assert "Unfinished and left out: 10 posteriors" in overview(cube)
