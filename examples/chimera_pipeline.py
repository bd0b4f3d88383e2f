"""Runs CHIMERA 2.0 (Borghi et al. 2024; `pip install chimera-gw`) as a SirenScale pipeline.

`chimera.toml` beside this file is a study that uses it.
"""

import itertools
import logging
import tempfile
from pathlib import Path

import h5py
import healpy
import numpy as np

import sirenscale as ss
from sirenscale.physics.snr_detector import pixel_order

MPC_PER_GPC = 1000  # CHIMERA's distances are in Gpc.
PADDING = -100  # It fills CHIMERA's arrays where an event has fewer pixels than another.


class Chimera(ss.Pipeline):
    """For a complete catalogue of the whole sky, with `f_rate = "uniform"` and redshift errors.

    CHIMERA cuts an event's sky area into about `pixels` pixels, and gives each the same total
    weight of galaxies. With `pixels = "mock"` it gets the mock's own pixels instead, and each is
    weighed by its number of galaxies. That leaves no difference between its model and SirenScale's.
    """

    def __init__(self, samples=5000, injections=200_000, pixels=10, redshifts=500):
        # It is imported here, so that the driver and the workers need not load JAX.
        import CHIMERA

        logging.getLogger("CHIMERA").setLevel(logging.WARNING)
        self.chimera, self.folder = CHIMERA, tempfile.TemporaryDirectory(prefix="chimera-")
        self.galaxy_file = Path(self.folder.name) / "galaxies.h5"
        self.samples, self.injections, self.calls = samples, injections, itertools.count(1)
        self.pixels, self.redshifts = pixels, redshifts

    def prepare(self, mock):
        """Writes the galaxies as CHIMERA reads them, and sets up the selection function."""
        from jax import numpy as jnp

        analysis, galaxies = mock.analysis, mock.galaxies
        if (
            analysis.f_rate != type(analysis.f_rate)()
            or analysis.redshift_error.scaling != "1+z"
            or (analysis.hosts, analysis.mag_limit) != ("everywhere", np.inf)
            or mock.area_deg2 < 41_252
        ):
            raise ValueError(f"This adapter cannot run this study. {self.__doc__.splitlines()[0]}")
        with h5py.File(self.galaxy_file, "w") as file:
            file.update(ra_gal=galaxies["ra"], dec_gal=galaxies["dec"], z_cgal=galaxies["z"])
        # The catalogue is complete wherever the analysis adds no hosts to it.
        self.z_range = mock.unlisted["z"][mock.unlisted["inside"] == 0][[0, -1]]

        found = mock.injections(self.injections)
        injections = self.chimera.data.theta_inj_det(
            m1det=jnp.array(found["mass_1"]),
            m2det=jnp.array(found["mass_2"]),
            dL=jnp.array(found["dl"] / MPC_PER_GPC),
            p_draw=jnp.array(found["density"] * MPC_PER_GPC),
        )
        self.selection = self.chimera.selection_function(injections, found["tried"])

    def log_likelihood(self, mock, H0):
        import jax

        # What JAX compiles for each mock takes about 100 MB, but also speeds up the next ones.
        if next(self.calls) % 20 == 0:
            jax.clear_caches()
        likelihood = self.set_up(mock, H0)
        return np.array([likelihood(H0=float(value)) for value in H0])

    def set_up(self, mock, H0):
        """CHIMERA's likelihood of this mock's events, as a function of H0."""
        from CHIMERA.catalog.catalog import pixelated_catalog
        from jax import numpy as jnp

        chimera, analysis, samples = self.chimera, mock.analysis, mock.samples(self.samples)
        events = chimera.data.theta_pe_det(
            m1det=jnp.array(samples["mass_1"]),
            m2det=jnp.array(samples["mass_2"]),
            dL=jnp.array(samples["dl"] / MPC_PER_GPC),
            ra=jnp.radians(samples["ra"]),
            dec=jnp.radians(samples["dec"]),
            pe_prior=jnp.array(samples["prior"]),
        )
        if self.pixels == "mock":
            events = events.update(**own_pixels(mock, samples))
        else:
            nsides = [2**order for order in range(1, 10)]
            events = chimera.data.pixelize_gw_catalog(events, nsides, self.pixels, sky_conf=0.95)

        # CHIMERA normalises a pixel's galaxies over an event's grid, so each spans the catalogue.
        farthest = analysis.cosmology.redshift_at(H0[-1] * samples["dl"].max(axis=1))
        z_grids = jnp.linspace(
            1e-3, np.maximum(farthest, 1.05 * self.z_range[1]), self.redshifts, axis=1
        )
        cosmology = chimera.cosmo.flrw(Om0=analysis.Om0)
        catalog = pixelated_catalog(
            chimera.completeness.dVdz_completeness(self.z_range),
            cosmo=cosmology,
            z_grids=z_grids,
            fname_data_gal=self.galaxy_file,
            data_gw_pixelated=events,
            z_err=analysis.redshift_error.sigma,
        )
        if self.pixels == "mock":
            catalog.p_cat *= relative_counts(mock.galaxies, events)[:, :, None]
        masses = chimera.mass.plp(
            alpha=analysis.masses.alpha,
            beta=analysis.masses.beta,
            m_low=analysis.masses.m_min,
            m_high=analysis.masses.m_max,
            delta_m=analysis.masses.delta_m,
            mu_g=analysis.masses.peak,
            sigma_g=analysis.masses.peak_width,
            lambda_peak=analysis.masses.peak_fraction,
        )
        # CHIMERA divides its rate by 1 + z, and a host's weight here has that factor already.
        rate = chimera.rate.power_law(gamma=1.0)
        population = chimera.population(cosmology, masses, rate, gal_cat=catalog)
        # "approximate" takes the distance to be the same in all directions, as it is in a mock.
        return chimera.hyperlikelihood(events, z_grids, population, self.selection, "approximate")


def own_pixels(mock, samples):
    """The fields of CHIMERA's events for the pixels on which the mock's likelihood is defined."""
    nsides = 2 ** pixel_order(mock.events["area_deg2"])
    of_samples = healpy.ang2pix(nsides[:, None], samples["ra"], samples["dec"], lonlat=True)
    found = [np.unique(own, return_counts=True) for own in of_samples]
    shape = len(found), max(len(own) for own, _ in found)
    pixels, ra, share = np.full(shape, PADDING), *np.full((2, *shape), float(PADDING))
    for event, (own, counts) in enumerate(found):
        pixels[event, : len(own)], share[event, : len(own)] = own, counts / counts.sum()
        ra[event, : len(own)] = healpy.pix2ang(nsides[event], own)[1]
    return {"opt_nsides": nsides, "pixels_opt_nsides": pixels, "ra_pix": ra, "gw_loc2d_pdf": share}


def relative_counts(galaxies, events):
    """The number of galaxies in each pixel of each event, over the mean. It is 1 for padding."""
    rows = []
    for nside, pixels in zip(events.opt_nsides, events.pixels_opt_nsides, strict=True):
        held = np.sort(healpy.ang2pix(nside, galaxies["ra"], galaxies["dec"], lonlat=True))
        counts = held.searchsorted(pixels, "right") - held.searchsorted(pixels)
        rows.append(np.where(pixels == PADDING, 1, counts * 12 * nside**2 / len(held)))
    return np.array(rows)
