"""Finding and reading study files."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sirenscale.errors import InputError, suggest
from sirenscale.study.schema import Study
from sirenscale.study.validation import explain

StudyLike = Study | Mapping[str, Any] | str | os.PathLike[str]

MAX_FILE_BYTES = 32 * 2**20


def bundled_studies() -> dict[str, Path]:
    """By name. A wheel has them in the package, and a source tree beside it."""
    package = Path(__file__).parents[1]
    folder = package / "studies" if (package / "studies").is_dir() else package.parent / "studies"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def load_study(source: StudyLike) -> Study:
    """A validated study from a TOML file, the name of a bundled study, or a dict.

    Paths in a file are relative to it, and those in a dict to the working directory.
    """
    if isinstance(source, Study):  # it may have been edited since it was validated
        source = source.model_dump(exclude_none=True, warnings=False)
    if isinstance(source, Mapping):
        return _validate(source, Path.cwd(), "study")
    path = Path(source).expanduser()
    if not path.is_file():
        bundled = bundled_studies()
        if str(source) not in bundled:
            hint = "" if path.suffix else f" {suggest(path.name, bundled)}"
            raise InputError(f"{source}: there is no such study file or bundled study.{hint}")
        path = bundled[str(source)]
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{source}: a study file can have at most {MAX_FILE_BYTES >> 20} MiB.")
    try:
        text = path.read_text("utf-8-sig")
        data = tomllib.loads(text)
    except UnicodeError as error:
        raise InputError(f"{source}: this is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, ValueError, RecursionError) as error:
        # Escaped, so that curly quotes and other spaces than the plain one show.
        at = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(at[1]) - 1][:80]) if at else "."
        raise InputError(f"{source}: cannot be read as TOML: {error}{line}") from error
    return _validate(data, path.absolute().parent, str(source))


def _validate(data: Mapping[str, Any], folder: Path, name: str) -> Study:
    try:
        return Study.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error, data)}") from None
