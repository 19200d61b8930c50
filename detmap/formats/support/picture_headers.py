"""Open image files, and read their size as a viewer shows them. Worker processes run this, without NumPy."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from PIL import Image

from detmap.errors import InputError
from detmap.formats.support.open_files import read_bytes
from detmap.formats.support.paths import below_archive

_EXIF_ORIENTATION = 0x0112
_SIDEWAYS = (5, 6, 7, 8)  # the orientations that swap width and height


def readable_sizes(paths: list[str]) -> list[tuple[int, int] | None]:
    """Read the width and height of some files, and give None for one that cannot be read."""
    sizes: list[tuple[int, int] | None] = [None] * len(paths)
    with _any_header_allowed():
        for position, path in enumerate(paths):
            with suppress(Exception), open_picture(path) as picture:  # Pillow's decoders raise many kinds
                sizes[position] = shown_size(picture)
    return sizes


def read_size(path: str) -> tuple[int, int]:
    """Read the width and height of one file, or raise the error that says why not."""
    try:
        with _any_header_allowed(), open_picture(path) as picture:
            return shown_size(picture)
    except Exception as error:
        raise InputError(f"{path}: its size cannot be read ({error}). Replace or remove the image.") from None


def open_picture(path: str) -> Image.Image:
    """Open a picture on disk or in a zip archive."""
    if below_archive(path):
        return Image.open(io.BytesIO(read_bytes(path)))
    return Image.open(path)


def shown_size(picture: Image.Image) -> tuple[int, int]:
    """Return an open picture's width and height after EXIF rotation."""
    # A TIFF's size is turned already, and a PNG's own getexif would decode all its pixels.
    if "exif" in picture.info and Image.Image.getexif(picture).get(_EXIF_ORIENTATION) in _SIDEWAYS:
        return picture.height, picture.width
    return picture.width, picture.height


@contextmanager
def _any_header_allowed() -> Iterator[None]:
    """Silence Pillow about odd EXIF data, and lift its limit on pixels: that guards decoding, and none is done."""
    limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit
