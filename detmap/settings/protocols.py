"""Each benchmark's rules, as data. docs/protocols.md explains them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import numpy as np

from detmap._base import kernels, limits
from detmap._base.records import Record
from detmap.data.geometry import DEFAULT_GEOMETRY, GEOMETRIES
from detmap.settings.signature import in_one_spelling, signature_of

Point = tuple[float, float]


class AreaRange(NamedTuple):
    """Object sizes in square pixels, closed at both ends."""

    name: str
    low: float
    high: float

    @property
    def is_limited(self) -> bool:
        """Whether this is anything but the range of all sizes."""
        return self not in ANY_SIZE


class Benchmark(Record, frozen=True, kw_only=True):
    """What is known of a benchmark beside its rules. None of it is a setting, so no result stores it.

    Attributes:
        tool_counting_flagged: its evaluator, if that counts objects marked ignore or difficult, unlike detmap.
        tool_sizing_by_box: its evaluator, if that sizes a detected mask by the box that came with it.
        by_frequency: whether it reports AP for rare, common and frequent classes.
        has_later_kits: whether its later releases count difficult objects, as DOTA's do.
        has_companion_files: whether image-level labels and a hierarchy lie beside its boxes, as Open Images' do.
    """

    tool_counting_flagged: str | None = None
    tool_sizing_by_box: str | None = None
    by_frequency: bool = False
    has_later_kits: bool = False
    has_companion_files: bool = False


class Interpolation(Record, frozen=True, kw_only=True):
    """How a curve becomes one number: a method of the curve kernel, and the recall points that it samples."""

    method: int
    points: tuple[float, ...] = ()
    epsilon: float = 0.0  # added to the denominator of precision


_HUNDREDTHS = tuple(np.linspace(0, 1, 101).tolist())
INTERPOLATIONS = {
    "11-point": Interpolation(method=kernels.AT_POINTS, points=tuple(np.arange(0, 1.1, 0.1).tolist())),
    "all-point": Interpolation(method=kernels.ENVELOPE_AREA),
    "101-point": Interpolation(method=kernels.AT_POINTS, points=_HUNDREDTHS, epsilon=2.0**-52),
    "none": Interpolation(method=kernels.RAW_AREA),
    "trapezoid": Interpolation(method=kernels.TRAPEZOID, points=_HUNDREDTHS),
}

COCO_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
COCO_RANGES = (
    AreaRange("all", 0, 1e10),
    AreaRange("small", 0, 32**2),
    AreaRange("medium", 32**2, 96**2),
    AreaRange("large", 96**2, 1e10),
)
ANY_SIZE = (AreaRange("all", 0, limits.ANY_AREA),)
COCO_SIGMAS = tuple(
    sigma / 10
    for sigma in (0.26, 0.25, 0.25, 0.35, 0.35, 0.79, 0.79, 0.72, 0.72, 0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89)
)


class Protocol(Record, frozen=True, kw_only=True):
    """Every rule that affects a score. The defaults are COCO's.

    A result that was saved before a rule existed is taken to have its default, so a new rule's default must be what
    detmap did without it.

    Attributes:
        iou: the overlap thresholds, rising.
        strict: an overlap must exceed the threshold, not just reach it.
        extra_pixel: corners are inclusive, so widths and heights grow by 1.
        single_precision: box IoU and thresholds are float32, and the union grows by 1e-7.
        falls_back: a detection takes the best *free* object, not the best of all.
        last_wins: of objects that overlap equally, the later one is taken.
        flagged: an ignored object is tried "after" the others and once, or "alongside" them and without limit.
        crowd: a crowd is a "region" that absorbs detections, "flagged", a "group" worth one hit, or "plain".
        max_detections: the caps, rising. AP uses the last, and each names a recall figure.
        cap_scope: what a cap counts within.
        federated: a detection counts only if its class was verified in its image.
        drops: shapes that take no part.
        area_ranges: the first is the one that mAP covers.
        sigmas: how far each keypoint may stray, in OKS.
        even_sigmas: a skeleton of n keypoints that is not COCO's, and declares no sigmas, has 1/n for each.
        oks_box_share: the scale of OKS is this share of the object's box. If None, it is the object's area.
        unlabelled: an object with no labelled keypoint is ignored, or counts although nothing can match it.
        origin_labelled: in labels without visibility, a keypoint at (0, 0) is a point like any other.
        rotated_overlap: rotated boxes overlap as polygons, or by ProbIoU.
        no_scores: the detections have no ranking, so they are matched by falling overlap, and there is no AP.
        truth_score: the objects are those of another model's detections that are scored so high.
        only_images: a short description of the subset of images, if any.
        truth_class_map, detections_class_map: a short description of how each side's classes were mapped, if at all.
        only_area: the lowest and the highest area that count, in square pixels; or nothing.
        only_region: the corners, in pixels, of the polygon in which a centre must lie to count; or nothing.
        ignore: the attributes whose objects do not count, each as ``FIELD=VALUE``.
    """

    name: str
    iou_type: str = DEFAULT_GEOMETRY
    iou: tuple[float, ...] = COCO_THRESHOLDS
    interpolation: str = "101-point"
    strict: bool = False
    extra_pixel: bool = False
    single_precision: bool = False
    falls_back: bool = True
    last_wins: bool = True
    flagged: Literal["after", "alongside"] = "after"
    crowd: Literal["region", "flagged", "group", "plain"] = "region"
    difficult: str = "ignore"
    max_detections: tuple[int, ...] = (1, 10, 100)
    cap_scope: Literal["image and class", "image", "class"] = "image and class"
    federated: bool = False
    drops: Literal["nothing", "no area", "no extent"] = "nothing"
    area_ranges: tuple[AreaRange, ...] = COCO_RANGES
    sigmas: tuple[float, ...] = ()
    even_sigmas: bool = False
    oks_box_share: float | None = None
    unlabelled: Literal["ignore", "count"] = "ignore"
    origin_labelled: bool = False
    rotated_overlap: Literal["polygon", "probiou"] = "polygon"
    class_agnostic: bool = False
    no_scores: bool = False
    truth_score: float | None = None
    only_classes: tuple[str, ...] = ()
    only_images: str = ""
    truth_class_map: str = ""
    detections_class_map: str = ""
    only_area: tuple[float, ...] = ()
    only_region: tuple[Point, ...] = ()
    ignore: tuple[str, ...] = ()

    @property
    def operating_index(self) -> int:
        """The threshold of the operating point: 0.5 if it is evaluated, else the lowest."""
        return self.index_of(0.5) or 0

    @property
    def needs_pixels(self) -> bool:
        """Whether any rule changes the score when an image is stretched, so that normalized shapes need its size."""
        if self.narrows_by_pixels:
            return True
        return self.extra_pixel or GEOMETRIES[self.iou_type].needs_pixels or self.rotated_overlap == "probiou"

    @property
    def narrows_by_pixels(self) -> bool:
        """Whether only the shapes of some sizes, or in some region, count."""
        return bool(self.only_area or self.only_region)

    @property
    def narrows(self) -> bool:
        """Whether the user has narrowed what counts, by size, region or attribute."""
        return self.narrows_by_pixels or bool(self.ignore)

    @property
    def ignored_values(self) -> list[tuple[str, str]]:
        """The field and the value of each condition of `ignore`."""
        parts = [condition.partition("=") for condition in self.ignore]
        return [(field, value) for field, _, value in parts]

    @property
    def benchmark(self) -> Benchmark:
        """What is known of the benchmark beside its rules."""
        return _BENCHMARKS.get(self.name, Benchmark())

    def index_of(self, iou_threshold: float) -> int | None:
        """Find the position of an IoU threshold, or None if it is not evaluated."""
        for index, evaluated in enumerate(self.iou):
            if abs(evaluated - iou_threshold) < 1e-9:  # COCO's 0.9 is 0.8999999999999999
                return index
        return None

    @property
    def read_as(self) -> str:
        """The geometry that inputs are read for, which is that of masks where their boundaries are scored."""
        return GEOMETRIES[self.iou_type].read_as().name

    def for_geometry(self, iou_type: str) -> Self:
        """Return the rules as they stand for a kind of overlap."""
        protocol = self.replace(iou_type=iou_type)
        geometry = GEOMETRIES[iou_type]
        if not geometry.is_plain_box:
            protocol = protocol.replace(extra_pixel=False, single_precision=False)
        if geometry.uses_sigmas:
            protocol = protocol.replace(sigmas=COCO_SIGMAS)
        return protocol.replace(**_GEOMETRY_RULES.get((self.name, iou_type), {}))

    def signature(self) -> str:
        """Write one line with the main rules, and with every other rule that is not the benchmark's own."""
        return signature_of(self, usual=PROTOCOLS[self.name].for_geometry(self.iou_type))

    def to_dict(self) -> dict[str, object]:
        """Return the rules as JSON holds them."""
        rules: dict[str, object] = {}
        for rule in self.__struct_fields__:
            value = getattr(self, rule)
            rules[rule] = list(value) if isinstance(value, tuple) else value
        rules["area_ranges"] = {area.name: [area.low, area.high] for area in self.area_ranges}
        rules["only_region"] = [list(point) for point in self.only_region]
        return rules

    def differences(self, saved: Mapping[str, object]) -> list[str]:
        """List the rules in which a saved `to_dict` differs. One that it lacks counts as the default."""
        ours = self.to_dict()
        theirs = {**Protocol(name=self.name).to_dict(), **saved}
        for rules in (ours, theirs):
            if isinstance(conditions := rules["ignore"], list):
                rules["ignore"] = in_one_spelling(map(str, conditions))
        return [rule for rule, value in theirs.items() if ours.get(rule) != value]


_LVIS = Protocol(name="lvis", crowd="plain", max_detections=(300,), cap_scope="image", federated=True, drops="no area")
_VOC = Protocol(
    name="voc07",
    iou=(0.5,),
    interpolation="11-point",
    extra_pixel=True,
    falls_back=False,
    last_wins=False,
    flagged="alongside",
    crowd="flagged",
    max_detections=(),
    area_ranges=ANY_SIZE,
)
PROTOCOLS = {
    protocol.name: protocol
    for protocol in [
        Protocol(name="coco"),
        _VOC,
        _VOC.replace(name="voc12", interpolation="all-point"),
        _LVIS,
        _LVIS.replace(name="lvis-fixed", max_detections=(10_000,), cap_scope="class"),
        _VOC.replace(
            name="openimages",
            interpolation="all-point",
            extra_pixel=False,
            crowd="group",
            max_detections=(10_000,),
            federated=True,
            drops="no extent",
        ),
        _VOC.replace(name="dota", iou_type="obb", strict=True, extra_pixel=False),
        Protocol(
            name="ultralytics",
            interpolation="trapezoid",
            single_precision=True,
            last_wins=False,
            crowd="plain",
            max_detections=(),
            area_ranges=ANY_SIZE,
        ),
    ]
}

# What a benchmark does differently for one kind of overlap.
_GEOMETRY_RULES: dict[tuple[str, str], dict[str, object]] = {
    ("coco", "keypoints"): {"max_detections": (20,), "area_ranges": (COCO_RANGES[0], *COCO_RANGES[2:])},
    ("dota", "bbox"): {"extra_pixel": True},  # the kit's task 2
    ("ultralytics", "keypoints"): {
        "even_sigmas": True,
        "oks_box_share": 0.53,
        "unlabelled": "count",
        "origin_labelled": True,
    },
    ("ultralytics", "obb"): {"rotated_overlap": "probiou"},
}

_LVIS_BENCHMARK = Benchmark(tool_sizing_by_box="the LVIS API", by_frequency=True)
_BENCHMARKS = {
    "coco": Benchmark(tool_counting_flagged="pycocotools", tool_sizing_by_box="pycocotools"),
    "lvis": _LVIS_BENCHMARK,
    "lvis-fixed": _LVIS_BENCHMARK.replace(tool_sizing_by_box=None),  # its script removes the boxes
    "openimages": Benchmark(has_companion_files=True),
    "dota": Benchmark(has_later_kits=True),
    "ultralytics": Benchmark(tool_counting_flagged="Ultralytics"),
}
