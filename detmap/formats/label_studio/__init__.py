"""Read Label Studio's JSON export: its annotations as ground truth, and its predictions as detections."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath
from urllib.parse import unquote

from detmap.data import Images
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, OtherSide, count, first_few, quote
from detmap.formats.label_studio import minimal
from detmap.formats.label_studio.regions import add_regions, answers_on_the_image
from detmap.formats.label_studio.tasks import Task, Work
from detmap.formats.support.columns import Columns
from detmap.formats.support.entries import Entries
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request

TRAITS = FormatTraits(name="label-studio", lists_all_images=True)

_FULL_TASK = re.compile(r'"(annotations|completions|predictions)"\s*:')
_PICTURE = re.compile(r"\.(jpe?g|png|bmp|gif|webp|tiff?|svg)($|\?)", re.IGNORECASE)
_BEFORE_PATH = re.compile(r"^.*/data/local-files/?\?d=|^.*/data/upload/(\d+/)?|^\w+://[^/]*/")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # it keeps uploads of the same name apart


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take JSON that has Label Studio's keys, unless it is COCO that was converted from it."""
    return '"category_id"' not in fileset.head or '"from_name"' in fileset.head


def read(fileset: FileSet, request: Request) -> Columns:
    """Read one annotation or one prediction of each task."""
    entries = Entries(fileset, request, TRAITS, "Label Studio's JSON")
    tasks: Iterable[Task] = entries.records(Task)
    if not _FULL_TASK.search(fileset.head):
        tasks = minimal.to_tasks(entries.records(minimal.Row), fileset.path)
    if request.is_truth:
        columns = _read_annotations(entries, tasks, fileset.path)
        return columns.replace(images=columns.images.replace(aliases=_names_before_upload(columns.images)))
    columns = _read_predictions(entries, tasks, fileset.path, request)
    if request.against is None:
        return columns
    return columns.replace(images=_named_as_in(request.against.images, columns.images))


def _names_before_upload(images: Images) -> list[str]:
    """List the images' names without the prefix of an upload."""
    return [_UPLOAD_PREFIX.sub("", name) for name in images.titles()]


def _named_as_in(known: Images, images: Images) -> Images:
    """Take off each upload's prefix if the ground truth knows the image only without it, and no two become one."""
    stems = {PurePosixPath(name).stem for name in known.titles()}
    names = []
    for name, bare in zip(images.titles(), _names_before_upload(images)):
        is_known_bare = PurePosixPath(name).stem not in stems and PurePosixPath(bare).stem in stems
        names.append(bare if is_known_bare else name)
    if len(set(names)) < len(names):
        return images
    return images.replace(keys=list(names), names=names)


def _read_annotations(entries: Entries, tasks: Iterable[Task], path: str) -> Columns:
    """Read the tasks that somebody has labelled. Nothing is known of the others, so they are no empty images."""
    unlabelled = []
    repeated = []
    n_tasks = 0
    for task in tasks:
        n_tasks += 1
        name = _image_name(task, entries.path)
        submitted = task.submitted()
        if not submitted:
            unlabelled.append(name)
            continue
        candidates = [work for work in submitted if work.ground_truth] or submitted
        if len(candidates) > 1:
            repeated.append(name)
        _add_task(entries, name, task, candidates)
    if len(unlabelled) == n_tasks:
        raise OtherSide(f"{path}: none of its tasks has an annotation. The ground truth comes first.")
    if unlabelled:
        which = f"{count(len(unlabelled), 'task')} that nobody has labelled ({first_few(unlabelled)})"
        entries.notice("tasks-left-out", f"left out {which}.")
    if repeated:
        which = f"{count(len(repeated), 'task')} with several annotations ({first_few(repeated)})"
        message = f"in {which}, only the latest counts. To choose another, mark it as ground truth."
        entries.notice("several-annotations", message)
    columns = entries.strokes_to_columns()
    spellings = unlabelled + _names_before_upload(Images.of_names(unlabelled))
    return columns.replace(source=columns.source.replace(unlabelled_images=spellings))


def _read_predictions(entries: Entries, tasks: Iterable[Task], path: str, request: Request) -> Columns:
    """Read one model's predictions. If the export is the ground truth too, only those of its labelled tasks."""
    against = request.against
    labelled = set(against.images.keys) if against is not None and against.source.name == path else None
    versions: set[str] = set()
    for task in tasks:
        name = _image_name(task, entries.path)
        predictions = [work for work in task.predictions if isinstance(work, Work)]
        if len(predictions) < len(task.predictions):
            raise entries.fault("it has only the ids of its predictions. Export a snapshot with them.")
        if predictions and (labelled is None or name in labelled):
            versions.update(str(work.model_version or "") for work in predictions)
            if len({work.model_version for work in predictions}) < len(predictions):
                raise entries.fault(f"the image {quote(name)} has several predictions. Keep one.")
            _add_task(entries, name, task, predictions)
    if not versions:
        raise OtherSide(f"{path}: none of its tasks has a prediction. Is this the ground truth, which comes first?")
    if len(versions) > 1:
        raise InputError(f"{path}: it has predictions of several models ({first_few(sorted(versions))}). Keep one's.")
    return entries.strokes_to_columns()


def _add_task(entries: Entries, name: str, task: Task, candidates: list[Work]) -> None:
    """Add a task's image, and the regions of the latest candidate. Of those with no date, that is the last."""
    latest = max(reversed(candidates), key=lambda work: str(work.updated_at or work.created_at or ""))
    size = task.image_size()
    fields = None
    if entries.request.with_attributes:
        fields = {**(task.data or {}), **answers_on_the_image(latest)}
    entries.add_image(name, *size, fields=fields)
    add_regions(entries, latest, size)


def _image_name(task: Task, path: str) -> str:
    """Find the image's path in a task's data, without the part of its address that Label Studio or a server adds."""
    if task.data is None:
        raise InputError(f"{path}: a task has no data, which names its image. Export the project as JSON.")
    texts = {key: value for key, value in task.data.items() if isinstance(value, str)}
    addresses = [texts["image"]] if "image" in texts else list(filter(_PICTURE.search, texts.values()))
    if len(addresses) != 1:
        raise InputError(f"{path}: a task's data ({first_few(task.data)}) shows no single image. Call its key image.")
    return unquote(_BEFORE_PATH.sub("", addresses[0]).partition("?")[0])
