"""CSV and TSV with a box a row, read by their header; and the Open Images challenge's submission."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from detmap.data import Images, Rows, Source
from detmap.data.builder import Batch, Builder
from detmap.data.ids import canonical, encode, pack
from detmap.data.rows import CROWD, DIFFICULT
from detmap.errors import InputError, Notice, OtherSide, count
from detmap.formats.files import Document, Probe, head_of
from detmap.formats.numbers import to_flags, to_numbers
from detmap.formats.request import Request
from detmap.formats.sheet import Chunk, Header, find_header, read_chunks
from detmap.formats.text import looks_normalized

# Each list is in order of preference.
IMAGE = ("filename", "imagepath", "imagename", "imageid", "image", "filepath", "file", "path", "img", "frame")
_CLASS = ("labelname", "classname", "categoryname", "class", "label", "category", "name", "categoryid", "classid")
_SCORE = ("score", "scores", "confidence", "conf", "probability", "prob")
_BOXES = [
    (layout, tuple(names.split()))
    for layout, names in [
        ("xyxy", "xmin ymin xmax ymax"),
        ("xyxy", "x1 y1 x2 y2"),
        ("xyxy", "left top right bottom"),
        ("xyxy", "xtl ytl xbr ybr"),
        ("xywh", "bboxx bboxy bboxwidth bboxheight"),
        ("xywh", "bboxx bboxy bboxw bboxh"),
        *(("xywh", f"{at} {size}") for at in ("x y", "xmin ymin", "left top") for size in ("w h", "width height")),
        *(("cxcywh", f"{at} {size}") for at in ("cx cy", "xcenter ycenter") for size in ("w h", "width height")),
    ]
]
_SIZES = (("imagewidth", "imageheight"), ("width", "height"))
_FLAGS = {"difficult": DIFFICULT, "ignore": DIFFICULT, "iscrowd": CROWD, "isgroupof": CROWD}
_SUBMISSION = "predictionstring"
_SUBMITTED = ("labelname", "score", "xmin", "ymin", "xmax", "ymax")


class _Plan(NamedTuple):
    """Which column holds what."""

    image: str
    label: str
    layout: str
    box: tuple[str, ...]
    score: str | None
    size: tuple[str, ...]
    flags: tuple[str, ...]

    def columns(self) -> list[str]:
        return [self.image, self.label, *self.box, *filter(None, [self.score]), *self.size, *self.flags]


def first_of(options: tuple[str, ...], names: list[str]) -> str | None:
    return next((name for name in options if name in names), None)


def _box_columns(names: list[str]) -> tuple[str, tuple[str, ...]] | None:
    return next(((layout, box) for layout, box in _BOXES if set(box) <= set(names)), None)


def _header(head: str) -> Header | None:
    return find_header(head, lambda names: _box_columns(names) or _SUBMISSION in names)


def recognises(probe: Probe, request: Request) -> bool:
    if probe.single:
        return probe.kind == "csv" or _header(probe.head) is not None
    return probe.kind == "csv" and any(_header(head_of(path)) for path in probe.files[:50])


def read(probe: Probe, request: Request) -> Rows:
    document = probe.document(_header)
    path = document.path
    if (header := _header(probe.head if probe.single else head_of(path))) is None:
        raise InputError(
            f"{path}: none of its first lines is a header with box columns. Name the columns, for example "
            f"filename, class, {'score, ' * (not request.truth)}xmin, ymin, xmax, ymax."
        )
    submission = _SUBMISSION in header.names
    plan = _plan(path, header._replace(names=[*header.names, *_SUBMITTED * submission]), request)
    chunks = _submitted(document, header, plan) if submission else read_chunks(document, header, plan.columns())
    builder = Builder()
    for chunk in chunks:
        builder.add(_to_columns(chunk, plan, request))
    columns = builder.finish()

    image, names = encode(columns["image"], path, lambda name: name.strip().replace("\\", "/"))
    sizes = np.full((len(names), 2), np.nan)
    if plan.size:
        known = np.flatnonzero(columns["sizes"][:, 0] > 0)
        sizes[image[known]] = columns["sizes"][known]
    ids = [canonical(name) for name in names]
    numbered = plan.image in ("imageid", "frame") and str not in map(type, ids) and len(set(ids)) == len(ids)
    images = Images.of_names(list(map(str, names)), sizes)
    images = images._replace(keys=ids, names=None, numbered=True) if numbered else images

    open_images = (plan.image, plan.label) == ("imageid", "labelname")
    normalized, notices = looks_normalized(columns["boxes"]), []
    if normalized and not (open_images or request.layout):
        message = f"{path}: its boxes are read as shares of the image's size. If not, state {request.flag('boxes')}."
        notices.append(Notice("layout-inferred", message))
    if placeholders := int(columns["placeholders"].sum()):
        message = f"{path}: {count(placeholders, 'row')} with the box 0, 0, 0, 0 marked an image with no objects."
        notices.append(Notice("placeholder-rows", message))
    source = Source(path, "openimages" if open_images else "csv", "line", [path], notices=tuple(notices))
    return request.rows(source, images, image[columns["filled"]], columns, plan.layout + "-normalized" * normalized)


def _plan(path: str, header: Header, request: Request) -> _Plan:
    names = header.names
    layout, box = _box_columns(names) or ("", ())
    image, label, score = first_of(IMAGE, names), first_of(_CLASS, names), first_of(_SCORE, names)
    if label == "class" and "name" in names:
        label = "name"  # YOLOv5's tables have the class's number and its name
    if score == "confidence" and "isgroupof" in names:
        score = None  # in Open Images' ground truth it says that the label is verified
    for column, what in [(image, "filename"), (label, "class"), (score or request.truth, "score")]:
        if not column:
            kind = OtherSide if what == "score" else InputError
            raise kind(f"{path}: line {header.lines}: the header has no {what} column. Add one named {what}.")
    size = next((pair for pair in _SIZES if set(pair) <= set(names) - set(box)), ())
    flags = tuple(name for name in _FLAGS if name in names and request.truth)
    return _Plan(str(image), str(label), layout, box, None if request.truth else score, size, flags)


def _submitted(document: Document, header: Header, plan: _Plan) -> Iterator[Chunk]:
    """A submission as if it had a row for each box."""
    for chunk in read_chunks(document, header, [plan.image, _SUBMISSION]):
        rows = [text.split() or [""] * 6 for text in chunk.cells[_SUBMISSION]]
        for index, tokens in enumerate(rows):
            if len(tokens) % 6:
                wanted = "class, score, XMin, YMin, XMax and YMax for each box"
                raise InputError(f"{chunk.place(index)}: PredictionString has {len(tokens)} values. Give {wanted}.")
        flat, owners = list(chain.from_iterable(rows)), [i for i, row in enumerate(rows) for _ in range(len(row) // 6)]
        cells = {name: tuple(flat[offset::6]) for offset, name in enumerate(_SUBMITTED)}
        for name, column in chunk.cells.items():
            cells[name] = tuple(column[owner] for owner in owners)
        yield Chunk(chunk.path, cells, tuple(chunk.lines[owner] for owner in owners))


def _to_columns(chunk: Chunk, plan: _Plan, request: Request) -> Batch:
    def numbers(rows: Chunk, names: tuple[str, ...], blank: str = "") -> Any:
        texts = [text or blank for row in zip(*(rows.cells[name] for name in names)) for text in row]
        table = to_numbers(texts, lambda at: f"{rows.place(at // len(names))}: {names[at % len(names)]}")
        return table.reshape(-1, len(names))

    if "" in chunk.cells[plan.image]:
        raise InputError(f"{chunk.place(chunk.cells[plan.image].index(''))}: it names no image. Fill that cell in.")
    batch: Batch = {"image": pack(chunk.cells[plan.image])}
    if plan.size:
        batch["sizes"] = numbers(chunk, plan.size, "0")
    # A row with no box only says that its image exists.
    filled = np.array([bool("".join(box).strip()) for box in zip(*(chunk.cells[name] for name in plan.box))], np.bool_)
    if named := [row for row in np.flatnonzero(~filled).tolist() if chunk.cells[plan.label][row].strip()]:
        raise InputError(f"{chunk.place(named[0])}: it has a class but no box. Give the box, or clear the class.")
    boxes = numbers(_only(chunk, filled), plan.box)
    # DeepForest writes an empty image as a box of zeros.
    placeholders = ~boxes.any(axis=1) & (request.truth and plan.image == "imagepath")
    filled[filled] = ~placeholders
    rows = _only(chunk, filled)
    flags = np.zeros(len(rows.lines), np.uint8)
    for name in plan.flags:
        flags[to_flags(rows.cells[name], rows.place)] |= _FLAGS[name]
    if plan.score:
        batch["scores"] = numbers(rows, (plan.score,))[:, 0]
    spots = np.column_stack([np.zeros(len(rows.lines)), rows.lines]).astype(np.int32)
    batch |= {"label": pack(rows.cells[plan.label]), "boxes": boxes[~placeholders], "flags": flags, "spots": spots}
    return batch | {"filled": filled, "placeholders": placeholders}


def _only(chunk: Chunk, keep: Any) -> Chunk:
    if keep.all():
        return chunk
    cells = {name: tuple(compress(column, keep)) for name, column in chunk.cells.items()}
    return Chunk(chunk.path, cells, tuple(compress(chunk.lines, keep)))
