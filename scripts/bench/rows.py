"""The rows of the benchmark's table: which job runs on which data, and against which peers."""

from dataclasses import dataclass, field, replace

from bench import held
from bench.extras import MODELS
from bench.inputs import TABLE_FILE

ALL_PEERS = ("hotcoco", "ultrafast")
HOTCOCO = ("hotcoco",)
TORCHMETRICS = ("torchmetrics",)

TWO_SIZES = ["small", "coco"]
TWO_SIZES_OF_MASKS = ["masks-small", "masks"]
TWO_SIZES_OF_FORMATS = ["formats-5000", "formats-50000"]
BOX_DATA = [
    *TWO_SIZES,
    "coco-x10",
    "rounded",
    "crowded",
    "many-classes",
    "shuffled",
    "indented",
    "string-ids",
    "extra-keys",
    "tied",
    "one-image",
    "lvis",
]
LABELS_WITH_A_PEER = ["gt.json", "voc", "yolo", "cvat.xml", "dota", "open-images.csv"]
OTHER_LABELS = [
    "table.csv",
    "gt.parquet",
    "labelme",
    "kitti",
    "text",
    "visdrone",
    "label-studio.json",
    "via.json",
    "create-ml.json",
    "bdd100k.json",
    "crowdhuman.odgt",
    "sagemaker.manifest",
    "metadata.jsonl",
    "voc.zip",
    "text.zip",
]
DETECTION_FILES = [
    "dt.json",
    "results.jsonl",
    "save-txt",
    "by-class",
    "darknet.json",
    "megadetector.json",
    "supervision.json",
    "ultralytics-json",
]
CONVERSIONS = {"gt.json": ["coco", "yolo", "voc", "cvat", "dota", "csv", "parquet"], "dt.json": ["coco", "parquet"]}

DESCRIBED = "described.json"  # its images have a weather, and its objects may be occluded
# What is added to a job that ends with every figure of the JSON result. The first row is the one to hold them against.
FEATURES: dict[str, dict[str, object]] = {
    "plain": {},
    "a weak model": {"detections": "weak.json"},
    "--class-map": {"class_map": "kind1=kind2,kind3="},
    "--save-thresholds": {"save_thresholds": "thresholds.json"},
    "--score by class": {"score": {"kind1": 0.3, "kind2": 0.4, "*": 0.5}},
    "--only-area": {"only_area": "1024:inf"},
    "--only-region": {"only_region": "0,0 640,0 320,480"},
    "--ignore": {"truth": DESCRIBED, "ignore": "occluded=true"},
    "--explain, two slices": {"truth": DESCRIBED, "explain": True, "slice_by": ["weather", "occluded"]},
    "--no-scores": {"detections": "unscored.json", "no_scores": True},
    "--truth-score": {"truth": "dt.json", "detections": MODELS[0], "truth_score": 0.3},
    "three gates": {
        "truth": DESCRIBED,
        "fail_under": ["*:recall=0.1", "weather=night:recall=0.1"],
        "fail_over": "FP_per_image=5",
    },
    "--outcomes": {"outcomes": "outcomes.csv"},
}


@dataclass(frozen=True, kw_only=True)
class Row:
    """One race.

    Attributes:
        data: one of `data.RECIPES`.
        job: a function in `jobs`, after its module and a dot.
        options: that function's keywords.
        needs: the files that it reads, of which those in `extras` are made for it.
        ours: the tool that stands for detmap.
        with_memory: whether peak memory is reported. It says nothing where preparing the input takes most of it.
        whole_process: whether start-up and imports count too.
        idle_thread: whether the process has a second thread, as a notebook or a trainer has.
    """

    title: str
    data: str = ""
    job: str
    options: dict[str, object] = field(default_factory=dict)
    needs: tuple[str, ...] = ()
    peers: tuple[str, ...] = ()
    ours: str = "detmap"
    with_memory: bool = False
    whole_process: bool = False
    idle_thread: bool = False

    @property
    def name(self) -> str:
        """The row's first cell, by which the command line and the chart choose it."""
        return f"{self.title}: {self.data}"

    def on(self, data_sets: list[str], **options: object) -> list["Row"]:
        """Make this row for each of some data sets, with further options."""
        return [replace(self, data=data, options=self.options | options) for data in data_sets]


def all_rows() -> list[Row]:
    """List the rows in the order of the table."""
    return [
        *_from_files(),
        *_whole_processes(),
        *_drop_in(),
        *_from_memory(),
        *_loops(),
        *_features(),
        *_comparisons(),
        *_readers(),
        *_one_side(),
    ]


def _from_files() -> list[Row]:
    """List the races from files to the summary, and the least that any reader needs."""
    files = Row(title="files", job="files.score", peers=ALL_PEERS, with_memory=True)
    rows = files.on(BOX_DATA)
    rows += files.on(TWO_SIZES_OF_MASKS, iou_type="segm")
    rows += files.on(["keypoints"], iou_type="keypoints")
    rows += replace(files, peers=HOTCOCO).on(["rotated"], iou_type="obb")
    rows += replace(files, title="files, boundary AP", peers=()).on(TWO_SIZES_OF_MASKS, iou_type="boundary")

    threaded = replace(files, title="files, idle thread", idle_thread=True)
    rows += threaded.on(["coco"])
    rows += threaded.on(["masks"], iou_type="segm")

    one_core = Row(title="files, one core", job="files.score", options={"threads": 1}, with_memory=True)
    rows += one_core.on(["coco", "crowded", "many-classes"])
    rows += one_core.on(["masks"], iou_type="segm")

    parquet = replace(files, title="files as Parquet, peers from JSON", needs=("gt.parquet", "dt.parquet"))
    rows += parquet.on(TWO_SIZES, suffix="parquet")
    for suffix in ("csv", "json.gz"):
        needs = (f"gt.{suffix}", f"dt.{suffix}")
        rows += replace(files, title=f"files as .{suffix}", needs=needs, peers=()).on(TWO_SIZES, suffix=suffix)
    for step in ("read", "decode"):
        rows += Row(title=f"floor, {step}", job="files.floor", ours=step).on(["coco"])
    return rows


def _whole_processes() -> list[Row]:
    """List the races that count start-up and imports."""
    script = Row(title="script, whole process", job="files.score", peers=ALL_PEERS, whole_process=True)
    command = replace(script, title="command, whole process", job="command.evaluate")
    rows = script.on(["small"]) + command.on(TWO_SIZES)
    for flags in [("--explain",), ("--report", "report.html")]:
        rows += replace(command, title=f"command {flags[0]}, whole process", peers=()).on(TWO_SIZES, flags=flags)
    return rows


def _drop_in() -> list[Row]:
    """List the races through the COCO API."""
    drop_in = Row(title="drop-in", job="files.score", peers=ALL_PEERS, ours="detmap.compat", with_memory=True)
    rows = drop_in.on([*TWO_SIZES, "crowded"])
    rows += drop_in.on(["masks"], iou_type="segm")
    rows += drop_in.on(["keypoints"], iou_type="keypoints")
    dicts = replace(drop_in, title="drop-in, list of dicts", job="memory.dicts", needs=(TABLE_FILE,), with_memory=False)
    return rows + dicts.on(["coco"])


def _from_memory() -> list[Row]:
    """List the races from values that a program holds, and the way back out."""
    arrays = Row(title="arrays", job="memory.arrays", needs=(TABLE_FILE,), peers=ALL_PEERS)
    rows = arrays.on([*TWO_SIZES, "crowded", "many-classes"])
    rows += replace(arrays, title="in memory, COCO's dicts", job="memory.coco_values").on(TWO_SIZES)
    for kind in held.KINDS:
        rows += Row(title=f"in memory, {kind}", job="memory.values", needs=(TABLE_FILE,)).on(TWO_SIZES, kind=kind)
    return rows + Row(title="to_table", job="memory.to_table").on(TWO_SIZES)


def _loops() -> list[Row]:
    """List the races of a validation loop."""
    hook = Row(title="hook, batches of 16", job="memory.hook", needs=(TABLE_FILE,), peers=HOTCOCO)
    rows = hook.on([*TWO_SIZES, "crowded"], batch_size=16)
    rows += replace(hook, title="hook, batches of 1").on(["coco"], batch_size=1)

    tensors = replace(hook, options={"tensors": True}, peers=())
    for batch_size in (16, 1):
        rows += replace(tensors, title=f"hook, tensors in batches of {batch_size}").on(["coco"], batch_size=batch_size)
    metric = replace(tensors, title="torchmetrics class", ours="detmap.torchmetrics", peers=TORCHMETRICS)
    return rows + metric.on(TWO_SIZES, batch_size=16)


def _features() -> list[Row]:
    """List what an option or a doubtful input adds to a job from files, and the views of an evaluation."""
    rows = []
    for title, options in FEATURES.items():
        needs = tuple(str(options[side]) for side in ("truth", "detections") if side in options)
        row = Row(title=f"whole result, {title}", job="files.whole_result", needs=needs, with_memory=True)
        rows += row.on(TWO_SIZES, **options)

    rows += Row(title="check of the join alone", job="analyses.check_of_join").on(TWO_SIZES)
    refusal = Row(title="refusing two swapped classes", job="files.refusal", needs=("swapped.json",))
    rows += refusal.on(TWO_SIZES, detections="swapped.json")
    for view in ("errors", "confusion"):
        rows += Row(title=view, job="analyses.explain", peers=HOTCOCO).on(TWO_SIZES, view=view)
    return rows


def _comparisons() -> list[Row]:
    """List the comparisons: of two models from arrays, and of more from files."""
    rows = Row(title="compare", job="analyses.compare", needs=(TABLE_FILE,), peers=HOTCOCO).on(TWO_SIZES)
    rosters = {
        "two recipes of three seeds": {"base": MODELS[:3], "ours": MODELS[3:6]},
        "ten models": {name: [name] for name in MODELS},
    }
    for title, models in rosters.items():
        row = Row(
            title=f"compare files, {title}, 100 resamples",
            job="analyses.compare_files",
            needs=tuple(MODELS),
            with_memory=True,
        )
        rows += row.on(TWO_SIZES, models=models, resamples=100)
    return rows


def _readers() -> list[Row]:
    """List the races of reading each format."""
    rows = []
    for name in LABELS_WITH_A_PEER + OTHER_LABELS + DETECTION_FILES:
        row = Row(
            title=f"read {name}",
            job="reading.read",
            needs=(name, "pictures") if name == "yolo" else (name,),
            peers=HOTCOCO if name in LABELS_WITH_A_PEER else (),
        )
        rows += row.on(TWO_SIZES_OF_FORMATS, name=name, is_truth=name not in DETECTION_FILES)
    return rows


def _one_side() -> list[Row]:
    """List the jobs of ``inspect`` and ``convert``."""
    rows = []
    for name, targets in CONVERSIONS.items():
        rows += Row(title=f"inspect {name}", job="reading.inspect").on(TWO_SIZES, name=name)
        for target in targets:
            rows += Row(title=f"convert {name} to {target}", job="reading.convert").on(TWO_SIZES, name=name, to=target)
    return rows
