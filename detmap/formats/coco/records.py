"""Turn COCO annotations and results into columns, a block at a time."""

import msgspec
import numpy as np

from detmap._base.arrays import Floats, Ints
from detmap._base.kernels import ESCAPE
from detmap.data import Attributes, BadRecord
from detmap.data.builder import ColumnBuilder
from detmap.data.geometry import RotatedBoxes
from detmap.data.ids import RawIds, from_caller
from detmap.data.rows import CROWD, DIFFICULT, UNLABELLED
from detmap.errors import InputError, OtherGeometry, OtherSide
from detmap.formats.coco.block import Block
from detmap.formats.coco.gathering import Gathered, Gatherer
from detmap.formats.coco.shapes import ShapeColumns, read_shapes
from detmap.formats.coco.wanted import NAME_KEYS, wanted_for
from detmap.formats.support.json_blocks import BadValue, MissingKey
from detmap.formats.support.json_decoding import Problem, decode
from detmap.formats.support.request import Request
from detmap.formats.support.scores import numbers_among

_FLAG_OF_KEY = {"iscrowd": CROWD, "ignore": DIFFICULT, "difficult": DIFFICULT}
_GEOMETRY_OF_KEY = {"segmentation": "segm", "keypoints": "keypoints", "poly": "obb", "bbox": "bbox"}


class RecordColumns(ShapeColumns, frozen=True, kw_only=True):
    """N annotations or results: their shapes, and their other fields.

    Attributes:
        image: (N,) each `image_id`.
        label: (N,) each `category_id`.
        annotation_id: (N,) each `id`, if the request asks for them or for the attributes.
        scores: (N,) for results.
        flags: (N,) uint8 for annotations: the bits CROWD, DIFFICULT and UNLABELLED.
        areas: (N,) for annotations, in square pixels. NaN where none is stated.
        attributes: for annotations, if the request asks for them.
        names: for results, (N,) the values of each key that may name a class or an image. None where one lacks it.
    """

    image: RawIds
    label: RawIds
    annotation_id: RawIds | None = None
    scores: Floats | None = None
    flags: Ints | None = None
    areas: Floats | None = None
    attributes: Attributes | None = None
    names: dict[str, RawIds] = msgspec.field(default_factory=dict)

    @property
    def n_rows(self) -> int:
        """The number of records."""
        return len(self.label.values)


def record_noun(request: Request) -> str:
    """Return what a message calls one record."""
    return "annotation" if request.is_truth else "detection"


class RecordReader:
    """Reads the blocks of one file, and joins their columns. `literal` is as for `wanted_for`.

    Attributes:
        parse: gathers the fields of a JSON list of records.
    """

    def __init__(self, request: Request, *, literal: bool = False) -> None:
        """Start with no records."""
        self._request = request
        self.parse = Gatherer(wanted_for(request, literal=literal))
        self._builder = ColumnBuilder[RecordColumns]()
        self._n_records = 0
        self._name_keys: set[str] = set()

    def add(self, batch: Gathered, *, share: float = 1) -> int:
        """Append the next block, which is about that share of the file. Return the number of records so far."""
        try:
            columns = self._columns(Block(gathered=batch, request=self._request))
        except BadRecord as bad_record:
            bad_record.index += self._n_records
            raise
        columns = columns.replace(names=self._names_of_all_keys(columns))
        self._builder.add(columns, share=0 if self._n_records else share)
        self._n_records += columns.n_rows
        return self._n_records

    def _columns(self, block: Block) -> RecordColumns:
        """Work out the columns of a block."""
        shapes = read_shapes(block)
        columns = RecordColumns(
            image=block.ids("image_id"),
            label=block.ids("category_id"),
            boxes=shapes.boxes,
            shapes=shapes.shapes,
            keypoint_numbers=shapes.keypoint_numbers,
            box_areas=shapes.box_areas,
            survey=shapes.survey,
        )
        if self._request.is_truth:
            return columns.replace(
                flags=_flags(block),
                areas=block.numbers("area"),
                annotation_id=_annotation_ids(block),
                attributes=_attributes(block),
                survey=shapes.survey.replace(unused_scores=_some_scores(block)),
            )
        names = {key: block.ids(key) for key in NAME_KEYS if key in block.gathered.ids}
        return columns.replace(scores=block.numbers("score"), names=names)

    def _names_of_all_keys(self, batch: RecordColumns) -> dict[str, RawIds]:
        """Return the names to append for a block. A key that only some blocks have is None in the others."""
        names = dict(batch.names)
        for key in self._name_keys - names.keys():
            names[key] = _no_names(batch.n_rows)
        for key in names.keys() - self._name_keys:
            names[key] = RawIds.join([_no_names(self._n_records), names[key]])
            self._name_keys.add(key)
        return names

    def finish(self) -> RecordColumns:
        """Hand over the columns of the whole file. Corners and box areas stay only if every record has them."""
        columns = self._builder.finish()
        if isinstance(columns.shapes, RotatedBoxes) and columns.shapes.n_rows < columns.n_rows:
            columns = columns.replace(shapes=None)
        box_areas = columns.box_areas
        if box_areas is not None and (len(box_areas) < columns.n_rows or np.isnan(box_areas).any()):
            columns = columns.replace(box_areas=None)
        return columns

    def explain(self, path: str, bad_record: BadRecord) -> InputError:
        """Make the error for a fault in a record, with the way out."""
        fault = f"{path}: {record_noun(self._request)} {bad_record.index + 1}: {bad_record.cause}"
        if isinstance(bad_record, MissingKey):
            return self._explain_missing(fault, bad_record.key, is_first=bad_record.index == 0)
        if isinstance(bad_record, BadValue):
            if bad_record.fault.problem is Problem.UNWANTED_NULL:
                return InputError(f"{fault}. Some programs write NaN as null: check what wrote the file.")
            if bad_record.fault.path_in_item == "bbox":
                flag = self._request.flag("boxes")
                return InputError(f"{fault}. Write a box as [left, top, width, height], or state {flag}.")
            return InputError(f"{fault}. Correct that value.")
        return InputError(fault)

    def _explain_missing(self, fault: str, key: str, *, is_first: bool) -> InputError:
        """Explain a missing field. If even the first record lacks it, the file may be sound for another purpose."""
        if key == "score":
            if is_first:
                return OtherSide(
                    f"{fault} AP ranks detections by score, so write one; or is this the ground truth? "
                    f"{self._request.other_kind_advice}"
                )
            return InputError(f"{fault} AP ranks detections by score, so write one.")
        if key == "category_id" and is_first:
            return InputError(f"{fault} Give every record one, or leave classes out with --class-agnostic.")
        learnt_keys = self.parse.fields.learnt_keys
        if key == "bbox" and "rbox" in learnt_keys and "poly" not in learnt_keys:
            statement = f"{self._request.flag('boxes')} cxcywha-radians-cw"
            return InputError(f"{fault} To read its rbox, state the layout, such as {statement} for Ultralytics'.")
        other_geometry = self._geometry_in_place_of(key)
        if other_geometry is None:
            return InputError(f"{fault} Give every record one.")
        message = f"{fault} Add that, or score what the file holds with --iou-type {other_geometry}."
        return OtherGeometry(message) if is_first else InputError(message)

    def _geometry_in_place_of(self, missing_key: str) -> str | None:
        """Find another geometry that the file holds, if the missing key is that of a shape."""
        if missing_key not in _GEOMETRY_OF_KEY:
            return None
        keys = set(self.parse.fields.learnt_keys)
        if self._request.geometry == "keypoints":
            keys.add("bbox")  # it is decoded without being looked for
        for key, geometry in _GEOMETRY_OF_KEY.items():
            if key in keys and key != missing_key and geometry != self._request.geometry:
                return geometry
        return None


def _flags(block: Block) -> Ints:
    """Read (N,) the flags of a block of annotations."""
    flags = np.zeros(block.n_rows, np.uint8)
    for key, flag in _FLAG_OF_KEY.items():
        if key in block.gathered.numbers:
            flags[block.numbers(key) != 0] |= flag
    if block.request.geometry == "keypoints":
        flags[block.numbers("num_keypoints") == 0] |= UNLABELLED
    return flags


def _attributes(block: Block) -> Attributes | None:
    """Read the attributes if they are asked for."""
    if not block.request.with_attributes:
        return None
    from detmap.formats.coco.attributes import read_attributes

    return read_attributes(block)


def _annotation_ids(block: Block) -> RawIds | None:
    """Read the ids if they are asked for. Beside the attributes they are optional: one that is unusable is None."""
    if block.request.with_ids:
        return block.ids("id")
    if not block.request.with_attributes:
        return None
    if "id" not in block.gathered.texts:
        return _no_names(block.n_rows)
    stated = decode(b"[" + b",".join(block.gathered.texts["id"]) + b"]", list[object])
    return from_caller([value if type(value) in (int, str) else None for value in stated], "id")


def _some_scores(block: Block) -> list[float]:
    """Return two of the different scores that a block of annotations has, which is enough to show that they vary."""
    texts = block.gathered.texts.get("score", [])
    return sorted(numbers_among(text.decode(errors="replace") for text in texts))[:2]


def _no_names(n_records: int) -> RawIds:
    """Make a column of names that are all None."""
    return RawIds(values=np.full(n_records, ESCAPE, np.int64), others=[None])
