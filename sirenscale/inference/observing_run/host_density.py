"""What the likelihood of an observing run needs to know of the possible hosts."""

from typing import NamedTuple, Protocol

from sirenscale.numerics.arrays import Floats, Ints


class Discs(NamedTuple):
    """For each event, the HEALPix pixels in which its host may lie."""

    #: The HEALPix order of each event.
    order: Ints
    #: Event i has the entries from starts[i] to starts[i + 1] of the next two arrays.
    starts: Ints
    #: In the NESTED scheme, at the event's order. They are not sorted.
    pixels: Ints
    #: The likelihood of the event's observed position, for a host in that pixel. At most 1.
    factor: Floats


class HostDensity(Protocol):
    """The weight of all hosts that an analysis allows for, by direction and distance.

    Distances are x = ln D, with D = H0 d_L in km/s. Each host's weight is shared out among the
    nodes of a level as `numerics.splines.shares` does it.
    """

    @property
    def span(self) -> tuple[float, float]:
        """The least and the greatest x of any host."""

    def total(self, level: int) -> tuple[int, Floats]:
        """For the whole sky: the first node, and the weight at each node from there."""

    def towards(self, discs: Discs, events: Ints, level: Ints, first: Ints, starts: Ints) -> Floats:
        """Σ factor × the weight in that pixel, over the discs of some events.

        The entries from starts[i] to starts[i + 1] of the result are those of the event events[i],
        at the nodes from first[i] onwards of level[i].
        """
