"""Decode a whole JSON file, or each line of JSON Lines, as the type that a format declares."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec

from detmap.errors import InputError
from detmap.formats.support.json_decoding import decode, diagnose, malformed
from detmap.formats.support.open_files import OpenFile, reading
from detmap.formats.support.text_files import BOM

_T = TypeVar("_T")


def read_document(file: OpenFile, wanted: type[_T], what: str) -> _T:
    """Decode a file that is one JSON value. `what` is what an error calls the format."""
    data = file.read(0, file.size)
    start = len(BOM) if data.startswith(BOM) else 0
    try:
        return decode(data[start:], wanted)
    except msgspec.ValidationError as error:
        raise misfit_error(file.path, str(error), what) from None
    except msgspec.DecodeError as error:
        raise malformed(file, error, start) from None


def decode_document(data: bytes, path: str, wanted: type[_T], what: str) -> _T:
    """Decode a file that has been read whole, and is one JSON value."""
    with reading(path):
        return read_document(OpenFile(path=path, size=len(data), data=data), wanted, what)


def decode_records(data: bytes, path: str, wanted: type[_T], what: str) -> list[_T]:
    """Decode a file that has been read whole, and is a list of records or a single one."""
    if data.removeprefix(BOM).lstrip().startswith(b"["):
        return decode_document(data, path, list[wanted], what)  # type: ignore[valid-type]
    return [decode_document(data, path, wanted, what)]


def read_json_lines(file: OpenFile, wanted: type[_T], what: str, unit: str = "image") -> Iterator[tuple[int, _T]]:
    """Yield the number, from 1, and the value of each line that is not blank. `unit` is what a line stands for."""
    lines = file.read(0, file.size).removeprefix(BOM).splitlines()
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            yield number, decode(line, wanted)
        except msgspec.ValidationError as error:
            raise misfit_error(f"{file.path}: line {number}", str(error), what) from None
        except msgspec.DecodeError as error:
            raise InputError(
                f"{file.path}: line {number}: it is not one whole JSON value ({diagnose(error).cause}). "
                f"Correct it: {what} has one line for each {unit}."
            ) from None


def misfit_error(place: str, cause: str, what: str) -> InputError:
    """Make the error for sound JSON that does not have the fields or the types of its format."""
    return InputError(f"{place}: this looks like {what}, but does not fit it: {cause}. Correct that value.")
