"""Decode a picture as it was labelled, in the eight bits that a screen shows."""

import io
import math

import numpy as np
from PIL import ExifTags, Image

from detmap._base.records import Record
from detmap.formats.support.open_files import read_bytes
from detmap.formats.support.picture_headers import shown_size
from detmap.viewer.pictures import Pictures

# A deep picture seldom fills its range. Black and white go to these percentiles, which a few hot pixels do not move.
STRETCH_PERCENTILES = (0.1, 99.9)
N_SAMPLED_VALUES = 100_000  # enough to place the percentiles
FULL_SIZE_QUALITY = 95  # of a JPEG that has to be encoded again

_BROWSER_TYPES = {"JPEG": "image/jpeg", "MPO": "image/jpeg", "PNG": "image/png", "WEBP": "image/webp"}
_PLAIN_MODES = ("RGB", "L", "P")
_DEEP_MODES = ("I", "F")  # 32-bit integers and floats. The 16-bit modes start with I too

# By EXIF orientation. Pillow's exif_transpose also rewrites the metadata, which fails on that of some cameras.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class Encoded(Record, frozen=True, kw_only=True):
    """A picture in a format that browsers show, with that format's media type."""

    content: bytes
    media_type: str


def full_size(pictures: Pictures, image: int) -> Encoded:
    """Return an image's picture for a browser: the file itself where that shows it rightly, and else a conversion."""
    with pictures.open(image) as picture:
        media_type = _BROWSER_TYPES.get(picture.format or "")
        if media_type and _is_plain(picture):
            return Encoded(content=read_bytes(pictures.path(image)), media_type=media_type)

        converted = decode(picture, pictures.stated_size(image))
        file = io.BytesIO()
        if media_type == "image/jpeg":
            converted.save(file, "JPEG", quality=FULL_SIZE_QUALITY)
            return Encoded(content=file.getvalue(), media_type=media_type)
        converted.save(file, "PNG", compress_level=1)  # it does not leave the machine, so time counts more than size
        return Encoded(content=file.getvalue(), media_type="image/png")


def decode(picture: Image.Image, stated_size: tuple[float, float] | None, max_side: int | None = None) -> Image.Image:
    """Return an open picture in RGB, turned as it was labelled, with no metadata, and no longer than `max_side`."""
    turn = None if _is_labelled_unturned(picture, stated_size) else _exif_turn(picture)
    is_deep = _is_deep(picture)
    if max_side is not None:
        scale = max_side / max(picture.size)
        # A JPEG then decodes at a half, a quarter or an eighth of its size, which is several times as fast.
        picture.draft(None, (math.ceil(picture.width * scale), math.ceil(picture.height * scale)))
    if is_deep:
        picture = _stretch(picture)
    if "transparency" in picture.info:
        picture = picture.convert("RGBA")  # Pillow warns if a palette's transparency is dropped in one step
    picture = picture.convert("RGB")
    picture.info.clear()
    if max_side is not None:
        picture.thumbnail((max_side, max_side), Image.Resampling.BILINEAR)
    return picture if turn is None else picture.transpose(turn)


def _is_plain(picture: Image.Image) -> bool:
    """Tell whether a browser would show a picture as `decode` does: opaque, with eight bits, and with no turn."""
    is_opaque = picture.mode in _PLAIN_MODES and "transparency" not in picture.info
    return is_opaque and not _is_deep(picture) and _exif_turn(picture) is None


def _exif_turn(picture: Image.Image) -> Image.Transpose | None:
    """Return the turn that a picture's EXIF data asks for, if any. Pillow turns a TIFF by itself."""
    if "exif" not in picture.info:
        return None
    return _TURNS.get(Image.Image.getexif(picture).get(ExifTags.Base.Orientation, 1))


def _is_labelled_unturned(picture: Image.Image, stated_size: tuple[float, float] | None) -> bool:
    """Tell whether the labels state a wide image where the EXIF turn would make it tall, or the reverse."""
    if stated_size is None:
        return False
    stated_width, stated_height = stated_size
    shown_width, shown_height = shown_size(picture)
    is_sideways = (shown_width, shown_height) != picture.size
    return is_sideways and (stated_width - stated_height) * (shown_width - shown_height) < 0


def _is_deep(picture: Image.Image) -> bool:
    """Tell whether a picture that is not yet decoded has more than eight bits in a channel."""
    # Pillow keeps only the high byte of 16-bit colour, and says so only in the decoder's raw mode, such as RGB;16B.
    has_deep_colour = any(";16" in str(arguments) for *_, arguments in getattr(picture, "tile", ()))
    return picture.mode.startswith(_DEEP_MODES) or has_deep_colour


def _stretch(picture: Image.Image) -> Image.Image:
    """Spread the values that a picture uses over eight bits. A pixel that is no number turns black."""
    values = np.array(picture if picture.mode.startswith(_DEEP_MODES) else picture.convert("RGB"), np.float32)
    finite = values[np.isfinite(values)]
    if not len(finite):
        return Image.new("L", picture.size)
    step = len(finite) // N_SAMPLED_VALUES + 1
    black, white = np.percentile(finite[::step], STRETCH_PERCENTILES).tolist()
    if black == white:  # a few small objects on an even background
        black = float(finite.min())
        white = float(finite.max())
    if black == white:
        return Image.new("L", picture.size, 128)
    np.nan_to_num(values, copy=False, nan=black)
    shares = (values.clip(black, white) - black) / (white - black)
    return Image.fromarray((shares * 255).round().astype(np.uint8))
