"""Jobs that score files."""

from pathlib import Path

import numpy as np

from bench import inputs
from bench.jobs import Timed, coco_api

ONE_IMAGE_CAPS = [1, 10, 20_000]  # the usual 100 would leave that data set nothing to do
BLOCK_BYTES = 1 << 18  # a block of this size stays in the cache


def score(tool: str, folder: Path, iou_type: str = "bbox", threads: int | None = None, suffix: str = "json") -> Timed:
    """Go from two files to the summary metrics. The peers read COCO's JSON, whatever the `suffix` of detmap's files."""
    caps = ONE_IMAGE_CAPS if folder.name == "one-image" else None
    if tool == "detmap":
        from detmap import evaluate

        sides = [folder / f"gt.{suffix}", folder / f"dt.{suffix}"]
        options = {"iou_type": iou_type, "max_detections": caps, "threads": threads}
        return lambda: evaluate(*sides, quiet=True, **options).metrics["mAP"]

    library = coco_api.library_of(tool)
    peer_options = {"lvis_style": True} if folder.name == "lvis" else {}

    def timed() -> float:
        """Take the steps of the COCO API."""
        api = library.COCO(inputs.truth_path(folder))
        run = library.COCOeval(api, api.loadRes(inputs.detections_path(folder)), iou_type, **peer_options)
        if caps is None:
            return coco_api.score(run)
        run.params.maxDets = caps
        coco_api.score(run)  # its summary looks for a cap of 100
        return np.asarray(run.eval["precision"])[..., 0, -1].mean()

    return timed


def whole_result(
    tool: str, folder: Path, truth: str = "gt.json", detections: str = "dt.json", **options: object
) -> Timed:
    """Go from two files to every figure of the JSON result, and to the outputs that the options ask for."""
    from detmap import evaluate

    def timed() -> None:
        """Ask for the figures, since each is worked out when it is first read."""
        evaluate(folder / truth, folder / detections, quiet=True, **options).to_dict()

    return timed


def refusal(tool: str, folder: Path, detections: str) -> Timed:
    """Go from two files that are mixed up to the error that names the correction."""
    from detmap import InputError, evaluate

    def timed() -> None:
        """Fail unless the input is refused for its mix-up."""
        try:
            evaluate(folder / "gt.json", folder / detections, quiet=True)
        except InputError as error:
            if "as_is" not in str(error):
                raise
        else:
            raise AssertionError("the mix-up was scored")

    return timed


def floor(tool: str, folder: Path) -> Timed:
    """Do what no reader in one process can avoid: ``read`` the bytes, or ``decode`` the fields that are needed."""
    import msgspec

    paths = [inputs.truth_path(folder), inputs.detections_path(folder)]
    fields = [("image_id", int), ("category_id", int), ("bbox", tuple[float, float, float, float])]
    detection_type = msgspec.defstruct("Detection", [*fields, ("score", float)], gc=False)
    annotation_type = msgspec.defstruct("Annotation", [*fields, ("area", float), ("iscrowd", int)], gc=False)
    truth_type = msgspec.defstruct("Truth", [("annotations", list[annotation_type])])
    block_type = list[detection_type]
    truth = Path(paths[0]).read_bytes()
    blocks = _in_blocks(Path(paths[1]).read_bytes())

    def read_bytes() -> None:
        """Read both files, and keep nothing."""
        for path in paths:
            with open(path, "rb") as file:
                while file.read(BLOCK_BYTES):
                    pass

    def decode() -> None:
        """Decode both files, and keep nothing."""
        msgspec.json.decode(truth, type=truth_type)
        for block in blocks:
            msgspec.json.decode(block, type=block_type)

    return read_bytes if tool == "read" else decode


def _in_blocks(json_list: bytes) -> list[bytes]:
    """Cut a JSON list of flat records into lists of about `BLOCK_BYTES`."""
    records = json_list[1:-1]
    blocks = []
    start = 0
    while start < len(records):
        last_brace = records.find(b"}, {", start + BLOCK_BYTES)
        end = len(records) if last_brace < 0 else last_brace + 1
        blocks.append(b"[" + records[start:end] + b"]")
        start = end + len(b", ")
    return blocks
