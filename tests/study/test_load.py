import copy
import json
import tomllib

import jsonschema
import numpy as np
import pytest
import tomli_w

import sirenscale as ss
from sirenscale.execution.plan import make_plan
from sirenscale.study.load import bundled_studies

ONE = '[[los]]\nname = "a"\nz = [0.1]\n'
UNIFORM = '[catalog]\nkind = "uniform"\n[[los]]\nname = "a"\n'
LONG = ", ".join(map(str, range(1, 1001)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs the key 'los'"),
        ("sede = 1\n" + ONE, "'sede'. Did you mean 'seed'"),
        (ONE + "seed = 1", "belongs in the first lines"),
        (ONE + "[truth]\nselection = 'step'", r"belongs in \[analysis\]"),
        (ONE + "[events]\nthreshhold = 1", "Did you mean 'threshold'"),
        (ONE + "[events]\nngw = 1", "Did you mean 'n_gw'\\? Detected events"),
        (ONE + "[events]\nsnr_threshold = 12", "'snr_threshold'. The keys here are"),
        (ONE + "[events]\nsigma_z = 0.01", "'sigma_z'. The keys here are"),
        (ONE + "[truth]\nluminosity_function = 'mice'", "'luminosity_function'. The keys here"),
        (ONE + "[truth]\nz_min = 0.01", "'z_min'. The keys here are"),
        (ONE + "[f_rate.x]\ndelay = {t_min_gyr = 1}", "'t_min_gyr'. The keys here are"),
        (ONE + "mag = [-20]", "'mag'. The keys here are"),
        (ONE + "[events]\nn_gw = [1, 2.5]", r"n_gw\[2\]: should be a whole number, not 2.5"),
        (ONE + "[events]\nn_gw = []", "n_gw: should not be empty"),
        (ONE + "[events]\nn_gw = [1, 1]", "listed twice"),
        (ONE + "[events]\nn_gw = true", "n_gw: should not be true"),
        (ONE + "[events]\nsigma_dl = 20", "sigma_dl: should be less than or equal to 1"),
        (ONE + "[events]\nsigma_dl = 0,2", "line 5.*sigma_dl = 0,2"),
        ("seed =\u00a01", r"line 1.*\\xa0"),
        (ONE + "[H0]\ntrue = 200", "between min and max"),
        (ONE + "[truth]\nf_rate = 'fidcial'", "Did you mean 'fiducial'"),
        (ONE + "[truth]\nf_rate = 'fiducial'", "'a' has no abs_mag, which f_rate 'fiducial' needs"),
        (ONE + "[truth]\nz_max = 0.05", "'a'.*z_max = 0.05.*No galaxy can host"),
        (ONE + "[analysis]\nz_max = 0.05", "'a'.*no possible host"),
        (ONE + "[events]\nthreshold = 10\nsigma_dl = 0.05", "'a'.*No galaxy is in range"),
        (ONE + "[events]\nthreshold = 500\n[analysis]\nselection = 'step'", "infinite"),
        (ONE + "[f_rate.x]\nepsilon = {min = 3, max = 1}", "min should be below max"),
        (ONE + "[f_rate.x]\ncolumn = 'mass'", "needs an epsilon"),
        (ONE + "[f_rate.uniform]", "built in"),
        (ONE + "count = 3", "count does not go with z"),
        (ONE + ONE, "two .* have the name 'a'"),
        (ONE + "[analysis]\ncompleteness = 'mice'", "no effect without truth.mag_limit"),
        (ONE + "[truth]\nsky_selection = 'pooled'", "no effect"),
        (ONE + "[catalog]\nk_correction = [0]", "no effect"),
        ("[los]\nname = 'a'\nz = [0.1]", "two brackets"),
        ("[[los]]\nname = 'a'\npath = 'gone.csv'", "gone.csv: there is no such file"),
        ("[[los]]\nname = 'a'\npath = 's3://bucket/a.csv'", "not a URL"),
        ("[[los]]\nname = 'a'\narea_deg2 = 1", r"needs a \[catalog\]"),
        (UNIFORM + "area_deg2 = 0.0001\ncount = 300", r"'a/\d+'.*holds no galaxy"),
        (
            UNIFORM + "area_deg2 = 1\n[events]\nthreshold = 6200",
            "past the edge.*6166 Mpc.*truth.z_max",
        ),
        (UNIFORM + "area_deg2 = 5000", "the limit is 50,000,000"),
        ("realizations = 1_000_000_000_000\n" + ONE, "realizations: should be less"),
        (ONE + "[H0]\npoints = 1_000_000_000", "points: should be less"),
        (
            f"realizations = 1000000\n{ONE}[catalog]\nsubsample = [{LONG}]\n[events]\nn_gw "
            f"= [{LONG}]\nthreshold = [{LONG}]",
            "1.0e\\+15 posteriors",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_study_is_refused_with_the_cause(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    with pytest.raises(ss.InputError, match=message):
        make_plan(tmp_path / "study.toml")


def test_a_study_as_people_save_it_is_the_clean_one(tmp_path):
    clean = "seed = 3\n" + ONE + "[H0]\ntrue = 'prior'\n[truth]\nOm0 = 0.3\nredshift_error = 'gair'"
    typed = "\ufeffSEED = 3\n\n[[LOS]]\nName = 'a'\nZ = [0.1]\n"
    typed += "[h0]\ntrue = 'Prior'\n[Truth]\nom0 = 0.3\nredshift_error = 'Gair'"
    (tmp_path / "clean.toml").write_text(clean)
    (tmp_path / "typed.toml").write_text(typed, "utf-8", newline="\r\n")
    assert ss.load_study(tmp_path / "typed.toml") == ss.load_study(tmp_path / "clean.toml")


def test_paths_are_relative_to_the_file_whatever_its_folder_is_called(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    for name in ("b.csv", "a.csv"):
        (folder / name).write_text("z\n0.1\n")
    (folder / "study.toml").write_text("[[los]]\nname = 'x'\npath = '*.csv'\nisotropic = true")
    assert make_plan(folder / "study.toml").manifest.campaign.cube.axes["los"] == [
        "x/a",
        "x/b",
        "x/all",
    ]


@pytest.mark.parametrize("name", bundled_studies())
def test_a_bundled_study_is_valid_by_the_json_schema_too(name):
    data = tomllib.loads(bundled_studies()[name].read_text("utf-8"))
    jsonschema.validate(data, ss.Study.model_json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(data | {"sede": 1}, ss.Study.model_json_schema())
    assert make_plan(name).left.all()


ODD_VALUES = [
    *(0, 1, -1, 2, 10**30, 0.5, 1e-320, 1e308, float("nan"), float("inf"), True, False),
    *("", "all", "none", "truth", "full", "gair", "*", "/", "a\0b", "~nobody/x", "é" * 500),
    *([], [[]], [1, "a"], [0.1, 0.2], ["truth", "none"], {}, {"min": 0, "max": 1}, [{}]),
]
RICH = {
    "seed": 1,
    "realizations": 2,
    "catalog": {"kind": "uniform", "subsample": [50, "all"]},
    "los": [
        {"name": "a", "area_deg2": 0.01, "count": 2, "isotropic": True},
        {"name": "b", "ra": 1, "dec": 2, "radius_deg": 0.05, "subsample": 100},
        {"name": "c", "z": [0.1], "abs_mag": [-21], "area_deg2": 1},
        {
            "name": "d",
            "path": "g.csv",
            "columns": {"z": "z"},
            "k_correction": [0],
            "where": {"z": {"min": 0}},
            "area_deg2": 1,
        },
    ],
    "events": {"threshold": [1550], "n_gw": 3, "sigma_dl": 0.2},
    "H0": {"min": 40, "max": 120, "points": 5, "true": 70},
    "f_rate": {"x": {"epsilon": 1, "delay": {"slope": -1}}},
    "redshift_error": {"x": {"sigma": 0.01, "outlier_fraction": 0.1, "bias": 0}},
    "luminosity_function": {"x": {"alpha": -1, "M_faint": -18}},
    "truth": {"f_rate": "x", "z_max": 1, "mag_limit": 24, "redshift_error": "x", "Om0": 0.3},
    "analysis": {"completeness": "x", "selection": "exact", "redshift_likelihood": "standard"},
}


def places(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def test_mangled_studies_give_a_plan_or_our_own_error(tmp_path):
    (tmp_path / "g.csv").write_text("z,mag,abs_mag\n0.1,18,-20\n0.3,20,-21\n")
    rng, file, outcomes = np.random.default_rng(0), tmp_path / "study.toml", []
    for trial in range(600):
        study = copy.deepcopy(RICH)
        options = list(places(study))
        node, key = options[rng.integers(len(options))]
        if trial % 4 == 1:
            del node[key]
        elif trial % 4:
            node[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
        data = bytearray(tomli_w.dumps(study).encode())
        if trial % 4 == 0:
            data[rng.integers(len(data))] = rng.integers(256)
        file.write_bytes(data)
        try:
            make_plan(file)
            outcomes.append("plan")
        except ss.InputError as error:
            outcomes.append("error")
            assert len(str(error).splitlines()) <= 2, json.dumps(study)
    assert min(outcomes.count("plan"), outcomes.count("error")) > 100
