import numpy as np
import plain_run
import pytest

from sirenscale.physics.masses import BUILT_IN, Masses, chirp_mass_density

ODD = {"alpha": 1, "beta": -2, "m_min": 3, "m_max": 40, "delta_m": 0.15, "peak_width": 0.7}


@pytest.mark.parametrize("given", [plain_run.GWTC3, plain_run.BNS, plain_run.GWTC3 | ODD])
def test_the_chirp_mass_has_the_density_of_an_integral_over_the_heavier_mass(given):
    log_mass, density = chirp_mass_density(Masses(**given))
    plain = plain_run.chirp_density(np.exp(log_mass), given) * np.exp(log_mass)
    assert np.trapezoid(density, log_mass) == pytest.approx(1)
    assert np.abs(np.cumsum(density / density.sum() - plain / plain.sum())).max() < 1e-4


def test_the_built_in_models_are_those_of_the_docs():
    assert {"gwtc3": Masses(**plain_run.GWTC3), "bns": Masses(**plain_run.BNS)} == BUILT_IN
