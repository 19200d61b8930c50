"""List the formats. To add one, write a module that is a `Reader`, and give it a line in `FORMATS`."""

import re
from importlib import import_module
from typing import Protocol, cast

from detmap._base.records import Record
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileKind, FileSet
from detmap.formats.support.request import Request


class Reader(Protocol):
    """A format's module. It also declares its `FormatTraits`, which `read` puts into the source of its columns."""

    def recognises(self, fileset: FileSet, request: Request) -> bool:
        """Tell whether the files are in this format, as a rule by `fileset.head` alone."""

    def read(self, fileset: FileSet, request: Request) -> Columns:
        """Read the files, or raise an InputError that names the place of the fault."""


class Format(Record, frozen=True, kw_only=True):
    """What must be known of a format before its module is loaded.

    Attributes:
        name: the value of ``--truth-format`` and ``--detections-format`` that states it.
        module: its module in this package.
        kinds: the kinds of file that it may come in.
        dialects: what the summary calls some of its inputs. They state it too.
        has_truth: whether it can hold ground truth.
        has_detections: whether it can hold detections.
        has_columns: whether it is the format that ``--truth-columns`` and ``--detections-columns`` describe.
        min_files: the fewest files that it can be.
        sign: a pattern that the start of the input must hold, which saves loading the module to find that out.
    """

    name: str
    module: str
    kinds: tuple[FileKind, ...]
    dialects: tuple[str, ...] = ()
    has_truth: bool = True
    has_detections: bool = True
    has_columns: bool = False
    min_files: int = 0
    sign: str = ""

    def load(self) -> Reader:
        """Import the format's module."""
        return cast(Reader, import_module(f"detmap.formats.{self.module}"))

    def recognises(self, fileset: FileSet, request: Request) -> bool:
        """Tell whether the files are in this format."""
        if len(fileset.files) < self.min_files or not re.search(self.sign, fileset.head):
            return False
        return self.load().recognises(fileset, request)


_BOX_IN_FIRST_RECORD = r'\s*\[?\s*\{[^{}]*"(?i:c?x|left|b?box)'  # a key such as x1, cx, left or bbox
_KEYS_OF_COCO_RESULTS = r'(?=.*?"bbox")(?=.*?"(image|category)_id")'
# JSON rows have the first of these, and not the second.
_ROWS_OF_BOXES = rf"(?s)\A(?={_BOX_IN_FIRST_RECORD})(?!{_KEYS_OF_COCO_RESULTS})"

# Of those that recognise an input, the first wins.
FORMATS = (
    Format(name="labelme", module="labelme", kinds=("json",), sign=r'"shapes"\s*:\s*\[|"imageData"\s*:'),
    Format(name="crowdhuman", module="crowdhuman", kinds=("json",), sign=r'"[gd]tboxes"'),
    Format(name="sagemaker", module="sagemaker", kinds=("json",), sign=r'"source-ref"'),
    Format(name="darknet", module="darknet", kinds=("json",), has_truth=False, sign=r'"objects"\s*:'),
    Format(name="huggingface", module="huggingface", kinds=("json",), sign=r'"objects"\s*:'),
    Format(
        name="megadetector",
        module="megadetector",
        kinds=("json",),
        has_truth=False,
        sign=r'"detection(s|_categories)"\s*:',
    ),
    Format(
        name="label-studio",
        module="label_studio",
        kinds=("json",),
        sign=r'"(from_name|was_cancelled|total_annotations|rectanglelabels|polygonlabels|ellipselabels|lead_time)"\s*:',
    ),
    Format(
        name="create-ml",
        module="create_ml",
        kinds=("json",),
        sign=r'"(coordinates"\s*:\s*\{|annotations?"\s*:\s*\[\s*\])',
    ),
    Format(name="via", module="via", kinds=("json",), sign=r'"(shape_attributes|file_attributes|_via_settings)"\s*:'),
    Format(name="bdd100k", module="bdd100k", kinds=("json",), sign=r'"box2d"\s*:'),
    Format(name="csv", module="table.json_rows", kinds=("json",), dialects=("json-rows",), sign=_ROWS_OF_BOXES),
    Format(name="csv", module="table.json_rows", kinds=("json",), min_files=2, sign=r"\A\s*\["),
    Format(name="coco", module="coco.reader", kinds=("json",), dialects=("coco-results", "lvis")),
    Format(name="voc", module="voc", kinds=("xml",)),
    Format(name="cvat", module="cvat", kinds=("xml",)),
    Format(name="visdrone", module="visdrone", kinds=("text",), sign=r"\A\s*(#|([-+.\deE]+[ \t,;]+){7}[-\d])"),
    Format(name="csv", module="table.csv_file", kinds=("csv", "text"), dialects=("openimages",), has_columns=True),
    Format(name="csv", module="table.parquet", kinds=("parquet",), dialects=("parquet",), has_columns=True),
    Format(name="voc", module="class_files", kinds=("text",), has_truth=False),
    Format(name="dota", module="class_files", kinds=("text",), has_truth=False),
    Format(name="dota", module="dota", kinds=("text",), has_detections=False),
    Format(name="kitti", module="kitti", kinds=("text",)),
    Format(name="yolo", module="yolo", kinds=("yaml", "text")),
    Format(name="text", module="text", kinds=("text",)),
)


def formats_of_side(*, is_truth: bool) -> list[Format]:
    """List the formats that can hold one side."""
    if is_truth:
        return [entry for entry in FORMATS if entry.has_truth]
    return [entry for entry in FORMATS if entry.has_detections]


def main_name(name: str | None) -> str | None:
    """Return the name of the format that a dialect belongs to. Any other name stays as it is."""
    for entry in FORMATS:
        if name in entry.dialects:
            return entry.name
    return name
