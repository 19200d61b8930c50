"""Answer the page's requests. A model or an image is named by its position, and never by a path."""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import msgspec
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from detmap._base.records import Record
from detmap.errors import quote
from detmap.viewer import pixels, thumbnails
from detmap.viewer.pictures import NoPicture, Pictures

# Another run on the same port has other pictures at the same URLs. It also has another cookie.
_KEPT_FOR_THIS_RUN = {"Cache-Control": "private, max-age=3600", "Vary": "Cookie"}
_MAX_DIGITS = 12  # of a position; Python refuses to convert thousands


class Site(Record, frozen=True, kw_only=True):
    """What the server gives out.

    Attributes:
        page: the HTML.
        pictures: those of the page's images.
        details: for each model, a function from some images' positions to their details, as values that JSON holds.
    """

    page: str
    pictures: Pictures
    details: Sequence[Callable[[list[int]], object]]


def make_app(site: Site) -> Starlette:
    """Make the app. Starlette runs these plain functions on threads, so a slow picture holds up no other request."""
    html = site.page.encode(errors="backslashreplace")  # a file name need not be UTF-8
    n_images = len(site.pictures.has_file)
    one_at_a_time = threading.Lock()  # the analyses keep what they work out, and are not written for threads

    def page(request: Request) -> Response:
        """Send the page."""
        return HTMLResponse(html)

    def details(request: Request) -> Response:
        """Send one model's details of some images."""
        model = _position(request.query_params.get("model", "0"), len(site.details), "model")
        wanted = request.query_params.get("images", "").split(",")
        images = [_position(text, n_images, "image") for text in wanted if text]
        with one_at_a_time:
            content = site.details[model](images)
        return Response(msgspec.json.encode(content), media_type="application/json")

    def picture(encode: Callable[[Pictures, int], pixels.Encoded], request: Request) -> Response:
        """Send an image's picture, or the reason why there is none."""
        image = _position(request.path_params["image"], n_images, "image")
        try:
            encoded = encode(site.pictures, image)
        except NoPicture as error:
            return PlainTextResponse(str(error).encode(errors="backslashreplace"), status_code=404)
        return Response(encoded.content, media_type=encoded.media_type, headers=_KEPT_FOR_THIS_RUN)

    routes = [
        Route("/", page),
        Route("/details", details),
        Route("/picture/{image}", partial(picture, pixels.full_size)),
        Route("/thumbnail/{image}", partial(picture, thumbnails.one_thumbnail)),
    ]
    return Starlette(routes=routes, exception_handlers={Exception: _describe_fault})


def _position(text: str, length: int, noun: str) -> int:
    """Read a position among `length` things, or answer that there is no such thing."""
    if not (text.isdecimal() and len(text) <= _MAX_DIGITS and int(text) < length):
        raise HTTPException(404, f"There is no {noun} {quote(text)}. There are {length:,}, numbered from 0.")
    return int(text)


def _describe_fault(request: Request, error: Exception) -> Response:
    """Tell the page of an exception that nothing expected, since the server keeps no log."""
    return PlainTextResponse(f"detmap failed with {error!r}. That is a fault in detmap.", status_code=500)
