"""Seeded random studies whose analysis follows the truth, and the ranks that they give.

    python tests/consistent_studies.py FIRST LAST     runs a long sweep over those seeds

One kind of study need not be calibrated: that in which many events share few uncertain hosts, or
few structures of them. The line is drawn without looking at any posterior. If the mean ln z of the
detected hosts scatters from sky to sky as the mean of N independent hosts would, a study takes at
most N / 10 events, and draws at most N / 5 from one sky in all its realizations.
"""

import sys
import tempfile
from pathlib import Path

import direct
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from mocks import run, uniformity
from scipy.stats import norm

import sirenscale as ss

SKIES = ("uniform", "clustered", "survey", "flux_limited", "slice")
RANKS = 600  # of one study, which then shows a bias of a fifth of a posterior's width
MOST_EVENTS = 400
FILE_GALAXIES = 30_000
MODELS = {
    "f_rate": {
        "steep": {"epsilon": 1, "gamma": 5},
        "delayed": {"delay": {"t_min_myr": 500}},
        "free": {"gamma": {"min": 0, "max": 4}},
        "massive": {"column": "log_mass", "log10": True, "epsilon": 1},
    },
    "redshift_error": {
        "photo": {"sigma": 0.05},
        "large": {"sigma": 0.1},
        "outliers": {"sigma": 0.02, "outlier_fraction": 0.2},
        "offset": {"sigma": 0.1, "scaling": "z", "bias": 0.02},
    },
}
#: The values that each key of the truth takes. Double counting has no analysis that follows it.
TRUTH = {
    "f_rate": ["uniform", "fiducial", "no_luminosity", "no_redshift", *MODELS["f_rate"]],
    "Om0": [0.25, 0.15, 0.4],
    "w0": [-1, -1, -0.7],
    "Xi0": [1, 1, 1.5],
    "z_max": ["none", "none", 0.45],
    "redshift_error": ["none", "gair", *MODELS["redshift_error"]],
    "sky_selection": ["per_los", "pooled"],
    "double_count": [False],
    "mag_limit": ["none", "none", 18.5, 19.5],
}


def write_sky(file, shape, rng):
    """A file of unclustered galaxies, whose luminosities and masses change with redshift."""
    count = FILE_GALAXIES * (5 if shape == "flux_limited" else 1)
    z = {
        "survey": 0.25 * rng.gamma(2, size=count) ** (1 / 1.5),
        "flux_limited": 0.6 * rng.random(count) ** (1 / 3),
        "slice": rng.uniform(0.15, 0.6, count),
    }[shape]
    abs_mag = -20 - 2.5 * np.log10(0.2 + rng.exponential(size=count)) - 0.5 * z
    mag = abs_mag + 5 * np.log10(direct.distance(z) / 100) + 25 + 0.5 * z
    columns = {"z": z, "mag": mag, "log_mass": 10 + z + 0.2 * rng.standard_normal(count)}
    kept = mag < (20.5 if shape == "flux_limited" else 99)
    pq.write_table(pa.table({name: values[kept] for name, values in columns.items()}), file)


class Case:
    """One random study. `settled` fixes some of its keys, and `sky` is one of `SKIES`."""

    def __init__(self, seed, folder, sky=None, **settled):
        rng = self._rng = np.random.default_rng(seed)

        def pick(values):
            return values[rng.integers(len(values))]

        self._folder, self.sky = Path(folder), sky or SKIES[seed % len(SKIES)]
        self._built_in = self.sky in SKIES[:2]
        keys = {key: pick(values) for key, values in TRUTH.items()} | {
            "threshold": pick([1000, 1550, 2500, 4250]),
            "sigma_dl": pick([0.05, 0.1, 0.2, 0.3]),
            "subsample": pick(["all", "all", "all", 2000]),
            "isotropic": pick([False, False, True]),
            "redshift_likelihood": pick(["standard"] * 9 + ["full"]),
        }
        keys = self.keys = keys | settled
        if self._built_in and keys["f_rate"] == "massive":
            keys["f_rate"] = "steep"
        if keys["redshift_likelihood"] == "full":
            keys |= {"isotropic": False, "mag_limit": "none", "subsample": 200, "threshold": 4250}
            keys["f_rate"] = keys["f_rate"].replace("free", "steep")
        if not keys["isotropic"]:
            keys["sky_selection"] = "per_los"
        self._base = MODELS | {
            "seed": seed,
            "catalog": {"subsample": keys["subsample"]}
            | ({"kind": self.sky} if self._built_in else {"k_correction": [0, 0.5]}),
            "truth": {key: keys[key] for key in TRUTH},
            "analysis": {"redshift_likelihood": keys["redshift_likelihood"]},
            "H0": {"points": 2},
        }

    def _study(self, skies, n_gw, realizations):
        """With so many skies: single lines of sight, or isotropic pairs of them."""
        isotropic, entries = self.keys["isotropic"], []
        for number in range(skies):
            entry = {"name": f"sky{number}", "isotropic": isotropic}
            if self._built_in:
                area = 2 if self.keys["mag_limit"] == "none" else 5
                entries.append(
                    entry | {"area_deg2": area / (1 + isotropic), "count": 1 + isotropic}
                )
                continue
            for member in range(1 + isotropic):
                if not (file := self._folder / f"sky{number}-{member}.parquet").exists():
                    write_sky(file, self.sky, self._rng)
            entries.append(entry | {"path": str(self._folder / f"sky{number}-*.parquet")})
        events = {key: self.keys[key] for key in ("threshold", "sigma_dl")} | {"n_gw": n_gw}
        return self._base | {"realizations": realizations, "los": entries, "events": events}

    def _label(self, number):
        member = "000" if self._built_in else f"sky{number}-0"
        return f"sky{number}/{'all' if self.keys['isotropic'] else member}"

    def independent_hosts(self, skies=12):
        """The number N of the module's docstring, at a low H0, where few hosts are in range."""
        study = self._study(skies, 50_000, 1) | {"H0": {"true": 60}}
        if self.keys["f_rate"] == "free":  # Each sky would draw a value of its own.
            study["truth"] = study["truth"] | {"f_rate": "no_luminosity"}
        study = ss.load_study(study)
        ln_z = np.log([ss.events(study, self._label(n))["z_host"] for n in range(skies)])
        return ln_z.var(axis=1).mean() / ln_z.mean(axis=1).var(ddof=1)

    def size(self, ranks=RANKS):
        """Chooses the most events that the line allows, and the skies that they then need."""
        keys = self.keys
        certain = keys["redshift_error"] == "none" and keys["mag_limit"] == "none"
        hosts = 100 * MOST_EVENTS if certain else self.independent_hosts()
        self.n_gw = int(np.clip(hosts / 10, 1, MOST_EVENTS))
        realizations = int(np.clip(hosts / 5 / self.n_gw, 1, 50))
        if keys["redshift_likelihood"] == "full" and self.sky == "uniform":
            self.n_gw, realizations = 20, 1  # It needs no line if each realization has a new sky.
        ranks //= 4 if keys["redshift_likelihood"] == "full" else 1  # It is slow.
        self.study = self._study(-(-ranks // realizations), self.n_gw, realizations)
        return self

    def ranks(self, name="results", **analysis):
        study = self.study | {"analysis": self.study["analysis"] | analysis}
        labels = [self._label(number) for number in range(len(study["los"]))]
        return run(study, self._folder / name)["rank"].sel(los=labels).values.ravel()


def p_value(ranks):
    """That of two tests together: Kolmogorov and Smirnov's, and that of the mean rank."""
    of_mean = 2 * norm.sf(abs(ranks.mean() - 0.5) * np.sqrt(12 * len(ranks)))
    return min(1, 2 * min(uniformity(ranks), of_mean))


def sweep(kind):
    """Runs cases of this `kind` with the seeds of the command line, and judges them together."""
    p_values, scores = [], []
    for seed in range(*map(int, sys.argv[1:])):
        with tempfile.TemporaryDirectory() as folder:
            try:
                case = kind(seed, folder).size()
                ranks = case.ranks()
            except (ss.InputError, ss.RunError) as error:  # A full likelihood may not converge.
                print(seed, "is not judged:", error, flush=True)
                continue
        p_values.append(p_value(ranks))
        scores.append((ranks.mean() - 0.5) * np.sqrt(12 * len(ranks)))
        keys = " ".join(map(str, case.keys.values()))
        print(f"{seed} p={p_values[-1]:.2g} z={scores[-1]:+.1f} {case.sky} {case.n_gw=} {keys}")
        sys.stdout.flush()
    print(f"The least of {len(p_values)} p-values is {min(p_values):.2g}. In standard errors, the")
    print(
        f"mean ranks are {np.mean(scores):+.2f} from 0.5, with a scatter of {np.std(scores):.2f}."
    )
    sys.exit(int(min(p_values) < 0.01 / len(p_values)))


if __name__ == "__main__":
    sweep(Case)
