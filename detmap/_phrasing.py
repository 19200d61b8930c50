"""Messages speak of flags on the command line, and of keywords in Python.

Every message is written once, with flags. `InputError` and `Notice` pass it through `for_the_caller`.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)

SWITCHES = ("as-is", "class-agnostic", "classes-by-index", "explain", "interval", "no-scores", "quiet")

# What follows a flag is its value only if it looks like one. Anything else is the rest of the sentence.
_NUMBER = r"-?\d+(?:\.\d+)?(?![\w,:=])"
_QUOTED = r"'[^']*'"
_PAIRS_OR_LIST = r"\S*(?:=|\w,\w)(?:\S*[^\s.,;])?"
_WORD = (
    r"(?:(?:xyxy|xywh|cxcywha?|corners)(?:-[a-z]+)*|bbox|segm|keypoints|obb|boundary"
    r"|detected|count|ignore|best-f\d+(?:\.\d+)?"
    r"|coco|voc(?:07|12)?|yolo|cvat|labelme|kitti|dota|csv|text|lvis(?:-fixed)?|openimages|ultralytics"
    r"|train|valid|val|test)\b"
)
_FLAG = (
    rf"(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)\b"
    rf"(?: (?:(?P<number>{_NUMBER})|(?P<text>{_QUOTED}|{_PAIRS_OR_LIST}|{_WORD}))|(?P<colon>:))?"
)


@contextmanager
def on_command_line() -> Iterator[None]:
    """Keep the flags in the messages that are made inside."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def for_the_caller(message: str) -> str:
    """Rewrite ``--class-offset 1`` as ``class_offset=1``, unless the caller is the command."""
    if _on_command_line.get() or "--" not in message:
        return message
    return re.sub(_FLAG, _as_keyword, message)


def _as_keyword(flag: re.Match[str]) -> str:
    """Write one flag, with its value if it has one, as a Python keyword."""
    keyword = flag["name"].replace("-", "_")
    if flag["colon"]:
        return f"{keyword}:"
    if flag["name"] in SWITCHES:
        rest_of_sentence = flag.string[flag.end("name") : flag.end()]
        return f"{keyword}=True{rest_of_sentence}"
    if flag["number"]:
        return f"{keyword}={flag['number']}"
    if flag["text"]:
        text = flag["text"].strip("'")
        return f'{keyword}="{text}"'
    return f"{keyword}="
