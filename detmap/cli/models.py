"""The models on a command line: ``PATH`` or ``NAME=PATH``."""

import os
from collections.abc import Sequence

from detmap.errors import InputError, quote


def by_name(arguments: Sequence[str]) -> dict[str, list[str]] | list[str]:
    """Return the paths of each model's runs by its name, or just the paths if no argument gives a name."""
    from detmap.comparison import roster

    parsed = [split(argument) for argument in arguments]
    stated = list(dict.fromkeys(name for name, _ in parsed if name is not None))
    if not stated:
        return list(arguments)
    made_up = iter(roster.names_beside(stated, [path for name, path in parsed if name is None]))
    models: dict[str, list[str]] = {}
    for name, path in parsed:
        models.setdefault(name or next(made_up), []).append(path)
    return models


def split(argument: str) -> tuple[str | None, str]:
    """Return an argument's name, if it has one, and its path. Either may hold an equals sign, as ``lr=0.1`` does."""
    if "=" not in argument or os.path.exists(argument):
        return None, argument
    signs = [position for position, character in enumerate(argument) if character == "="]
    readings = [(argument[:sign], os.path.expanduser(argument[sign + 1 :])) for sign in signs]
    name, path = next((reading for reading in readings if os.path.exists(reading[1])), readings[0])
    if not name or not path:
        raise InputError(f"{quote(argument)} is no file, and lacks a name or a path. Write NAME=PATH, with no spaces.")
    if not os.path.exists(path) and os.path.isdir(os.path.dirname(name)):
        return None, argument  # a mistyped path, which its reader reports whole
    return name, path
