import numpy as np
import pytest
from mocks import run

import sirenscale as ss


def test_posteriors_that_jump_are_not_integrated_again(tmp_path):
    study = {
        "realizations": 3,
        "los": [{"name": "a", "z": np.linspace(0.05, 0.6, 30)}],
        "truth": {"redshift_error": ["none", "gair"]},
        "analysis": {"selection": ["exact", "step"]},
    }
    results = run(study, tmp_path)
    with pytest.raises(ss.InputError, match="jumps"):
        ss.reweight(results, min=50)
    with pytest.raises(ss.InputError, match="jumps"):
        ss.coverage(results, interval="hpd")
    for smooth in (results.sel(selection="exact"), results.sel(true_redshift_error="gair")):
        np.testing.assert_allclose(ss.reweight(smooth)["rank"], smooth["rank"], atol=0.002)

    exact, step = (results.sel(selection=label, drop=True) for label in ("exact", "step"))
    labelled = ss.reweight(results.sel(selection="exact"), min=50)
    np.testing.assert_array_equal(ss.reweight(exact, min=50)["rank"], labelled["rank"])
    assert ss.coverage(exact, interval="hpd")["coverage"].notnull().all()
    with pytest.raises(ss.InputError, match="jumps"):
        ss.reweight(step, min=50)
    with pytest.raises(ss.InputError, match="jumps"):
        ss.coverage(step, interval="hpd")

    cell = results.sel(selection="step", true_redshift_error="none", realization=0)
    drawn = ss.plot_posteriors(cell).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, np.exp(cell["log_posterior"].squeeze()), atol=1e-6)
