"""Telling the user how much a study leans on the far edge of a catalogue from files."""

from collections.abc import Mapping

# Below this share, a few hundred events hold at most one or two hosts near the edge.
_NEGLIGIBLE = 0.005
_MOST_NAMED = 5


def edge_paragraph(shares: Mapping[str, float]) -> str:
    """What `shares` mean: for each line of sight, that of the detected hosts near its edge.

    The text is empty if there are no such lines of sight.
    """
    if not shares:
        return ""
    worst = sorted(shares, key=shares.__getitem__, reverse=True)
    named = ", ".join(f"{shares[los]:.1%} on {los!r}" for los in worst[:_MOST_NAMED])
    if rest := len(worst[_MOST_NAMED:]):
        named += f", and no more on the other {rest:,}"
    text = (
        "Share of the detected hosts in the last tenth of the catalogue's depth, for the most "
        f"distant events of the study: {named}."
    )
    if shares[worst[0]] < _NEGLIGIBLE:
        return f"{text} So the catalogue is deep enough for these events."
    return (
        f"{text} The simulated universe ends where the catalogue does, and the analysis knows "
        "that. This edge is a known redshift, which measures H0 by itself. The real universe has "
        "no such edge, so the widths here can be too small, and the biases can differ. To avoid "
        "this, use a deeper catalogue or detect only nearer events."
    )
