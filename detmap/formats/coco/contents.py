"""Find the list of records in a COCO file, and read it and the values around it."""

import re
from collections.abc import Sequence

import msgspec

from detmap._base.records import Record
from detmap.data import BadRecord
from detmap.errors import InputError, OtherSide, quote
from detmap.formats.coco.held import HeldBlock
from detmap.formats.coco.keypoints import divide_keypoints
from detmap.formats.coco.records import RecordColumns, RecordReader
from detmap.formats.coco.sections import Sections, declared_keypoints
from detmap.formats.support import own_outputs
from detmap.formats.support.collector import collector_paused
from detmap.formats.support.json_blocks import ListReader, refused_record
from detmap.formats.support.json_cutting import find
from detmap.formats.support.json_decoding import decode, diagnose, malformed
from detmap.formats.support.open_files import HEAD_BYTES, OpenFile
from detmap.formats.support.request import USE_TRUTH_SCORE, Request
from detmap.formats.support.text_files import BOM

_ANNOTATIONS = re.compile(rb'"annotations"\s*:\s*\[')
_MOST_NESTED_LISTS = 32  # each inner list of that name costs a decoding of all that comes before it
_TEST_LIST_KEYS = {"images", "categories"}
_PREAMBLE_KEYS = {"info", "licenses"}


class Contents(Record, frozen=True, kw_only=True):
    """What a file holds.

    Attributes:
        records: its annotations or results.
        sections: its other top-level values, still as JSON. None for a bare list.
    """

    records: RecordColumns
    sections: Sections | None


class _Opening(Record, frozen=True, kw_only=True):
    """What comes before the first record.

    Attributes:
        end: the byte after it.
        sections: the top-level values in it. None for a bare list.
        is_test_list: whether it is the whole file, which lists images and classes and has no annotations.
    """

    end: int
    sections: Sections | None = None
    is_json_lines: bool = False
    is_test_list: bool = False


def read_contents(
    file: OpenFile, request: Request, *, literal: bool = False, held: Sequence[HeldBlock] = ()
) -> Contents:
    """Read a file's records into columns. With `literal`, they mean only what they mean to pycocotools.

    If records are `held` in memory, the file has an empty list in their place.
    """
    opening = _read_opening(file, request)
    reader = RecordReader(request, literal=literal)
    if opening.is_test_list:
        if literal or not request.is_truth:
            raise OtherSide(f"{file.path}: it lists images and classes, and has no annotations. Give a file that has.")
        reader.add(reader.parse(b"[]"))
        return Contents(records=reader.finish(), sections=opening.sections)
    try:
        if held:
            _add_held(held, reader, file.path)
            end = opening.end + len(b"]")
        else:
            end = ListReader(file, opening.end, reader, is_json_lines=opening.is_json_lines).read()
        sections = _with_later_sections(file, opening.sections, end)
        records = reader.finish()
        if records.keypoint_numbers is not None:
            declared = declared_keypoints(file.path, sections or {})
            keypoints = divide_keypoints(records.keypoint_numbers, request, declared=declared, allow_pairs=not literal)
            records = records.replace(shapes=keypoints, keypoint_numbers=None)
    except BadRecord as bad_record:
        raise reader.explain(file.path, bad_record) from None
    return Contents(records=records, sections=sections)


def _add_held(blocks: Sequence[HeldBlock], reader: RecordReader, name: str) -> None:
    """Pass the records of a list in memory to the reader."""
    n_records = 0
    with collector_paused():
        for block in blocks:
            try:
                n_records = reader.add(reader.parse.from_memory(block), share=1 / len(blocks))
            except msgspec.DecodeError as error:
                fault = diagnose(error)
                if fault.item is None:
                    raise malformed(OpenFile(path=name, size=len(block.text), data=block.text), error) from None
                raise refused_record(n_records + fault.item, fault) from None


def _read_opening(file: OpenFile, request: Request) -> _Opening:
    """Tell a list, JSON Lines and a data set apart, and find where the records start."""
    head = file.read(0, HEAD_BYTES)
    text = head.removeprefix(BOM)
    first_character = len(head) - len(text.lstrip())
    if head.startswith(b"[", first_character):
        opening = _Opening(end=first_character + 1)
    elif _is_json_lines(head):
        opening = _Opening(end=first_character, is_json_lines=True)
    else:
        return _read_up_to_annotations(file, start=len(head) - len(text))
    if request.is_truth:
        raise OtherSide(
            f"{file.path}: this is a list of results, but ground truth is an object with images, annotations and "
            f"categories. Give the ground truth first, then the detections. {USE_TRUTH_SCORE}"
        )
    return opening


def _is_json_lines(head: bytes) -> bool:
    """Tell whether a file that starts with an object has one result on each line."""
    has_lists = re.search(rb'"(annotations|images)"|\[\s*\{', head)
    if b'"image_id"' in head and not has_lists:
        return True
    objects_without_comma = re.search(rb"\}[ \t]*[\r\n]\s*\{", head)
    return objects_without_comma is not None


def _read_up_to_annotations(file: OpenFile, start: int) -> _Opening:
    """Read the top-level values of a data set, as far as its list of annotations."""
    end = start
    for _ in range(_MOST_NESTED_LISTS):
        key = find(file, _ANNOTATIONS, end, file.size)
        if key is None:
            break
        end = key.end
        try:
            return _Opening(end=end, sections=decode(file.read(start, end) + b"]}", Sections))
        except msgspec.DecodeError:
            continue  # the key belongs to a nested object, or the file is malformed
    return _read_test_list(file, start)


def _read_test_list(file: OpenFile, start: int) -> _Opening:
    """Read a list of test images and classes, or say in an error what else a file without annotations holds."""
    if own_outputs.is_output(file.read(start, start + own_outputs.SIGNATURE_BYTES)):
        raise InputError(f"{file.path}: detmap wrote this as a result. Give the labels or detections themselves.")
    try:
        sections = decode(file.read(start, file.size), Sections)
    except msgspec.DecodeError as error:
        raise malformed(file, error, start) from None
    if sections.keys() - _PREAMBLE_KEYS == _TEST_LIST_KEYS:  # any other key may be the annotations, misspelt
        return _Opening(end=file.size, sections=sections, is_test_list=True)
    if "detection_categories" in sections:
        raise OtherSide(f"{file.path}: this looks like MegaDetector's detections. The ground truth comes first.")
    raise InputError(f"{file.path}: it has no annotations list, only {quote(list(sections))}. Write it as COCO JSON.")


def _with_later_sections(file: OpenFile, earlier: Sections | None, end: int) -> Sections | None:
    """Add the top-level values that follow the records, which end at byte `end`. Nothing may follow a bare list."""
    rest = file.read(end, file.size)
    # With a stand-in for what has been read, the rest is JSON of its own.
    stand_in = b"[]" if earlier is None else b'{"":0'
    try:
        if earlier is None:
            decode(stand_in + rest, object)
            return None
        later = decode(stand_in + rest, Sections)
    except msgspec.DecodeError as error:
        raise malformed(file, error, end - len(stand_in)) from None
    if "annotations" in later:
        raise InputError(f"{file.path}: it has two annotations lists. Join them into one.")
    return earlier | later
