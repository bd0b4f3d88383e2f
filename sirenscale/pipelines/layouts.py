"""A mock as files, under the names and in the units that each code's users load."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sirenscale.numerics.arrays import Floats
from sirenscale.physics.snr_detector import Observed
from sirenscale.pipelines.mock import Columns, Mock

#: Some arrays by name, each with its unit.
Table = Mapping[str, tuple[Any, str]]

_DENSITY = "solMass-2 Mpc-1"
_UNITS = {
    **dict.fromkeys(("ra", "dec"), "deg"),
    **dict.fromkeys(("mag", "abs_mag"), "mag"),
    **dict.fromkeys(("chirp_mass", "mass_1", "mass_2"), "solMass"),
    "dl": "Mpc",
    "area_deg2": "deg2",
    "density": _DENSITY,
    "prior": "Mpc2",
}
_MPC_PER_GPC = 1000
# CHIMERA's reader wants the injections in the source's frame too. Any cosmology will do for that,
# as it then uses only the detector's frame.
_NOMINAL_H0 = 70.0
# The finest HEALPix order of a sky map, whose pixels are 0.23° wide. A map then unpacks to 12 MB.
_MAP_ORDER = 8


@dataclass(frozen=True)
class Draws:
    """The results of `Mock.samples` and `Mock.injections`."""

    samples: Columns
    injections: Mapping[str, Any]


def write_tables(file: Path, tables: Mapping[str, Table], **attributes: Any) -> None:
    """An HDF5 file with a group for each table. That with the name "/" goes to its top."""
    import h5py

    with h5py.File(file, "w") as root:
        root.attrs.update({name: value for name, value in attributes.items() if value is not None})
        for group, table in tables.items():
            for name, (values, unit) in table.items():
                root.require_group(group).create_dataset(name, data=values).attrs["units"] = unit


def _sirenscale(folder: Path, mock: Mock, draws: Draws | None) -> None:
    groups = {"events": mock.events, "galaxies": mock.galaxies, "unlisted": mock.unlisted}
    if draws and mock.footprint:
        groups |= {"samples": draws.samples, "injections": draws.injections}
        groups["footprint"] = {"bounds": mock.footprint.bounds}
    tables = {
        group: {name: (values, _UNITS.get(name, "1")) for name, values in columns.items()}
        for group, columns in groups.items()
    }
    facts = {name: getattr(mock, name) for name in ("threshold", "sigma_dl", "area_deg2")}
    write_tables(folder / "mock.h5", tables, **facts)


def _chimera(folder: Path, mock: Mock, draws: Draws) -> None:
    samples, found, galaxies = draws.samples, draws.injections, mock.galaxies

    def binaries(own: Columns) -> dict[str, tuple[Floats, str]]:
        masses = {f"m{number}det": (own[f"mass_{number}"], "solMass") for number in (1, 2)}
        return masses | {"dL": (own["dl"] / _MPC_PER_GPC, "Gpc")}

    posteriors = binaries(samples) | {
        "phi": (np.radians(samples["ra"]), "rad"),
        "theta": (np.radians(90 - samples["dec"]), "rad"),
        "pe_prior": (samples["prior"] / _MPC_PER_GPC**2, "Gpc2"),
    }
    write_tables(folder / "samples.h5", {"posteriors": posteriors})
    z = mock.analysis.cosmology.redshift_at(_NOMINAL_H0 * found["dl"])
    injections = binaries(found) | {
        "m1src": (found["mass_1"] / (1 + z), "solMass"),
        "m2src": (found["mass_2"] / (1 + z), "solMass"),
        "z": (z, "1"),
        "SNR_net": (found["snr"], "1"),
        "log_p_draw_nospin": (np.log(found["density"] * _MPC_PER_GPC), "ln(solMass-2 Gpc-1)"),
    }
    write_tables(folder / "injections.h5", {"/": injections}, N_inj=found["tried"])
    names = {"ra_gal": "ra", "dec_gal": "dec", "z_cgal": "z", "z_err": "z_error", "w": "weight"}
    catalog = {name: (galaxies[own], _UNITS.get(own, "1")) for name, own in names.items()}
    write_tables(folder / "galaxies.h5", {"/": catalog})


def _icarogw(folder: Path, mock: Mock, draws: Draws) -> None:
    def binaries(own: Columns, prior: str) -> Table:
        return {
            "mass_1": (own["mass_1"], "solMass"),
            "mass_2": (own["mass_2"], "solMass"),
            "luminosity_distance": (own["dl"], "Mpc"),
            "right_ascension": (np.radians(own["ra"]), "rad"),
            "declination": (np.radians(own["dec"]), "rad"),
            "prior": (own[prior], _UNITS[prior]),
        }

    events = {name: binaries(own, "prior") for name, own in _by_event(draws.samples).items()}
    write_tables(folder / "samples.h5", events)
    injections = {"/": binaries(draws.injections, "density")}
    write_tables(folder / "injections.h5", injections, ntotal=draws.injections["tried"], Tobs=1.0)
    write_tables(folder / "galaxies.h5", {"/": _galaxies_in_radians(mock.galaxies, "m")})


def _gwcosmo(folder: Path, mock: Mock, draws: Draws) -> None:
    listing = {}
    for number, (name, own) in enumerate(_by_event(draws.samples).items()):
        columns = own["mass_1"], own["mass_2"], own["dl"], *np.radians([own["ra"], own["dec"]])
        header = "mass_1 mass_2 luminosity_distance ra dec"
        np.savetxt(
            folder / f"{name}.dat", np.transpose(columns), "%.9g", header=header, comments=""
        )
        _write_sky_map(folder / f"{name}.fits.gz", Observed(**mock.events), number)
        listing[name] = {
            "posterior_file_path": f"{name}.dat",
            "skymap_path": f"{name}.fits.gz",
            "PEprior_kind": "m1d_m2d_uniform_dL_square_PE_priors",
        }
    (folder / "events.json").write_text(json.dumps(listing, indent=1))
    names = {"m1d": "mass_1", "m2d": "mass_2", "dl": "dl", "snr": "snr", "pini": "density"}
    found = {name: (draws.injections[own], _UNITS.get(own, "1")) for name, own in names.items()}
    found |= {"ntotal": (draws.injections["tried"], "1"), "Tobs": (1.0, "yr")}
    write_tables(folder / "injections.h5", {"/": found})
    write_tables(folder / "galaxies.h5", {"/": _galaxies_in_radians(mock.galaxies, "m_r")})


def _by_event(samples: Columns) -> dict[str, Columns]:
    return {
        f"event_{number:05}": {name: values[number] for name, values in samples.items()}
        for number in range(len(samples["dl"]))
    }


def _galaxies_in_radians(galaxies: Columns, magnitude: str) -> Table:
    table = {name: (np.radians(galaxies[name]), "rad") for name in ("ra", "dec")}
    table |= {"z": (galaxies["z"], "1"), "sigmaz": (galaxies["z_error"], "1")}
    return table | ({magnitude: (galaxies["mag"], "mag")} if "mag" in galaxies else {})


def _write_sky_map(file: Path, events: Observed, number: int) -> None:
    """A flat map of one event's position. Its distance columns say that it gives no distance."""
    import healpy

    from sirenscale.inference.observing_run.discs import discs_around

    own = slice(number, number + 1)
    disc = discs_around(events.ra[own], events.dec[own], events.area_deg2[own])
    order, held = min(int(disc.order[0]), _MAP_ORDER), slice(disc.starts[1])
    pixels = disc.pixels[held] >> 2 * (disc.order[0] - order)
    weight = np.bincount(pixels, disc.factor[held], 12 * 4**order)
    healpy.write_map(
        file,
        [weight / weight.sum(), *(np.full(len(weight), value) for value in (np.inf, 1, 0))],
        nest=True,
        dtype=np.float32,
        fits_IDL=False,
        coord="C",
        column_names=["PROB", "DISTMU", "DISTSIGMA", "DISTNORM"],
        column_units=["pix-1", "Mpc", "Mpc", "Mpc-2"],
    )


#: Each writes into an empty folder. Only the first can do without a detector, and so without draws.
LAYOUTS: dict[str, Callable[[Path, Mock, Any], None]] = {
    "sirenscale": _sirenscale,
    "chimera": _chimera,
    "icarogw": _icarogw,
    "gwcosmo": _gwcosmo,
}
