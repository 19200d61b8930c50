"""Jobs that take one side: reading, inspecting and converting it."""

from pathlib import Path

from bench.jobs import Timed

HOTCOCO_READERS = {
    "voc": "from_voc",
    "yolo": "from_yolo",
    "cvat.xml": "from_cvat",
    "dota": "from_dota",
    "open-images.csv": "from_oid",
}


def read(tool: str, folder: Path, name: str, is_truth: bool) -> Timed:
    """Read the file or folder of one format, and count its boxes."""
    path = str(folder / name)
    pictures = str(folder / "pictures")
    if tool == "detmap":
        import detmap
        from detmap.formats.registry import FORMATS

        for known_format in FORMATS:  # like the peer's, its imports are not part of the job
            known_format.load()
        if name == "yolo":  # the peer measures each image, so detmap must too, and that checks the labels as well
            import detmap.diagnosis.inspection

            inspect_labels = detmap.inspect
            return lambda: inspect_labels(path, images=pictures)["counts"]["objects"]
        reader = detmap.read_ground_truth if is_truth else detmap.read_detections
        return lambda: len(reader(path))
    import hotcoco

    reader = getattr(hotcoco.COCO, HOTCOCO_READERS[name]) if name in HOTCOCO_READERS else hotcoco.COCO
    arguments = [path, pictures] if name == "yolo" else [path]
    return lambda: len(reader(*arguments).get_ann_ids())


def inspect(tool: str, folder: Path, name: str) -> Timed:
    """Read a file, count what it holds, and check the health of its labels."""
    from detmap import inspect

    return lambda: len(inspect(folder / name)["health"])


def convert(tool: str, folder: Path, name: str, to: str) -> Timed:
    """Write a file in another format."""
    from detmap import convert

    def timed() -> None:
        """Write into the job's empty folder."""
        convert(folder / name, "converted", to=to, quiet=True)

    return timed
