"""The part of a store's cube that a study asks for. The store may hold more."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from sirenscale.physics.assumptions import FOLLOW
from sirenscale.study.campaign import Campaign
from sirenscale.study.cube import Cube, Label, coordinate, followed
from sirenscale.study.sections import as_list

if TYPE_CHECKING:
    import xarray as xr


def equivalent_label(name: str, label: Label, among: list[Any], values: Mapping[str, Any]) -> Label:
    """The label `among` others that means what `label` means in a study with these settings.

    Where the truth has a single value, an analysis with that value and one that follows the truth
    are the same analysis. If there is no such label, this returns `label`.
    """
    same: tuple[Any, str] = (values.get(followed(name) or ""), FOLLOW)
    if label in among or label not in same or isinstance(same[0], list | None):
        return label
    found: Label = next((other for other in same if other in among), label)
    return found


@dataclass(frozen=True)
class Selection:
    asked: Cube
    #: For each dimension of the store but H0, the positions that are asked for, in order.
    positions: dict[str, list[int] | range]
    #: What the study calls the labels at those positions.
    labels: dict[str, list[Any]]
    #: Whether the study asks for the whole cube, under the labels that the store has.
    is_whole: bool

    @classmethod
    def of(cls, campaign: Campaign, whole: Cube) -> Self:
        """The cells of the cube `whole` that a campaign asks for."""
        asked = campaign.cube
        values = asked.fixed | asked.axes
        for dim, sweep in whole.sweeps.items():
            # A study that does not use a model gets the same results at all of its values.
            given = campaign.study.swept(sweep)
            is_stored = not isinstance(given, list) and given in whole.axes[dim]
            values.setdefault(dim, given if is_stored else whole.axes[dim][0])
        positions: dict[str, list[int] | range] = {}
        labels = {}
        for name, axis in whole.axes.items():
            place = {label: position for position, label in enumerate(axis)}
            own = {
                place[
                    label if label in place else equivalent_label(name, label, axis, values)
                ]: label
                for label in as_list(values[name])
            }
            positions[name] = sorted(own)
            labels[name] = [own[position] for position in positions[name]]
        positions["realization"] = range(asked.realizations)
        is_whole = labels == whole.axes and asked.sizes == whole.sizes
        return cls(asked, positions, labels, is_whole)

    def take(self, results: "xr.Dataset") -> "xr.Dataset":
        """These cells of a store's results. A key with one value leaves a scalar coordinate."""
        if self.is_whole:
            return results
        dims = [name for name in self.labels if name in results.dims]
        chosen = results.isel({name: self.positions[name] for name in dims})
        chosen = chosen.isel(realization=slice(self.asked.realizations))
        chosen = chosen.assign_coords(
            {name: (name, coordinate(self.labels[name]), results[name].attrs) for name in dims}
        )
        return chosen.isel({name: 0 for name in dims if name not in self.asked.axes})
