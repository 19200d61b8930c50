"""Make columns from JSON that has an entry for each image, with the image's objects inside it.

A reader goes through the file with `Entries`, and adds each image and then each of its objects. All that is known of
an image is a field of its `Entry`, and all that is known of an object is a field of its `Item`.
"""

import math
from collections.abc import Callable, Iterator
from typing import TypeVar

import msgspec
import numpy as np

from detmap._base.arrays import Ints
from detmap._base.records import Record
from detmap.data import Attributes, Images, Reading, Source
from detmap.data.attributes import Fields
from detmap.data.boxes import box_formats_for
from detmap.data.ids import Id, pack
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, Notice, OtherGeometry, quote
from detmap.formats.support import drawn
from detmap.formats.support.columns import ONLY_CLASS, Columns
from detmap.formats.support.drawn import Drawing, DrawnObject
from detmap.formats.support.figures import Size
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.json_documents import decode_document, decode_records, misfit_error, read_json_lines
from detmap.formats.support.request import Request
from detmap.formats.support.scores import notices_of_truth_scores
from detmap.formats.support.stated_options import check_upright, with_class_names
from detmap.formats.support.strokes import Stroke

_T = TypeVar("_T")

FourNumbers = tuple[float, float, float, float]


class Item(Record, frozen=True, kw_only=True):
    """One object or detection.

    Attributes:
        shape: its box as the format lays it out, or else what a tool drew. A format has only one of the two kinds.
        label: its class, by id or by name. It is empty if the file gives none.
        name: the name of that id, where each entry names its own.
        area: what area ranges go by, if the file states it.
        attributes: what else the file says of it.
    """

    shape: FourNumbers | Stroke
    label: Id
    name: str | None = None
    score: float | None = None
    flags: int = 0
    area: float | None = None
    attributes: Fields | None = None


class Entry(Record, frozen=True, kw_only=True):
    """One image.

    Attributes:
        path: the file that lists it.
        line: its line there, or 0 unless the file is JSON Lines.
        fields: what else the file says of it.
    """

    name: str
    size: Size
    path: str
    line: int
    fields: Fields | None

    @property
    def place(self) -> str:
        """Where it stands, for the start of a message."""
        if self.line:
            return f"{self.path}: line {self.line}"
        return f"{self.path}: image {quote(self.name)}"


class Entries:
    """The images and objects of one input, in one file or in several.

    Attributes:
        path: the file that is being read.
    """

    def __init__(self, fileset: FileSet, request: Request, traits: FormatTraits, title: str) -> None:
        """Start with no images. `title` is what an error calls the format."""
        self.path = fileset.path
        self.fileset = fileset
        self.request = request
        self._traits = traits
        self._title = title
        self._line = 0
        self._entries: dict[str, Entry] = {}
        self._items: list[Item] = []
        self._locations: list[tuple[int, int]] = []  # each item's image, and its number among the shapes there
        self._n_on_image = 0
        self._left_out: list[str] = []
        self._notices: list[Notice] = []

    # Going through the input.

    def lines(self, wanted: type[_T], accept: Callable[[str], object]) -> Iterator[_T]:
        """Go through one file of JSON Lines. In a folder, `accept` picks it by the start of its text."""
        file = self.fileset.only_file(accept)
        self.path = file.path
        for number, line in read_json_lines(file, wanted, self._title):
            self._line = number
            yield line

    def only_content(self, accept: Callable[[str], object]) -> bytes:
        """Read the one file of a format that has no more. In a folder, `accept` picks it by the start of its text."""
        file = self.fileset.only_file(accept)
        self.path = file.path
        return file.read(0, file.size)

    def contents(self) -> Iterator[bytes]:
        """Go through all files."""
        for index, path in enumerate(self.fileset.files):
            self.path = path
            yield self.fileset.content(index)

    def records(self, wanted: type[_T]) -> Iterator[_T]:
        """Go through the records of all files. A file holds a list of them, or one."""
        for data in self.contents():
            yield from decode_records(data, self.path, wanted, self._title)

    def decode(self, data: bytes, wanted: type[_T]) -> _T:
        """Decode the file that is being read."""
        return decode_document(data, self.path, wanted, self._title)

    def convert(self, value: object, wanted: type[_T], key: str) -> _T:
        """Give a type to a part of the record that is being read, which stands under `key`."""
        try:
            return msgspec.convert(value, wanted, strict=False)
        except msgspec.ValidationError as error:
            raise misfit_error(self.place, str(error).replace("`$", f"`{key}"), self._title) from None

    # Collecting.

    def add_image(
        self, name: str, width: float | None = None, height: float | None = None, *, fields: Fields | None = None
    ) -> None:
        """Start the next image. Raise if it has an entry already, since its objects would count twice."""
        if not name:
            raise self.fault("an image has no name. Give it its file's name.")
        if first := self._entries.get(name):
            where = "twice" if first.path == self.path else f"in {first.path} too"
            if first.line:
                where = f"on line {first.line} too"
            raise self.fault(f"the image {quote(name)} is listed {where}. Keep one, or rename one.")
        size = (width or 0, height or 0)
        self._entries[name] = Entry(name=name, size=size, path=self.path, line=self._line, fields=fields)
        self._n_on_image = 0

    def add(self, item: Item) -> None:
        """Add an object to the latest image."""
        self._n_on_image += 1
        self._items.append(item)
        self._locations.append((len(self._entries) - 1, self._n_on_image))

    def leave_out(self, kind: str) -> None:
        """Note a shape that is no object, by the tool's word for it."""
        self._n_on_image += 1
        self._left_out.append(kind)

    def notice(self, code: str, message: str) -> None:
        """Add a notice on the whole input."""
        self._notices.append(Notice(code, f"{self.fileset.path}: {message}"))

    # Errors.

    @property
    def place(self) -> str:
        """The file that is being read, and the line if it has a record on each."""
        return f"{self.path}: line {self._line}" if self._line else self.path

    def fault(self, cause: str) -> InputError:
        """Make the error for the record that is being read."""
        return InputError(f"{self.place}: {cause}")

    def shape_fault(self, cause: str) -> InputError:
        """Make the error for the shape that would be added next."""
        return InputError(f"{self._place_of_shape(len(self._entries) - 1, self._n_on_image + 1)}: {cause}")

    def _place_of_shape(self, image: int, number: int) -> str:
        """Say where a shape stands."""
        entry = list(self._entries.values())[image]
        return f"{entry.place}, shape {number}"

    # Finishing.

    def boxes_to_columns(self, box_format: str | None) -> Columns:
        """Make the columns of items that are four numbers each. They keep their layout, which is None if unknown."""
        check_upright(self.fileset.path, self.request)
        image = self._image_of_items()
        columns = Columns(
            source=self._source(image),
            images=self._images(),
            image=image,
            label=pack(item.label for item in self._items),
            boxes=np.array([item.shape for item in self._items], np.float64).reshape(-1, 4),
            box_format=box_format or "xyxy",
            flags=np.array([item.flags for item in self._items], np.uint8),
        )
        columns = columns.with_notices(*drawn.left_out_notices(self.fileset.path, self._left_out))
        if not self.request.is_truth:
            scores = [item.score for item in self._items]
            has_score = np.array([score is not None for score in scores], np.bool_)
            columns = drawn.with_scores(columns, np.array(scores, np.float64), has_score, self.request)
        if box_format is None and self.request.box_format is None:
            columns = _with_open_layout(columns)
        return self._finish(columns)

    def strokes_to_columns(self) -> Columns:
        """Make the columns of items that a tool drew, in the geometry that is asked for."""
        if self.request.geometry == "keypoints":
            raise OtherGeometry(
                f"{self.fileset.path}: keypoints are not read from {self._traits.name}. Convert them to COCO."
            )
        sizes = [entry.size for entry in self._entries.values()]
        drawing = Drawing(self.request.geometry, self._place_of_shape)
        drawing.left_out = self._left_out
        for item, (position, number) in zip(self._items, self._locations):
            assert isinstance(item.shape, Stroke)
            drawn_object = DrawnObject(
                file=position,
                number=number,
                label=str(item.label),
                strokes=[item.shape],
                flags=item.flags,
                image_size=sizes[position],
                score=item.score,
            )
            drawing.objects.append(drawn_object)
        image = self._image_of_items()
        source = self._source(image)
        columns = drawn.to_columns(drawing.to_batch(), self.request, source, images=self._images(), image=image)
        return self._finish(columns)

    def _image_of_items(self) -> Ints:
        """Return (N,) each item's position among the images."""
        return np.array([image for image, _ in self._locations], np.int32)

    def _images(self) -> Images:
        """Make the table of images."""
        return Images.of_names(list(self._entries), [entry.size for entry in self._entries.values()])

    def _source(self, image: Ints) -> Source:
        """Describe the input. Messages name a row by its line if it has one, and else by its number and image."""
        source = Source(
            name=self.fileset.path,
            traits=self._traits,
            noun="object" if self.request.is_truth else "detection",
            notices=tuple(self._notices),
            also_read=self.fileset.files,
        )
        if not self._line:
            return source
        locations = np.array([(0, entry.line) for entry in self._entries.values()], np.int32).reshape(-1, 2)
        return source.replace(noun="line", files=[self.path], locations=locations[image])

    def _finish(self, columns: Columns) -> Columns:
        """Add what the items hold beside their shapes, flags and scores."""
        items = self._items
        if any(item.area is not None for item in items):
            areas = [math.nan if item.area is None else item.area for item in items]
            columns = columns.replace(areas=np.array(areas, np.float64))
        if self.request.with_attributes:
            attributes = Attributes.of_records([item.attributes or {} for item in items])
            images = columns.images.with_fields(entry.fields for entry in self._entries.values())
            columns = columns.replace(attributes=attributes, images=images)
        if all(item.label == "" for item in items):
            columns = columns.replace(label=pack([ONLY_CLASS] * len(items)))
        if self.request.is_truth:
            scores = {item.score for item in items if item.score is not None}
            columns = columns.with_notices(*notices_of_truth_scores(self.fileset.path, scores))
        return _with_own_names(columns, items, self.request)


def _with_open_layout(columns: Columns) -> Columns:
    """Leave the layout for geometry to decide, once the images' sizes are known."""
    boxes = columns.boxes
    if boxes is None or not len(boxes):
        return columns
    readings = tuple(Reading(box_format=each, boxes=boxes, scores=columns.scores) for each in box_formats_for(boxes))
    return columns.replace(box_format=readings[0].box_format, source=columns.source.replace(readings=readings))


def _with_own_names(columns: Columns, items: list[Item], request: Request) -> Columns:
    """Use the names that items have beside their ids. If the entries number their classes differently, only those."""
    pairs = {(item.label, item.name) for item in items if item.name}
    if not pairs:
        return columns
    names = dict(pairs)
    is_one_name_for_each_id = len(pairs) == len(names) == len(set(names.values()))
    if is_one_name_for_each_id:
        return with_class_names(columns, names, request)
    return columns.replace(label=pack(item.name or "" for item in items))
