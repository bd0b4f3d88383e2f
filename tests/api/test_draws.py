import direct
import numpy as np
import pytest
from mocks import H0, run

import sirenscale as ss

STUDY = {
    "realizations": 40,
    "catalog": {"kind": "clustered", "subsample": 500},
    "los": [{"name": "a", "area_deg2": 1, "count": 3, "isotropic": True}],
    "events": {"threshold": [500, 4250], "n_gw": [100, 10]},
    "truth": {"f_rate": "fiducial"},
    "analysis": {"f_rate": ["fiducial", "uniform"]},
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("draws")
    run(STUDY, folder)
    return folder / "store.zarr"


@pytest.mark.parametrize("los", ["a/001", "a/all"])
@pytest.mark.parametrize(("threshold", "n_gw", "realization"), [(500, 100, 0), (4250, 10, 37)])
def test_a_stored_posterior_is_the_direct_sum_over_its_events(
    store, los, threshold, n_gw, realization
):
    labels = {"los": los, "threshold": threshold, "realization": realization}
    cell, events = ss.open_results(store).sel(labels).sel(n_gw=n_gw), ss.events(store, **labels)
    assert events["H0_true"] == cell["H0_true"].load()
    dl = events["dl"].values[:n_gw]
    members = events["member"].values[:n_gw] if los == "a/all" else np.full(n_gw, los)
    fine = np.linspace(40, 120, 641)
    for f_rate in ("fiducial", "uniform"):
        total = 0
        for member in set(members):
            z, abs_mag = (ss.galaxies(store, member)[name].values for name in ("z", "abs_mag"))
            w = direct.psi(z) * direct.luminosity(abs_mag) ** 2.25 if f_rate == "fiducial" else None
            total += direct.log_likelihood(dl[members == member], fine, z, w, threshold=threshold)
        stored = cell.sel(f_rate=f_rate).load()
        assert direct.cdf_error(stored["log_posterior"], total[::4], H0) < 1e-3
        rank = np.interp(events["H0_true"], fine, direct.cdf(total, fine))
        assert stored["rank"] == pytest.approx(rank, abs=2e-3)


def test_a_study_gives_the_galaxies_and_events_of_its_store(store):
    assert ss.galaxies(STUDY, "a/all").identical(ss.galaxies(store, "a/all"))
    assert ss.events(STUDY, "a/002", 500, 3).identical(ss.events(store, "a/002", 500, 3))


def test_magnitudes_come_with_the_galaxies_of_a_file_where_it_has_them(tmp_path):
    (tmp_path / "g.csv").write_text("z,abs_mag\n0.2,-20\n0.1,-21\n")
    galaxies = ss.galaxies({"los": [{"name": "a", "path": str(tmp_path / "g.csv")}]})
    assert galaxies["abs_mag"].values.tolist() == [-21, -20]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"los": "a/000"}, "Say which threshold. Choose from: 500, 4250"),
        ({"los": "a/00", "threshold": 500}, "no los 'a/00'. Did you mean"),
        ({"los": "a/000", "threshold": 500, "realization": 40}, "from 0 to 39"),
        ({"los": "a/000", "threshold": 500, "ngw": 10}, "Did you mean 'n_gw'"),
    ],
)
def test_labels_that_name_no_cell_are_refused(store, labels, message):
    with pytest.raises(ss.InputError, match=message):
        ss.events(store, **labels)
