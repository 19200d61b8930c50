"""Writing files whole or not at all, and never over an input."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from detmap.errors import InputError


def check_targets(targets: dict[str, str], inputs: Iterable[str]) -> None:
    """Refuse, before any work, outputs that would destroy an input or each other."""
    taken = {os.path.realpath(path): "an input" for path in inputs}
    for option, path in targets.items():
        real = path if path == "-" else os.path.realpath(path)
        if real in taken and not (os.path.exists(real) and not os.path.isfile(real)):
            raise InputError(f"{option}: {path} is also {taken[real]}, which it would overwrite. Choose another path.")
        if os.path.isdir(path) != (option == "--plots") and os.path.exists(path):
            raise InputError(f"{option}: {path} is {'not ' * (option == '--plots')}a folder. Choose another path.")
        taken[real] = f"the output of {option}"


@contextmanager
def writing(target: str | os.PathLike[str], mode: str = "w") -> Iterator[IO[Any]]:
    """A file that replaces the target only once it is complete. ``-`` is standard output."""
    path = os.fspath(target)
    if path == "-":
        yield sys.stdout.buffer if "b" in mode else sys.stdout
        return
    text = {} if "b" in mode else {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    in_place = os.path.exists(path) and not os.path.isfile(path)  # a pipe or a device cannot be replaced
    real = os.path.realpath(path)
    draft = path if in_place else os.path.join(os.path.dirname(real), f".detmap-{os.urandom(6).hex()}.tmp")
    try:
        os.makedirs(os.path.dirname(draft) or ".", exist_ok=True)
        with open(draft, mode, **text) as file:  # type: ignore[call-overload]
            yield file
        if not in_place:
            if os.path.exists(real):
                os.chmod(draft, os.stat(real).st_mode)
            os.replace(draft, real)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{path}: it cannot be written: {error.strerror}. Choose another path.") from None
    finally:
        if not in_place:
            with suppress(OSError):
                os.unlink(draft)


def write_json(content: Any, path: str | os.PathLike[str]) -> None:
    import json

    with writing(path) as file:
        file.write(json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_csv(columns: Iterable[str], rows: Iterable[Iterable[Any]], path: str | os.PathLike[str]) -> None:
    """An undefined figure is an empty cell. An apostrophe keeps a spreadsheet from running text as a formula."""
    import csv

    def cell(value: Any) -> Any:
        if type(value) is str:
            return (
                f"'{value}" if value.lstrip().startswith(("=", "+", "-", "@")) or value[:1] in ("\t", "\r") else value
            )
        return None if value != value else value

    with writing(path) as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, columns))
        writer.writerows(map(cell, row) for row in rows)
