"""Read the manifest of SageMaker Ground Truth or Rekognition: a line of JSON for each image.

A labelling job writes its boxes under a name of the user's choice, and their classes and confidences under that name
with ``-metadata``. A job that starts from the manifest of another keeps what that one wrote.
"""

import msgspec

from detmap.data.attributes import Fields
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, count, first_few
from detmap.formats.support.attributes import other_fields
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries, Item
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.stated_options import refuse_labels_as_detections

TRAITS = FormatTraits(name="sagemaker", lists_all_images=True, classes_are_ids=True, names_belong_to_ids=True)


class _Annotation(msgspec.Struct):
    """One box, in pixels."""

    class_id: int
    left: float
    top: float
    width: float
    height: float


class _Size(msgspec.Struct):
    """An image's size."""

    width: float | None = None
    height: float | None = None


class _Labels(msgspec.Struct):
    """What a job drew on one image."""

    annotations: list[_Annotation]
    image_size: list[_Size] = []


class _Confidence(msgspec.Struct):
    """How sure the job is of one box."""

    confidence: float | None = None


class _Metadata(msgspec.Struct, rename="kebab"):
    """What a job notes beside its boxes. Only one that corrects an earlier job has an adjustment status."""

    class_map: dict[int, str] = {}
    objects: list[_Confidence] = []
    adjustment_status: str | None = None
    human_annotated: str | bool | None = None


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell whether the file names its images as a manifest does."""
    return _names_a_source(fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read one job's boxes for each image. An image that no job has labelled is left out."""
    entries = Entries(fileset, request, TRAITS, "a SageMaker manifest")
    unlabelled = []
    for line in entries.lines(dict[str, object], _names_a_source):
        name = line.get("source-ref")
        if not isinstance(name, str):
            raise entries.fault("it names no image in `source-ref`. Add the image's address.")
        if jobs := _find_jobs(entries, line):
            job = _choose_job(entries, jobs)
            _add_image(entries, name, entries.convert(line[job], _Labels, job), jobs[job], _image_fields(line, jobs))
        else:
            unlabelled.append(name)
    if unlabelled:
        which = f"{count(len(unlabelled), 'image')} whose labelling failed or has not finished"
        entries.notice("images-failed", f"left out {which} ({first_few(unlabelled)}).")
    columns = entries.boxes_to_columns("xywh")
    if not columns.images.keys:
        raise InputError(f"{entries.path}: this manifest has no boxes. Give the output.manifest of a bounding box job.")
    return columns


def _names_a_source(head: str) -> bool:
    """Tell whether the start of a file has a manifest's key for the image."""
    return '"source-ref"' in head


def _find_jobs(entries: Entries, line: dict[str, object]) -> dict[str, _Metadata]:
    """Collect the metadata of each job that drew boxes on a line's image, by the job's name."""
    jobs = {}
    for name, value in line.items():
        if isinstance(value, dict) and value.keys() & {"annotations", "image_size"}:
            key = f"{name}-metadata"
            jobs[name] = entries.convert(line.get(key, {}), _Metadata, key)
    return jobs


def _choose_job(entries: Entries, jobs: dict[str, _Metadata]) -> str:
    """Name the only job, or the one that adjusted the other. The boxes of both would count each object twice."""
    candidates = list(jobs)
    if len(candidates) == 2:
        candidates = [name for name in candidates if jobs[name].adjustment_status]
    if len(candidates) != 1:
        raise entries.fault(
            f"it has the boxes of {len(jobs)} labelling jobs ({first_few(jobs)}), which may show the same "
            "objects. Remove the fields of all jobs but one."
        )
    return candidates[0]


def _image_fields(line: dict[str, object], jobs: dict[str, _Metadata]) -> Fields:
    """Collect a line's other keys. A job that classified the image gives the name of its class."""
    fields = {}
    for name, value in line.items():
        if name not in jobs and name != "source-ref" and not name.endswith("-metadata"):
            fields[name] = other_fields(line.get(f"{name}-metadata")).get("class-name", value)
    return fields


def _add_image(entries: Entries, name: str, labels: _Labels, metadata: _Metadata, fields: Fields) -> None:
    """Add an image and its boxes. Labels have confidences too, so those are scores only for detections."""
    if metadata.human_annotated in ("yes", True):
        refuse_labels_as_detections(entries.place, "the manifest is human-annotated", entries.request, TRAITS)
    size = next(iter(labels.image_size), _Size())
    entries.add_image(name, size.width, size.height, fields=fields)
    scores = [each.confidence for each in metadata.objects]
    if len(scores) != len(labels.annotations):
        scores = [None] * len(labels.annotations)
    for box, score in zip(labels.annotations, scores):
        numbers = (box.left, box.top, box.width, box.height)
        item = Item(shape=numbers, label=box.class_id, name=metadata.class_map.get(box.class_id))
        if entries.request.is_truth:
            entries.add(item.replace(attributes={"confidence": score}))
        else:
            entries.add(item.replace(score=score))
