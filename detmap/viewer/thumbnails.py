"""Make small copies of a data set's pictures, for the page to embed or for the server to send."""

import base64
import io
import math
from collections.abc import Sequence

from PIL import Image

from detmap._base import parallel
from detmap._base.records import Record
from detmap.formats.support.picture_headers import shown_size
from detmap.viewer import pixels
from detmap.viewer.pictures import NoPicture, Pictures

MAX_SIDE = 640  # pixels; enough to judge a box in the page's large view
MIN_SIDE = 16  # a smaller picture would show nothing
JPEG_QUALITY = 65
BYTES_FOR_EACH_PIXEL = 0.12  # of the square around a usual photo at that quality, so that the first try mostly fits
SHRINK_MARGIN = 0.93  # bytes fall more slowly than pixels, so a second try aims a little lower

_URL_START = "data:image/jpeg;base64,"


class Thumbnail(Record, frozen=True, kw_only=True):
    """A small JPEG as a data URL, with the width and height of its image in pixels."""

    url: str
    original_size: tuple[float, float]


def make_thumbnails(pictures: Pictures, chosen: Sequence[int], max_bytes: int) -> list[Thumbnail | None]:
    """Make a thumbnail for each chosen image, or None where there is no picture. All URLs together fit `max_bytes`."""
    n_pictures = int(pictures.has_file[list(chosen)].sum())
    if not n_pictures:
        return [None] * len(chosen)
    max_jpeg_bytes = (max_bytes // n_pictures - len(_URL_START)) // 4 * 3  # base64 writes four letters for three bytes
    side = min(MAX_SIDE, math.isqrt(int(max(max_jpeg_bytes, 0) / BYTES_FOR_EACH_PIXEL)))
    if side < MIN_SIDE:
        return [None] * len(chosen)

    def thumbnail_of(image: int) -> Thumbnail | None:
        """Make one image's thumbnail."""
        stated_size = pictures.stated_size(image)
        try:
            with pictures.open(image) as original:
                size = stated_size or shown_size(original)
                picture = pixels.decode(original, stated_size, side)
        except NoPicture:
            return None
        jpeg = _compress(picture, max_jpeg_bytes)
        if jpeg is None:
            return None
        return Thumbnail(url=_URL_START + base64.b64encode(jpeg).decode(), original_size=size)

    return parallel.thread_map(thumbnail_of, chosen, "making thumbnails")


def one_thumbnail(pictures: Pictures, image: int) -> pixels.Encoded:
    """Make one image's thumbnail, whatever its bytes. Raise `NoPicture` if there is none."""
    with pictures.open(image) as original:
        picture = pixels.decode(original, pictures.stated_size(image), MAX_SIDE)
    return pixels.Encoded(content=_to_jpeg(picture), media_type="image/jpeg")


def _compress(picture: Image.Image, max_bytes: int) -> bytes | None:
    """Encode a picture as JPEG, and shrink it until that takes at most `max_bytes`. Return None if it never does."""
    while True:
        jpeg = _to_jpeg(picture)
        if len(jpeg) <= max_bytes:
            return jpeg
        side = int(max(picture.size) * math.sqrt(max_bytes / len(jpeg)) * SHRINK_MARGIN)
        if side < MIN_SIDE:
            return None
        picture.thumbnail((side, side), Image.Resampling.BILINEAR)


def _to_jpeg(picture: Image.Image) -> bytes:
    """Encode a picture as JPEG."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return file.getvalue()
