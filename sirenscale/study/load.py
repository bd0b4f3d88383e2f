"""Finding and reading study files."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sirenscale.errors import InputError, suggest
from sirenscale.study.schema import Origin, Study
from sirenscale.study.sections import as_list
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
        data = source.model_dump(exclude_none=True, warnings=False)
        return validate(data, source._origin.folder, "study")
    return validate(*read_tables(source))


def read_tables(
    source: Mapping[str, Any] | str | os.PathLike[str],
) -> tuple[Mapping[str, Any], Path, str]:
    """A study's unchecked tables, the folder that its paths start from, and its name in errors."""
    if isinstance(source, Mapping):
        return source, Path.cwd(), "study"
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
    return data, path.absolute().parent, str(source)


def validate(data: Mapping[str, Any], folder: Path, name: str) -> Study:
    """The study that the results of `read_tables` describe."""
    if any(isinstance(own, Mapping) and "skymaps" in own for own in as_list(data.get("events"))):
        raise InputError(
            f"{name}: this study names real sky maps, so there is nothing to simulate. Give it to "
            "`sirenscale measure` or ss.measure."
        )
    try:
        study = Study.model_validate(data, context={"folder": folder})
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error, data)}") from None
    study._origin = Origin(folder)
    return study


def paths(study: Study) -> dict[str, Path]:
    """The paths of a study's catalogue files, by the table that gives each."""
    tables = {"[catalog]": study.catalog} | {f"[[los]] {los.name!r}": los for los in study.los}
    return {name: table.path for name, table in tables.items() if table.path}


def written_paths(study: Study) -> dict[str, str]:
    """`paths` as the study file has them. These stay the same when its whole folder is moved."""
    folder = study._origin.folder
    return {
        name: str(path.relative_to(folder) if path.is_relative_to(folder) else path)
        for name, path in paths(study).items()
    }
