"""A survey's smooth distributions. Those of a file are slow to fit, so they are kept in scratch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sirenscale.inference.smooth_hosts import AssumedRedshifts, HiddenHosts
from sirenscale.physics.hosts import HostModel
from sirenscale.physics.magnitude_limit import MagnitudeLimit
from sirenscale.physics.redshift_posteriors import RedshiftModel
from sirenscale.physics.smooth_density import RedshiftPrior, SmoothDensity
from sirenscale.surveys.mocks_and_files import FileCatalog, SurveyCatalog
from sirenscale.surveys.scratch import Arrays, Scratch


@dataclass(frozen=True, eq=False)
class KeptDensities:
    name: str
    catalog: SurveyCatalog
    scratch: Scratch
    model_name: Callable[[HostModel], str]

    def count(self, limit: MagnitudeLimit | None) -> float:
        return self._number(f"count {limit}", lambda: self.catalog.count(limit))

    def full_density(self, weights: HostModel) -> float:
        name = f"full density {self.model_name(weights)}"
        return self._number(name, lambda: self.catalog.full_density(weights))

    def seen(self, weights: HostModel, limit: MagnitudeLimit | None) -> SmoothDensity:
        name = f"seen {self.model_name(weights)} {limit}"
        return self._density(name, lambda: self.catalog.seen_density(weights, limit))

    def hidden(self, hosts: HiddenHosts, limit: MagnitudeLimit | None) -> SmoothDensity:
        name = f"hidden {hosts.function} {self.model_name(hosts.weights)} {limit}"
        return self._density(name, lambda: hosts.make(self.catalog.outline(limit)))

    def redshifts(self, assumed: AssumedRedshifts, limit: MagnitudeLimit | None) -> RedshiftModel:
        """Its prior has the edges of the classes of luminosity, and not each galaxy's class."""

        def fit() -> Arrays:
            prior = assumed.make(self.catalog.outline(limit)).prior
            return {
                **_arrays(prior.density),
                "edges": np.array([] if prior.edges is None else prior.edges),
            }

        # Where only observed redshifts are known, the prior's fit undoes their errors.
        error = (
            assumed.error
            if isinstance(self.catalog, FileCatalog) and self.catalog.is_observed
            else ""
        )
        name = f"prior {assumed.prior} {self.model_name(assumed.weights)} {limit} {error}"
        kept = self._keep(name, fit)
        edges = np.array(kept["edges"]) if len(kept["edges"]) else None
        prior = RedshiftPrior(self._from_arrays(kept), edges=edges)
        return RedshiftModel(assumed.error, prior, self.catalog.cosmology, self.catalog.z_range[1])

    def _keep(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        return self.scratch(f"{self.name}, {name}", lambda: [make()])

    def _number(self, name: str, make: Callable[[], float]) -> float:
        return float(self._keep(name, lambda: {"value": np.array([make()])})["value"][0])

    def _density(self, name: str, make: Callable[[], SmoothDensity]) -> SmoothDensity:
        return self._from_arrays(self._keep(name, lambda: _arrays(make())))

    def _from_arrays(self, kept: Arrays) -> SmoothDensity:
        z, (is_per_volume, featureless_below) = np.array(kept["z"]), kept["facts"]
        cosmology = self.catalog.cosmology if is_per_volume else None
        table = np.array(kept["table"]).reshape(-1, len(z))
        return SmoothDensity(z, table, cosmology, float(featureless_below))


def _arrays(density: SmoothDensity) -> Arrays:
    facts = np.array([density.cosmology is not None, density.featureless_below], float)
    return {"z": density.z.astype(float), "table": density.per_volume.ravel(), "facts": facts}
