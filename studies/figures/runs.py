"""The bundled studies as the figures need them, each run once into a store that is kept."""

from dataclasses import dataclass
from pathlib import Path

import xarray as xr

import sirenscale as ss

#: The files of Gair et al. 2023 that hold their lines of sight.
MICECAT = {
    "D11": "micecat_451.csv",
    "D15": "micecat_455.csv",
    "D21": "micecat_901.csv",
    "D25": "micecat_905.csv",
}
EXAMPLE_H0 = 70.0  # km/s/Mpc, in both papers' figures of posteriors


@dataclass(frozen=True)
class Runs:
    """Where the stores go, and how the studies differ from the bundled ones."""

    folder: Path
    #: A folder with the files of `MICECAT`, which then replace the stand-ins.
    micecat: Path | None = None
    #: A limit on the realizations, and on the pixels of each area. It also shrinks a large survey.
    at_most: int | None = None
    workers: int | None = None

    def study(self, name: str, los: str | None = None) -> ss.Study:
        """A bundled study, or only its entry `los`. That leaves the entry's results unchanged."""
        study = ss.load_study(name).model_dump(exclude_none=True)
        study["los"] = [
            self._entry(entry) for entry in study["los"] if los in (None, entry["name"])
        ]
        study["realizations"] = self._limited(study["realizations"])
        return ss.load_study(study)

    def example_study(self, name: str, los: str | None = None) -> ss.Study:
        """The study with one realization, whose true H0 is `EXAMPLE_H0`."""
        study = self.study(name, los)
        study.realizations = 1
        study.H0.true = EXAMPLE_H0
        return study

    def results(self, name: str, los: str | None = None) -> xr.Dataset:
        return self._run(self.study(name, los), [name, los])

    def example(self, name: str, los: str | None = None) -> xr.Dataset:
        """The one realization of `example_study`."""
        results = self._run(self.example_study(name, los), [name, los, "example"])
        return results.isel(realization=0, drop=True)

    def _entry(self, entry: dict) -> dict:
        if self.micecat and entry["name"] in MICECAT:
            return {"name": entry["name"], "path": self.micecat / MICECAT[entry["name"]]}
        if self.at_most and entry.get("area_deg2", 0) > 1000:
            entry = entry | {"area_deg2": 100}
        if "count" in entry:
            return entry | {"count": self._limited(entry["count"])}
        return entry

    def _limited(self, count: int) -> int:
        return min(count, self.at_most or count)

    def _run(self, study: ss.Study, words: list[str | None]) -> xr.Dataset:
        """The store's name has all that sets the study apart, since a store holds only one."""
        source = "micecat" if any(entry.path for entry in study.los) else None
        name = "-".join(str(word) for word in [*words, source, self.at_most] if word)
        return ss.run(study, self.folder / f"{name}.zarr", workers=self.workers)
