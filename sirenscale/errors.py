"""The errors that SirenScale raises on purpose. Their messages are written for users."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message names the cause and the fix; the command line exits with 2."""


class RunError(RuntimeError):
    """Something failed or is damaged; the command line exits with 1."""


def suggest(word: object, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or else the choices."""
    by_case = {choice.lower(): choice for choice in choices}
    if not isinstance(word, str):
        return f"Give one name. {suggest('', by_case.values())}"
    if nearest := difflib.get_close_matches(word.lower(), by_case, n=1):
        return f"Did you mean {by_case[nearest[0]]!r}?"
    names = list(by_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
