"""Writing one mock as files, with its truth apart, so that a challenge can be blind."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sirenscale.api import draws
from sirenscale.errors import InputError, RunError
from sirenscale.pipelines.layouts import LAYOUTS, Draws, write_tables


def export(
    store: str, folder: Path, labels: Mapping[str, Any], layout: str, samples: int, injections: int
) -> None:
    """Makes `folder`/mock/ and `folder`/truth.h5. The folder appears whole, or not at all."""
    if folder.exists():
        raise InputError(f"{folder} exists already. Choose a new folder with -o.")
    if not folder.parent.is_dir():
        raise InputError(f"There is no folder {folder.parent}.")
    mock = draws.mock(store, **labels)
    has_detector = mock.analysis.snr_detector is not None
    if layout != "sirenscale" and not has_detector:
        raise InputError(
            f"{layout} needs masses and positions, which only a study with a detector has. Leave "
            "out --layout to get these events' distances."
        )
    drawn = Draws(mock.samples(samples), mock.injections(injections)) if has_detector else None
    events = draws.events(store, **labels)
    truth = {
        str(name): (own.values, own.attrs["units"])
        for name, own in [*events.items(), ("H0_true", events["H0_true"])]
        if name not in mock.events
    }
    parameters = {name: value for name, value in events.attrs.items() if name != "footprint"}
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as temporary:
            whole = Path(temporary) / "whole"
            (whole / "mock").mkdir(parents=True)
            LAYOUTS[layout](whole / "mock", mock, drawn)
            write_tables(whole / "truth.h5", {"/": truth}, **parameters)
            whole.rename(folder)
    except OSError as error:
        raise RunError(f"{folder} could not be written: {error}") from error
