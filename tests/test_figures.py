"""The script that draws the papers' figures, at a small size."""

import importlib

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from matplotlib.image import imread
from scipy.stats import norm
from test_docs import ROOT, documented, shell

import sirenscale as ss

SMALL = 3
PAPERS = [*(f"gair-{n}" for n in range(1, 12)), *(f"perna-{n}" for n in [*range(3, 9), "a1"])]
BEYOND = [
    "completeness",
    "free-hosts",
    "redshift-errors",
    "redshift-outliers",
    "matter-density",
    "redshift-prior",
    "budget",
    "o5-sky",
]


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT)
        return importlib.import_module("studies.figures.__main__")


@pytest.fixture(scope="module")
def folder(script, tmp_path_factory):
    """After the manual's commands. The stand-ins' redshifts take the place of the real files."""
    home = tmp_path_factory.mktemp("figures")
    (home / "MICECAT_LOS").mkdir()
    for los, file in script.MICECAT.items():
        z = ss.galaxies("gair2023-exact", los)["z"]
        np.savetxt(home / "MICECAT_LOS" / file, z, header="z", comments="")
    for command in documented("the figures"):
        shell(f"{command} --at-most {SMALL} -j 1", home, PYTHONPATH=str(ROOT))
    return home / "figures"


@pytest.fixture
def draw(script, folder):
    runs = script.Runs(folder / "stores", folder.parent / "MICECAT_LOS", SMALL, 1)
    return lambda name: script.FIGURES[name](runs)


def curves(ax):
    return {line.get_label(): line.get_xydata().T for line in ax.lines}


def test_every_figure_is_drawn_with_coloured_curves(folder):
    pictures = {path.stem: imread(path)[..., :3] for path in folder.glob("*.png")}
    assert pictures.keys() >= {*PAPERS, *BEYOND}
    coloured = {name: (np.ptp(rgb, axis=-1) > 0.3).sum() for name, rgb in pictures.items()}
    assert min(coloured.values()) > 100, coloured


def test_a_second_call_computes_nothing(script, folder):
    def chunks():
        return {path: path.stat().st_mtime_ns for path in folder.glob("stores/*/rank/c.*")}

    before = chunks()
    script.main([str(folder), "perna-7", "gair-9", "--at-most", str(SMALL), "--format", "svg"])
    assert before
    assert chunks() == before
    for suffix in ("pdf", "svg"):
        assert {path.stem for path in folder.glob(f"*.{suffix}")} == {"perna-7", "gair-9"}


def test_without_the_authors_files_the_stand_ins_are_taken(script, tmp_path):
    script.main([str(tmp_path), "gair-3", "-j", "1"])
    [store] = tmp_path.glob("stores/*.zarr")
    assert ss.galaxies(store, "D21")["z"].equals(ss.galaxies("gair2023-exact", "D21")["z"])


def test_gair_4_is_the_normal_density_of_the_observed_distance(draw):
    z, drawn = draw("gair-4").axes[0].lines[1].get_data()
    distance = FlatLambdaCDM(140, 0.25).luminosity_distance(z).value
    np.testing.assert_allclose(drawn, norm.pdf(1550, distance, 0.2 * distance), rtol=1e-2)


def test_gair_8_has_a_wider_full_posterior_only_with_a_redshift_error(draw):
    exact, _, uncertain = (
        curves(ax)["standard"][1].max() / curves(ax)["full"][1].max() for ax in draw("gair-8").axes
    )
    assert exact == pytest.approx(1, rel=1e-3)
    assert uncertain > 4


def test_gair_11_moves_the_peak_in_the_papers_directions(draw):
    peaks = [H0[p.argmax()] for H0, p in (curves(ax)["0.3"] for ax in draw("gair-11").axes)]
    consistent, inconsistent = np.reshape(peaks, (2, 4))
    assert np.sign(inconsistent - consistent).tolist() == [-1, -1, 1, -1]


def test_the_authors_files_replace_the_stand_ins(script, shared, tmp_path):
    script.main([str(tmp_path), "gair-3", "--micecat", str(shared / "data"), "-j", "1"])
    [store] = tmp_path.glob("stores/*.zarr")
    real = np.loadtxt(shared / "data" / "micecat_901.csv", skiprows=1)
    np.testing.assert_allclose(ss.galaxies(store, "D21")["z"], np.sort(real), rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["pern-7"], "perna-7"), (["--micecat", "."], "micecat_451.csv"), (["--at-most=0"], "2 or")],
)
def test_bad_arguments_are_refused_before_any_work(script, tmp_path, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        script.main([str(tmp_path), *arguments])
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not any(tmp_path.iterdir())
