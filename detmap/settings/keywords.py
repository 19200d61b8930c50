"""The keyword arguments of each entry point, for type checkers and editors.

scripts/write_keywords.py writes this file from the declarations in options.py. Edit those, and run it.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, Protocol, TypedDict

StrPath = str | os.PathLike[str]


class DataFrame(Protocol):
    """A table of pandas, polars or Arrow."""

    @property
    def columns(self) -> object:
        """Its columns, or their names."""


class Scored(Protocol):
    """A result, as `evaluate` or `load` returns it."""

    signature: str

    def to_dict(self) -> Mapping[str, object]:
        """Return the JSON result."""


ProtocolValue = Literal["coco", "voc07", "voc12", "lvis", "lvis-fixed", "openimages", "dota", "ultralytics"]
IouValue = float | str | Iterable[float]
InterpolationValue = Literal["11-point", "all-point", "101-point", "none", "trapezoid"]
IouTypeValue = Literal[
    "bbox",
    "segm",
    "keypoints",
    "obb",
    "boundary",
    "box",
    "boxes",
    "detect",
    "mask",
    "masks",
    "seg",
    "segment",
    "segmentation",
    "pose",
    "keypoint",
    "oks",
    "rotated",
    "rbox",
]
MaxDetectionsValue = int | str | Iterable[int]
AreaRangesValue = str | Mapping[str, str | Sequence[float]]
DifficultValue = Literal["ignore", "count"]
OnlyAreaValue = str | Sequence[float]
OnlyRegionValue = str | Iterable[Iterable[float]]
IgnoreValue = str | Iterable[str] | Mapping[str, object]
SigmasValue = str | Iterable[float]
BoxesValue = Literal[
    "xyxy",
    "xywh",
    "cxcywh",
    "xyxy-normalized",
    "xywh-normalized",
    "cxcywh-normalized",
    "cxcywha-degrees-cw",
    "cxcywha-degrees-ccw",
    "cxcywha-radians-cw",
    "cxcywha-radians-ccw",
    "corners",
    "corners-normalized",
]
ColumnsValue = str | Sequence[str] | Mapping[str, str | Sequence[str]]
NamesValue = StrPath | Iterable[str] | Mapping[int, str] | Mapping[str, str]
ClassMapValue = StrPath | Mapping[str, int | str | None] | Mapping[int, int | str | None]
OnlyClassesValue = int | str | Iterable[int | str]
OnlyImagesValue = StrPath | Iterable[int | str]
ScoreValue = float | StrPath | Mapping[str, float] | Mapping[int, float] | Mapping[int | str, float]
SliceByValue = str | Iterable[str]
GroupsValue = StrPath | Mapping[str, Iterable[int | str]] | DataFrame
ClassGroupsValue = StrPath | Mapping[str, Iterable[int | str]] | Mapping[int, str]
MaxDropValue = str | Iterable[str] | Mapping[str, float]


class EvaluateKeywords(TypedDict, total=False):
    """The options of `evaluate`."""

    protocol: ProtocolValue | None
    iou: IouValue | None
    interpolation: InterpolationValue | None
    iou_type: IouTypeValue | None
    max_detections: MaxDetectionsValue | None
    area_ranges: AreaRangesValue | None
    class_agnostic: bool | None
    no_scores: bool | None
    truth_score: float | None
    difficult: DifficultValue | None
    only_area: OnlyAreaValue | None
    only_region: OnlyRegionValue | None
    ignore: IgnoreValue | None
    sigmas: SigmasValue | None
    truth_format: str | None
    detections_format: str | None
    truth_boxes: BoxesValue | None
    detections_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    detections_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    class_offset: int | None
    classes_by_index: bool | None
    only_classes: OnlyClassesValue | None
    only_images: OnlyImagesValue | None
    as_is: bool | None
    score: ScoreValue | None
    min_precision: float | None
    min_recall: float | None
    max_fp_per_image: float | None
    explain: bool | None
    slice_by: SliceByValue | None
    groups: GroupsValue | None
    class_groups: ClassGroupsValue | None
    interval: bool | None
    resamples: int | None
    seed: int | None
    fail_under: MaxDropValue | None
    fail_over: MaxDropValue | None
    json: StrPath | None
    csv: StrPath | None
    markdown: StrPath | None
    latex: StrPath | None
    outcomes: StrPath | None
    save_thresholds: StrPath | None
    plots: StrPath | None
    pictures: StrPath | None
    report: StrPath | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class CompareKeywords(TypedDict, total=False):
    """The options of `compare`."""

    protocol: ProtocolValue | None
    iou: IouValue | None
    interpolation: InterpolationValue | None
    iou_type: IouTypeValue | None
    max_detections: MaxDetectionsValue | None
    area_ranges: AreaRangesValue | None
    class_agnostic: bool | None
    truth_score: float | None
    difficult: DifficultValue | None
    only_area: OnlyAreaValue | None
    only_region: OnlyRegionValue | None
    ignore: IgnoreValue | None
    sigmas: SigmasValue | None
    truth_format: str | None
    detections_format: str | None
    truth_boxes: BoxesValue | None
    detections_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    detections_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    class_offset: int | None
    classes_by_index: bool | None
    only_classes: OnlyClassesValue | None
    only_images: OnlyImagesValue | None
    as_is: bool | None
    score: ScoreValue | None
    min_precision: float | None
    min_recall: float | None
    max_fp_per_image: float | None
    slice_by: SliceByValue | None
    groups: GroupsValue | None
    class_groups: ClassGroupsValue | None
    resamples: int | None
    seed: int | None
    baseline: StrPath | Scored | None
    fail_under: MaxDropValue | None
    fail_over: MaxDropValue | None
    max_drop: MaxDropValue | None
    json: StrPath | None
    csv: StrPath | None
    markdown: StrPath | None
    latex: StrPath | None
    plots: StrPath | None
    report: StrPath | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class InspectKeywords(TypedDict, total=False):
    """The options of `inspect`."""

    iou_type: IouTypeValue | None
    truth_format: str | None
    detections_format: str | None
    truth_boxes: BoxesValue | None
    detections_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    detections_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    json: StrPath | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class ConvertKeywords(TypedDict, total=False):
    """The options of `convert`."""

    iou_type: IouTypeValue | None
    sigmas: SigmasValue | None
    truth_format: str | None
    detections_format: str | None
    truth_boxes: BoxesValue | None
    detections_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    detections_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    class_offset: int | None
    classes_by_index: bool | None
    only_classes: OnlyClassesValue | None
    only_images: OnlyImagesValue | None
    as_is: bool | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class ReadGroundTruthKeywords(TypedDict, total=False):
    """The options of `read_ground_truth`."""

    iou_type: IouTypeValue | None
    truth_format: str | None
    truth_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    as_is: bool | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class ReadDetectionsKeywords(TypedDict, total=False):
    """The options of `read_detections`."""

    iou_type: IouTypeValue | None
    detections_format: str | None
    detections_boxes: BoxesValue | None
    detections_columns: ColumnsValue | None
    names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    class_offset: int | None
    classes_by_index: bool | None
    as_is: bool | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None


class EvaluatorKeywords(TypedDict, total=False):
    """The options of `Evaluator`."""

    iou: IouValue | None
    interpolation: InterpolationValue | None
    iou_type: IouTypeValue | None
    max_detections: MaxDetectionsValue | None
    area_ranges: AreaRangesValue | None
    class_agnostic: bool | None
    no_scores: bool | None
    truth_score: float | None
    difficult: DifficultValue | None
    only_area: OnlyAreaValue | None
    only_region: OnlyRegionValue | None
    ignore: IgnoreValue | None
    sigmas: SigmasValue | None
    truth_format: str | None
    truth_boxes: BoxesValue | None
    detections_boxes: BoxesValue | None
    truth_columns: ColumnsValue | None
    names: NamesValue | None
    truth_names: NamesValue | None
    detections_names: NamesValue | None
    images: StrPath | None
    split: str | None
    image_labels: StrPath | None
    hierarchy: StrPath | None
    class_map: ClassMapValue | None
    truth_class_map: ClassMapValue | None
    detections_class_map: ClassMapValue | None
    class_offset: int | None
    classes_by_index: bool | None
    only_classes: OnlyClassesValue | None
    only_images: OnlyImagesValue | None
    as_is: bool | None
    score: ScoreValue | None
    min_precision: float | None
    min_recall: float | None
    max_fp_per_image: float | None
    explain: bool | None
    slice_by: SliceByValue | None
    groups: GroupsValue | None
    class_groups: ClassGroupsValue | None
    interval: bool | None
    resamples: int | None
    seed: int | None
    fail_under: MaxDropValue | None
    fail_over: MaxDropValue | None
    json: StrPath | None
    csv: StrPath | None
    markdown: StrPath | None
    latex: StrPath | None
    outcomes: StrPath | None
    save_thresholds: StrPath | None
    plots: StrPath | None
    pictures: StrPath | None
    report: StrPath | None
    config: StrPath | None
    threads: int | None
    quiet: bool | None
