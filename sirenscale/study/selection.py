"""The part of a store's cube that a study asks for. The store may hold more."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from sirenscale.physics.assumptions import FOLLOW
from sirenscale.study.cube import Cube, Label, coordinate, followed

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
    def of(cls, asked: Cube, whole: Cube) -> Self:
        values = asked.fixed | asked.axes
        positions: dict[str, list[int] | range] = {}
        labels = {}
        for name, axis in whole.axes.items():
            place = {label: position for position, label in enumerate(axis)}
            own = {
                place[
                    label if label in place else equivalent_label(name, label, axis, values)
                ]: label
                for label in asked.values(name)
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
