"""The file zarr.json at the top of a store.

It describes the study and every array, so it has a checksum of its own and a spare copy.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

from sirenscale.errors import InputError
from sirenscale.store.files import PRIVATE, Damaged
from sirenscale.store.measurements import is_measurement

FORMAT = 1
KEY = "zarr.json"
SPARE = f"{PRIVATE}/root.json"


def exists(root: Path) -> bool:
    """Whether the creation of a store was finished."""
    return (root / PRIVATE).is_dir() and ((root / KEY).is_file() or (root / SPARE).is_file())


def _checksum(document: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()


def seal(text: bytes) -> bytes:
    """The text of a zarr.json, with the store's format and a checksum among its attributes."""
    document = json.loads(text)
    document["attributes"]["sirenscale_format"] = FORMAT
    document["attributes"]["checksum"] = _checksum(document)
    return json.dumps(document).encode()


def read(root: Path, key: str = KEY) -> dict[str, Any]:
    """The contents of zarr.json, or of its spare copy, after a test of the checksum."""
    if not exists(root) and is_measurement(root):
        raise InputError(
            f"{root} holds a measurement from real events, and this needs simulated ones. Open it "
            "with ss.open_results."
        )
    if not exists(root):
        unborn = "has no results yet" if (root / PRIVATE).is_dir() else "is not a SirenScale store"
        raise InputError(f"{root} {unborn if root.exists() else 'does not exist'}.")
    try:
        document: dict[str, Any] = json.loads((root / key).read_bytes())
        intact = document["attributes"].pop("checksum") == _checksum(document)
    except FileNotFoundError:
        raise Damaged(root, key, "is lost") from None
    except (ValueError, KeyError, TypeError, AttributeError):
        intact = False
    if not intact:
        raise Damaged(root, key)
    if (found := document["attributes"]["sirenscale_format"]) > FORMAT:
        raise InputError(f"{root} has format {found}, from a newer SirenScale. Upgrade to open it.")
    return document
