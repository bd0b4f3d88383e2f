"""Seeded random observing runs whose analysis follows the truth, and the ranks that they give.

    python tests/consistent_runs.py FIRST LAST     runs a long sweep over those seeds

This is the sweep of `consistent_studies`, with a detector. Most detectors here are short-sighted
and sharp, and most surveys wide, so that the galaxies matter and not just the masses.

A survey is observed once, so all its realizations share its redshift errors and its hidden
galaxies. If two events have the same host as often as they would among N equal hosts, a study takes
at most N / 10 events, and draws at most N / 5 from one survey. The clustered universe takes no
magnitude limit: its hidden hosts cluster, which no smooth correction follows.
"""

from pathlib import Path

import consistent_studies
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from consistent_studies import MODELS, RANKS, SKIES, write_sky
from mocks import run

import sirenscale as ss

MOST_EVENTS = 30
MOST_SURVEYS = 5
#: The values that each key of the truth takes.
TRUTH = consistent_studies.TRUTH | {
    "sky_selection": ["per_los"],
    "masses": ["gwtc3", "bns", "heavy"],
    "hosts": ["everywhere", "catalog"],
}
HEAVY = {"alpha": 2, "m_min": 8, "m_max": 50, "delta_m": 1, "peak": 20, "peak_fraction": 0.3}
#: The range in Mpc at which half of the events above an SNR of 12 lie within about z = 0.25.
RANGES = {"gwtc3": 110, "bns": 1600, "heavy": 120}


class Case:
    """One random study. `settled` fixes some of its keys, and `sky` is one of `SKIES`."""

    def __init__(self, seed, folder, sky=None, **settled):
        rng = self._rng = np.random.default_rng(seed)

        def pick(values):
            return values[rng.integers(len(values))]

        self._folder, self.sky = Path(folder), sky or SKIES[seed % len(SKIES)]
        self._built_in = self.sky in SKIES[:2]
        keys = {key: pick(values) for key, values in TRUTH.items()} | {
            "detector": pick(["own"] * 5 + ["O3", "O4", "O5"]),
            "event_area": pick([0.3, 10, 300]),
            "threshold": pick([6, 12, 12, 30]),
            "survey_area": pick([3000, 20_000, 41_253]),
            "subsample": pick([20_000, 200_000]),
        }
        keys = self.keys = keys | settled
        if self._built_in and keys["f_rate"] == "massive":
            keys["f_rate"] = "steep"
        if self.sky == "clustered":
            keys["mag_limit"] = "none"
        if keys["f_rate"] == "free":  # Its many tables would be made again for each survey.
            keys |= {"redshift_error": "none", "mag_limit": "none", "subsample": 20_000}
        own = {"range_mpc": RANGES[keys["masses"]] * keys["threshold"] / 12}
        own["area_deg2"] = keys["event_area"] * (keys["threshold"] / 12) ** 2
        self._base = MODELS | {
            "seed": seed,
            "catalog": {"subsample": keys["subsample"]}
            | ({"kind": self.sky} if self._built_in else {"k_correction": [0, 0.5]}),
            "truth": {key: keys[key] for key in TRUTH},
            "detector": {"own": own},
            "masses": {"heavy": HEAVY},
            "H0": {"points": 2},
        }

    def _write(self, file):
        """A file as in `consistent_studies`, spread over a cap around the north pole."""
        write_sky(file, self.sky, self._rng)
        table = pq.read_table(file)
        ra, height = self._rng.random((2, len(table)))
        dec = np.degrees(np.arcsin(1 - 2 * height * self.keys["survey_area"] / 41_253))
        table = table.append_column("ra", pa.array(360 * ra)).append_column("dec", pa.array(dec))
        pq.write_table(table, file)

    def _study(self, surveys, n_gw, realizations):
        entry = {"name": "sky", "area_deg2": self.keys["survey_area"], "count": surveys}
        if not self._built_in:
            entry = {"name": "sky", "path": str(self._folder / "*.parquet")}
            for number in range(surveys):
                if not (file := self._folder / f"{number}.parquet").exists():
                    self._write(file)
        events = {key: self.keys[key] for key in ("threshold", "detector")} | {"n_gw": n_gw}
        return self._base | {"realizations": realizations, "los": [entry], "events": events}

    def independent_hosts(self, events=20_000):
        """The number N of the module's docstring, at a low H0, where few hosts are in range."""
        z = ss.events(self._study(1, events, 1) | {"H0": {"true": 60}})["z_host"]
        counts = np.unique(z, return_counts=True)[1]
        return events**2 / max(np.sum(counts * (counts - 1)), 1)

    def size(self, ranks=RANKS):
        """Chooses the most events that the line allows, and the surveys that they then need."""
        keys = self.keys
        certain = keys["redshift_error"] == "none" and keys["mag_limit"] == "none"
        hosts = 1e9 if certain else self.independent_hosts()
        most = min(hosts / 10, MOST_SURVEYS * hosts / 5 / ranks)
        self.n_gw = int(np.clip(most, 1, MOST_EVENTS))
        realizations = int(np.clip(hosts / 5 / self.n_gw, 1, ranks))
        surveys = min(-(-ranks // realizations), MOST_SURVEYS)
        self.study = self._study(surveys, self.n_gw, realizations)
        return self

    def ranks(self, name="results", **analysis):
        study = self.study | {"analysis": analysis}
        return run(study, self._folder / name)["rank"].values.ravel()


if __name__ == "__main__":
    consistent_studies.sweep(Case)
