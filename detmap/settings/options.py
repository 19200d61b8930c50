"""Every option, declared once: its checked type and default, the kind of value that it takes, and its help.

Flags, config keys, docstrings and the typed keywords of `keywords.py` all come from these declarations. After changing
one, run ``python scripts/write_keywords.py``. Inner code is given only the group that it uses.
"""

from typing import TYPE_CHECKING, Annotated, Self, cast

import msgspec

from detmap._base import limits
from detmap._base.records import Record
from detmap.data.geometry import GEOMETRIES, GEOMETRY_ALIASES
from detmap.errors import InputError
from detmap.settings import kinds
from detmap.settings.class_groups import ClassGroups
from detmap.settings.class_map import ClassMap
from detmap.settings.parsing import ColumnRoles, Limits, PathOrValues
from detmap.settings.protocols import INTERPOLATIONS, PROTOCOLS, AreaRange, Point, Protocol
from detmap.settings.score import BestF, ClassScores

if TYPE_CHECKING:
    from detmap.data.metadata import Grouping

# The entry points that apply an option. The others refuse it, so that none is swallowed.
OF_ONE_MODEL = ("evaluate", "Evaluator")
SCORING = (*OF_ONE_MODEL, "compare")
JOINING = (*SCORING, "convert")
READING_TRUTH = (*JOINING, "inspect", "read_ground_truth")
READING_DETECTIONS = (*JOINING, "inspect", "read_detections")
READING_A_DETECTIONS_FILE = ("evaluate", "compare", "convert", "inspect", "read_detections")
EVERYWHERE = (*READING_TRUTH, "read_detections")


class Option(Record, frozen=True, kw_only=True):
    """What is declared beside an option's name and checked type."""

    kind: kinds.Kind
    help: str
    entry_points: tuple[str, ...]


def option(kind: kinds.Kind, help: str, entry_points: tuple[str, ...] = SCORING) -> Option:
    """Declare an option. By default, every entry point that scores applies it."""
    return Option(kind=kind, help=help, entry_points=entry_points)


class RuleOptions(Record, frozen=True, kw_only=True):
    """The protocol, and the rules that override it. None leaves a rule to the protocol."""

    protocol: Annotated[
        str | None,
        option(kinds.one_of(PROTOCOLS), f"{', '.join(PROTOCOLS)}. By default coco, or the ground truth's benchmark."),
    ] = None
    iou: Annotated[
        tuple[float, ...] | None, option(kinds.IOU_THRESHOLDS, "IoU thresholds: 0.5, or 0.3,0.5, or 0.5:0.95.")
    ] = None
    interpolation: Annotated[
        str | None, option(kinds.one_of(INTERPOLATIONS), f"How a curve becomes AP: {', '.join(INTERPOLATIONS)}.")
    ] = None
    iou_type: Annotated[
        str | None,
        option(kinds.one_of(GEOMETRIES, GEOMETRY_ALIASES), f"What to score: {', '.join(GEOMETRIES)}.", EVERYWHERE),
    ] = None
    max_detections: Annotated[
        tuple[int, ...] | None, option(kinds.CAPS, "Caps on the detections, such as 1,10,300, or none.")
    ] = None
    area_ranges: Annotated[
        tuple[AreaRange, ...] | None,
        option(kinds.AREA_RANGES, "Sizes in square pixels, such as tiny=0:256,rest=256:inf, or none."),
    ] = None
    class_agnostic: Annotated[bool, option(kinds.SWITCH, "Treat all classes as one.")] = False
    no_scores: Annotated[
        bool,
        option(kinds.SWITCH, "The second side has no scores: give precision, recall and F1, and no AP.", OF_ONE_MODEL),
    ] = False
    truth_score: Annotated[
        float | None,
        option(kinds.NUMBER, "The first side is a model's detections: those scored so high are the objects."),
    ] = None
    difficult: Annotated[
        str | None, option(kinds.one_of(["ignore", "count"]), "Whether to ignore or count objects marked difficult.")
    ] = None
    only_area: Annotated[
        tuple[float, ...] | None, option(kinds.AREA, "Count only these sizes, in square pixels, such as 1024:inf.")
    ] = None
    only_region: Annotated[
        tuple[Point, ...] | None, option(kinds.REGION, "Count only what has its centre in this polygon, in pixels.")
    ] = None
    ignore: Annotated[
        tuple[str, ...] | None, option(kinds.CONDITIONS, "Ignore objects with this attribute, such as occluded=true.")
    ] = None
    sigmas: Annotated[
        tuple[float, ...] | None,
        option(kinds.SIGMAS, "One for each keypoint. By default those of the data.yaml, else COCO's 17.", JOINING),
    ] = None

    @property
    def geometry(self) -> str:
        """The kind of shape to read, as far as the options tell."""
        return GEOMETRIES[self.iou_type or PROTOCOLS[self.protocol or "coco"].iou_type].read_as().name

    def to_protocol(self, default: str = "coco") -> Protocol:
        """Build the protocol with the overrides applied. `default` is the one to use if none is named."""
        usual = PROTOCOLS[self.protocol or default]
        protocol = usual.for_geometry(self.iou_type or usual.iou_type)
        if self.sigmas and not protocol.sigmas:
            raise InputError("--sigmas: they apply to keypoints only. Add --iou-type keypoints.")
        rules = (name for name in self.__struct_fields__ if name not in ("protocol", "iou_type"))
        overrides = {name: getattr(self, name) for name in rules if getattr(self, name) is not None}
        protocol = protocol.replace(**overrides)
        if self.no_scores:  # a cap would drop boxes by their order, and only AP has a use for more thresholds
            return protocol.replace(iou=(protocol.iou[protocol.operating_index],), max_detections=())
        return protocol


class ReadingOptions(Record, frozen=True, kw_only=True):
    """How to read each side. None leaves it to the content.

    Attributes:
        by_model: the checked values in each ``[models.NAME]`` table of a config file. It is no option itself.
    """

    truth_format: Annotated[
        str | None, option(kinds.WORD, "Such as coco, voc, yolo or csv. By default from the content.", READING_TRUTH)
    ] = None
    detections_format: Annotated[
        str | None,
        option(kinds.WORD, "Such as coco, yolo (score last), text (score second) or csv.", READING_A_DETECTIONS_FILE),
    ] = None
    truth_boxes: Annotated[
        str | None,
        option(
            kinds.BOX_FORMAT,
            "The ground truth's box layout: xyxy, xywh or cxcywh, each also with -normalized; corners; "
            "cxcywha-degrees-cw, ...",
            READING_TRUTH,
        ),
    ] = None
    detections_boxes: Annotated[
        str | None, option(kinds.BOX_FORMAT, "The detections' box layout.", READING_DETECTIONS)
    ] = None
    truth_columns: Annotated[
        ColumnRoles | None,
        option(
            kinds.COLUMN_ROLES,
            "The columns of a table of objects: image=video+frame,class=kind. With no header: image,_,x,y,w,h.",
            READING_TRUTH,
        ),
    ] = None
    detections_columns: Annotated[
        ColumnRoles | None,
        option(kinds.COLUMN_ROLES, "The columns of a table of detections.", READING_A_DETECTIONS_FILE),
    ] = None
    names: Annotated[
        PathOrValues | None, option(kinds.NAMES, "Names for numbered classes, on each side that has none.", EVERYWHERE)
    ] = None
    truth_names: Annotated[
        PathOrValues | None, option(kinds.NAMES, "Names for the ground truth's classes.", READING_TRUTH)
    ] = None
    detections_names: Annotated[
        PathOrValues | None, option(kinds.NAMES, "Names for the detections' classes.", READING_DETECTIONS)
    ] = None
    images: Annotated[str | None, option(kinds.FOLDER, "The image files, for sizes and thumbnails.", EVERYWHERE)] = None
    split: Annotated[
        str | None,
        option(kinds.WORD, "The split of a data.yaml (by default val), or of folders side by side.", EVERYWHERE),
    ] = None
    image_labels: Annotated[str | None, option(kinds.FILE, "Open Images' image-level labels.", READING_TRUTH)] = None
    hierarchy: Annotated[str | None, option(kinds.FILE, "Open Images' class hierarchy.", READING_TRUTH)] = None
    by_model: dict[str, dict[str, object]] = msgspec.field(default_factory=dict)


class JoinOptions(Record, frozen=True, kw_only=True):
    """How the classes of the two sides meet, and which classes and images take part."""

    class_map: Annotated[
        ClassMap | None,
        option(
            kinds.CLASS_MAP,
            "Rename, merge and drop classes on both sides: car=vehicle,tree= or a JSON file.",
            EVERYWHERE,
        ),
    ] = None
    truth_class_map: Annotated[
        ClassMap | None, option(kinds.CLASS_MAP, "A class map for the ground truth alone.", READING_TRUTH)
    ] = None
    detections_class_map: Annotated[
        ClassMap | None, option(kinds.CLASS_MAP, "A class map for the detections alone.", READING_DETECTIONS)
    ] = None
    class_offset: Annotated[
        int | None,
        option(
            kinds.whole_number(-(2**31), 2**31),
            "Add this to the detections' class ids.",
            (*JOINING, "read_detections"),
        ),
    ] = None
    classes_by_index: Annotated[
        bool,
        option(
            kinds.SWITCH,
            "The detections' class ids are positions, from 0, in the ground truth's sorted ids.",
            (*JOINING, "read_detections"),
        ),
    ] = False
    only_classes: Annotated[list[object] | None, option(kinds.CLASSES, "Take only these classes.", JOINING)] = None
    only_images: Annotated[
        PathOrValues | None,
        option(kinds.IMAGES, "Take only the listed images, or with detected those with detections.", JOINING),
    ] = None
    as_is: Annotated[
        bool,
        option(
            kinds.SWITCH, "Score even what is provably mixed up.", (*JOINING, "read_ground_truth", "read_detections")
        ),
    ] = False

    @property
    def has_class_map(self) -> bool:
        """Whether any class map is given."""
        return any((self.class_map, self.truth_class_map, self.detections_class_map))

    @property
    def numbering_stated(self) -> bool:
        """Whether the user said how the detections' class ids count."""
        return self.class_offset is not None or self.classes_by_index


class OperatingOptions(Record, frozen=True, kw_only=True):
    """The score threshold at which TP, FP and FN are counted."""

    score: Annotated[
        float | BestF | ClassScores | None,
        option(
            kinds.SCORE_THRESHOLD,
            "The score threshold for TP, FP and FN: a number, best-f1 (the default), best-f2, ..., "
            "or a JSON file with one for each class.",
        ),
    ] = None
    min_precision: Annotated[float | None, option(kinds.SHARE, "Take the best recall at this precision.")] = None
    min_recall: Annotated[float | None, option(kinds.SHARE, "Take the best precision at this recall.")] = None
    max_fp_per_image: Annotated[
        float | None, option(kinds.RATE, "Take the best recall within this many false positives per image.")
    ] = None

    @property
    def fixed_score(self) -> float | ClassScores | None:
        """The score threshold, or each class's, if the user gave it."""
        return None if isinstance(self.score, BestF) else self.score

    @property
    def is_stated(self) -> bool:
        """Whether the user gave a score threshold, or said how to choose one."""
        return self != OperatingOptions()


class AnalysisOptions(Record, frozen=True, kw_only=True):
    """What a result holds beside its scores."""

    explain: Annotated[
        bool,
        option(
            kinds.SWITCH, "Add thresholds, kinds of error, confusion, calibration and the worst images.", OF_ONE_MODEL
        ),
    ] = False
    slice_by: Annotated[
        tuple[str, ...],
        option(kinds.FIELDS, "Add the figures by a field of the images, of the objects or of --groups."),
    ] = ()
    groups: Annotated[
        object,  # a path, a mapping or a data frame, until it is read
        option(kinds.GROUPS, "A CSV or Parquet table of facts about each image, to slice by."),
    ] = None
    class_groups: Annotated[
        ClassGroups | None,
        option(kinds.CLASS_GROUPS, "Add the metrics of groups of classes: COCO's own, or from a JSON or CSV file."),
    ] = None
    interval: Annotated[bool, option(kinds.SWITCH, "Add a 95% interval to each metric.", OF_ONE_MODEL)] = False

    @property
    def has_slices(self) -> bool:
        """Whether any slices are asked for."""
        return bool(self.slice_by) or self.groups is not None

    @property
    def grouping(self) -> "Grouping | None":
        """The value of `groups`, which `loading.with_files_read` has read."""
        return cast("Grouping | None", self.groups)


class BootstrapOptions(Record, frozen=True, kw_only=True):
    """How images are resampled for intervals."""

    resamples: Annotated[int, option(kinds.RESAMPLES, "Bootstrap draws. By default 1000; 0 for none.")] = 1000
    seed: Annotated[int, option(kinds.whole_number(0, 2**53), "The bootstrap's seed. By default 0.")] = 0


class GateOptions(Record, frozen=True, kw_only=True):
    """What a model must reach, and what it is held against."""

    baseline: Annotated[
        str | None,
        option(
            kinds.WORD.replace(accepts="StrPath | Scored"),
            "The model, or saved result, to compare with. By default the first.",
            ("compare",),
        ),
    ] = None
    fail_under: Annotated[
        Limits, option(kinds.GATES, "Fail below this: mAP50=0.6, person:AP=0.5, *:recall=0.5, scene=night:recall=0.6.")
    ] = ()
    fail_over: Annotated[Limits, option(kinds.GATES, "Fail above this: FP_per_image=0.5, person:FN=10.")] = ()
    max_drop: Annotated[
        Limits, option(kinds.GATES, "Fail if a model is worse than the baseline by more than this.", ("compare",))
    ] = ()

    @property
    def may_name_slices(self) -> bool:
        """Whether a gate may be on a slice. Only the ground truth can tell FIELD=VALUE from a class of that name."""
        return any("=" in metric for metric, _ in (*self.fail_under, *self.fail_over, *self.max_drop))


class OutputOptions(Record, frozen=True, kw_only=True):
    """The files to write. Each is written by the result's ``save_`` method of the same name."""

    json: Annotated[
        str | None,
        option(kinds.OUTPUT_FILE, "Write the whole result as JSON; with -, to standard output.", (*SCORING, "inspect")),
    ] = None
    csv: Annotated[str | None, option(kinds.OUTPUT_FILE, "Write the figures, with a row for each class.")] = None
    markdown: Annotated[str | None, option(kinds.OUTPUT_FILE, "Write the summary as Markdown.")] = None
    latex: Annotated[str | None, option(kinds.OUTPUT_FILE, "Write a paper's table of AP as LaTeX.")] = None
    outcomes: Annotated[
        str | None, option(kinds.OUTPUT_FILE, "Write a CSV row for each detection and object.", OF_ONE_MODEL)
    ] = None
    save_thresholds: Annotated[
        str | None,
        option(kinds.OUTPUT_FILE, "Choose a score threshold for each class, and write them for --score.", OF_ONE_MODEL),
    ] = None
    plots: Annotated[str | None, option(kinds.OUTPUT_FOLDER, "Write plots as PNG files.")] = None
    pictures: Annotated[
        str | None, option(kinds.OUTPUT_FOLDER, "Write the worst images with their shapes drawn.", OF_ONE_MODEL)
    ] = None
    report: Annotated[str | None, option(kinds.OUTPUT_FILE, "Write one HTML page that opens offline.")] = None

    def paths(self) -> dict[str, str]:
        """Return the path of each output that is asked for."""
        return {name: getattr(self, name) for name in self.__struct_fields__ if getattr(self, name)}


class RunOptions(Record, frozen=True, kw_only=True):
    """How to run. None of these changes a result."""

    config: Annotated[
        str | None, option(kinds.FILE, "Options from a TOML file. Those given beside it win.", EVERYWHERE)
    ] = None
    threads: Annotated[
        int | None,
        option(kinds.whole_number(1, limits.THREADS), "Cores to use. By default all that are allowed.", EVERYWHERE),
    ] = None
    quiet: Annotated[bool, option(kinds.SWITCH, "Show no notices and no progress.", EVERYWHERE)] = False


class Options(Record, frozen=True, kw_only=True):
    """All checked options, by group. Each annotation is the group's heading in the command's help."""

    rules: Annotated[RuleOptions, "Rules"] = RuleOptions()
    reading: Annotated[ReadingOptions, "Reading"] = ReadingOptions()
    joining: Annotated[JoinOptions, "Classes and images"] = JoinOptions()
    operating: Annotated[OperatingOptions, "Operating point"] = OperatingOptions()
    analysis: Annotated[AnalysisOptions, "Analysis"] = AnalysisOptions()
    bootstrap: Annotated[BootstrapOptions, "Intervals"] = BootstrapOptions()
    gates: Annotated[GateOptions, "Gates"] = GateOptions()
    outputs: Annotated[OutputOptions, "Output"] = OutputOptions()
    run: Annotated[RunOptions, "Other"] = RunOptions()

    @property
    def needs_attributes(self) -> bool:
        """Whether an option refers to the objects' attributes or the images' fields, which are otherwise not read."""
        return bool(self.rules.ignore or self.analysis.slice_by or self.gates.may_name_slices)

    def for_model(self, name: str) -> Self:
        """Return the options for one model of a comparison. Its own take the place of those for all."""
        return self.with_values(**self.reading.by_model.get(name, {}))

    def with_values(self, **values: object) -> Self:
        """Return a copy with other checked values for some options, whichever groups they are in."""
        groups = {}
        for group_name in self.__struct_fields__:
            group: Record = getattr(self, group_name)
            own = {name: values.pop(name) for name in group.__struct_fields__ if name in values}
            groups[group_name] = group.replace(**own)
        return self.replace(**groups, **values)  # a name that no group has is a TypeError


class BrowsingOptions(Options, frozen=True, kw_only=True):
    """The options of ``detmap browse``."""

    @classmethod
    def of(cls, options: Options) -> Self:
        """Take over checked options."""
        return cls(**{group: getattr(options, group) for group in options.__struct_fields__})

    @property
    def needs_attributes(self) -> bool:
        """Always, since the page shows the attributes and its downloads keep them."""
        return True
