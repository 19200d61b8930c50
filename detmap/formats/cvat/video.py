"""List the frames of the videos in a CVAT export, and the shapes on them."""

import re
from collections.abc import Iterator

import numpy as np

from detmap._base import limits
from detmap._base.records import Record
from detmap.data import Images
from detmap.errors import InputError
from detmap.formats.cvat.images import NO_SUBSET, subset_of
from detmap.formats.cvat.shapes import Shapes
from detmap.formats.support.figures import Size
from detmap.formats.support.xml import Element, tag_of
from detmap.formats.support.xml_pieces import FAULTS, Block

_PROJECT_TASKS = "meta/project/tasks/task"

_Frame = tuple[str, int]  # a subset, and a frame's number in it


class _Task(Record, frozen=True, kw_only=True):
    """One video: its frames, numbered as the export numbers them, and their size."""

    id: str | None
    subset: str
    frames: range
    size: Size


def video_subsets(root: Element) -> set[str]:
    """Return the subsets of a project's videos, also of those without a track."""
    subsets = set(map(subset_of, root.iterfind("track")))
    subsets.update(map(_subset_of_task, root.iterfind(_PROJECT_TASKS)))
    return subsets


def video_frames(block: Block, subsets: set[str]) -> tuple[Images, Shapes]:
    """List every frame of the videos in these subsets, under the name that CVAT exports it with."""
    root = block.root
    path = block.path
    try:
        tasks = [task for task in _tasks(root) if task.subset in subsets]
        n_described = sum(len(task.frames) for task in tasks)
    except FAULTS as error:
        raise block.fault_at(root, error) from None
    if n_described > limits.VIDEO_FRAMES:
        raise InputError(f"{path}: the video has more than the limit of {limits.VIDEO_FRAMES:,} frames. Split it.")
    task_of = {(task.subset, number): task for task in tasks for number in task.frames}
    tracks = [track for track in root.iterfind("track") if subset_of(track) in subsets]
    claims = [(track, node, frame) for track in tracks for node, frame in _claim_frames(track, tasks, task_of, block)]

    frames = sorted(task_of)
    position = {frame: index for index, frame in enumerate(frames)}
    shapes = Shapes(
        block=block,
        nodes=[node for _, node, _ in claims],
        tags=[tag_of(node) for _, node, _ in claims],
        tracks=[track for track, _, _ in claims],
        image=np.array([position[frame] for _, _, frame in claims], np.int32),
    )
    sizes = [task_of[frame].size for frame in frames]
    if len(subsets) > 1:  # frame numbers start again in each subset, so they are no ids
        images = Images.of_names([f"{subset}/frame_{number:06d}" for subset, number in frames], sizes)
    else:
        numbers = [number for _, number in frames]
        images = Images.listed(numbers, [f"frame_{number:06d}" for number in numbers], sizes, path)
    return images.replace(complete=n_described > 0), shapes


def _claim_frames(
    track: Element, tasks: list[_Task], task_of: dict[_Frame, _Task], block: Block
) -> Iterator[tuple[Element, _Frame]]:
    """Yield a track's visible shapes with their frames, and add those frames to `task_of`."""
    subset = subset_of(track)
    candidates = _tasks_of_track(track, tasks)
    for node in track:
        if node.tag == "attribute" or node.get("outside") == "1":
            continue
        try:
            number = int(node.attrib["frame"])
        except FAULTS as error:
            raise block.fault_at(node, error) from None
        frame = (subset, number)
        if task_of.setdefault(frame, candidates[0]) not in candidates:
            raise InputError(
                f"{block.place(node)}: two tasks of one subset both have a frame {number}. "
                "Export each task by itself, or the project as CVAT for images."
            )
        yield node, frame


def _tasks_of_track(track: Element, tasks: list[_Task]) -> list[_Task]:
    """Return the videos that a track can be in. If the export describes none, that is one of unknown size."""
    subset = subset_of(track)
    task_id = track.get("task_id")
    candidates = [task for task in tasks if task.subset == subset]
    if task_id is not None and any(task.id for task in tasks):
        candidates = [task for task in candidates if task.id == task_id]
    return candidates or [_Task(id=task_id, subset=subset, frames=range(0), size=(0, 0))]


def _tasks(root: Element) -> list[_Task]:
    """Read the videos that the export describes: those of a project, or else the one of a task or a job."""
    nodes = root.findall(_PROJECT_TASKS)
    if nodes:
        return list(_project_tasks(nodes))
    meta = root.find("meta")
    if meta is None:
        return []
    return [_Task(id=None, subset=subset, frames=_frames(meta, 0), size=_size(meta)) for subset in video_subsets(root)]


def _project_tasks(nodes: list[Element]) -> Iterator[_Task]:
    """Read the videos of a project, which within a subset numbers their frames on and on."""
    offsets: dict[str, int] = {}
    for node in nodes:
        subset = _subset_of_task(node)
        frames = _frames(node, offsets.get(subset, 0))
        offsets[subset] = frames.start + frames.step * len(frames)
        yield _Task(id=node.findtext("id"), subset=subset, frames=frames, size=_size(node))


def _subset_of_task(task: Element) -> str:
    """Return the subset of a project's video."""
    return task.findtext("subset") or NO_SUBSET


def _frames(description: Element, offset: int) -> range:
    """Read the numbers of a video's frames. It has none if its last is not stated."""
    stated_step = re.search(r"step=(\d+)", description.findtext(".//frame_filter", ""))
    step = int(stated_step[1]) if stated_step else 1
    first = int(description.findtext(".//start_frame") or 0)
    last = int(description.findtext(".//stop_frame") or -1)
    return range(offset + first, offset + last + 1, step)


def _size(description: Element) -> Size:
    """Read the size of a video's frames."""
    width = float(description.findtext(".//original_size/width") or 0)
    height = float(description.findtext(".//original_size/height") or 0)
    return width, height
