"""Read CVAT XML, for images and for video.

An export of images is read in blocks. In each, every field is read for all shapes at once, and only the shapes that are
no upright boxes are read one by one.
"""

from functools import partial

import numpy as np

from detmap._base.arrays import Ints, offsets
from detmap._base.records import Record
from detmap.data import Images, Source
from detmap.data.builder import ColumnBuilder
from detmap.data.ids import sorted_ids
from detmap.data.tables import fold
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, Notice, OtherGeometry, count
from detmap.formats.cvat.images import Stills, join_stills, read_stills, subset_of
from detmap.formats.cvat.objects import group_shapes, read_objects
from detmap.formats.cvat.video import video_frames, video_subsets
from detmap.formats.support import drawn, xml
from detmap.formats.support.columns import Columns, clean_label
from detmap.formats.support.drawn import DrawnBatch
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.request import Request
from detmap.formats.support.scores import mentions_a_score
from detmap.formats.support.splits import find_split, unchosen_split_notices
from detmap.formats.support.xml import Element
from detmap.formats.support.xml_pieces import Block, map_blocks

# An export for video lists all frames only if it describes its task, so each table of images says if it is complete.
TRAITS = FormatTraits(name="cvat")


class _Part(Record, frozen=True, kw_only=True):
    """What one block holds. A video is always a single block.

    Attributes:
        images: some still images, or all frames.
        image: (N,) each object's position among them.
        declared: the labels that the export declares.
        n_kept_apart: the number of CVAT's groups that stay several objects.
    """

    images: Stills | Images
    objects: DrawnBatch
    image: Ints
    subsets: set[str]
    declared: list[str]
    n_kept_apart: int


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell CVAT's XML by its root, and its detections by their scores."""
    return xml.root_tag(fileset) == "annotations" and (request.is_truth or mentions_a_score(fileset.head))


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the objects of one export, or of the subset that the options choose."""
    file = fileset.only_file(lambda head: "<annotations" in head)
    path = file.path
    split = _chosen_split(file, request.options.split)
    parts = map_blocks(partial(_read_block, request.replace(against=None), split), file, between="image")

    objects = ColumnBuilder[DrawnBatch]()
    for part in parts:
        objects.add(part.objects)
    images, image = _join_images(parts, path)
    subsets = {subset for part in parts for subset in part.subsets}
    notices = unchosen_split_notices(subsets, path) + _group_notices(sum(part.n_kept_apart for part in parts), path)
    source = Source(name=path, traits=TRAITS, noun="line", files=[path], notices=notices, split=split)
    columns = drawn.to_columns(objects.finish(), request, source, images=images, image=image)
    return _with_declared_labels(columns, [name for part in parts for name in part.declared])


def _chosen_split(file: OpenFile, wanted: str | None) -> str | None:
    """Return the subset that the user's name for a split means, unless the export states no subsets."""
    if not wanted:
        return None
    surveys = map_blocks(_survey_subsets, file, between="image")
    if not any(states_any for _, states_any in surveys):
        return None
    return find_split(wanted, {subset for subsets, _ in surveys for subset in subsets}, file.path)


def _survey_subsets(block: Block) -> tuple[set[str], bool]:
    """Return the subsets of a block, and whether it states any."""
    return _subsets(block.root), block.root.find("*[@subset]") is not None


def _subsets(root: Element) -> set[str]:
    """Return the subsets of the videos or images below a root."""
    if xml.has_child(root, "track"):
        return video_subsets(root)
    return set(map(subset_of, root.iterchildren("image")))


def _read_block(request: Request, split: str | None, block: Block) -> _Part:
    """Read the images and objects of a block: those of one subset, or else all."""
    _check_readable(block.root, request, block.path)
    subsets = _subsets(block.root) if split is None else {split}
    images: Stills | Images
    if xml.has_child(block.root, "track"):
        images, shapes = video_frames(block, subsets)
    else:
        images, shapes = read_stills(block, subsets, with_fields=request.with_attributes)
    groups = group_shapes(shapes)
    return _Part(
        images=images,
        objects=read_objects(groups, images.sizes, request),
        image=groups.first.image,
        subsets=subsets,
        declared=_declared_labels(block.root),
        n_kept_apart=groups.n_kept_apart,
    )


def _join_images(parts: list[_Part], path: str) -> tuple[Images, Ints]:
    """Return the table of all images, and (N,) each object's position in it."""
    if isinstance(parts[0].images, Images):
        return parts[0].images, parts[0].image
    starts = offsets([len(part.images.sizes) for part in parts]).tolist()
    image = np.concatenate([part.image + start for part, start in zip(parts, starts)])
    return join_stills([part.images for part in parts if isinstance(part.images, Stills)], path), image


def _check_readable(root: Element, request: Request, path: str) -> None:
    """Refuse an export of two kinds at once, and one whose keypoints are asked for."""
    if xml.has_child(root, "track") and xml.has_child(root, "image"):
        raise InputError(f"{path}: it has both images and tracks. Export it as CVAT for images, or for video.")
    if request.geometry == "keypoints" and xml.has_anywhere(root, "skeleton", "points"):
        raise OtherGeometry(f"{path}: CVAT's skeletons and points are not read. Export them as COCO Keypoints.")


def _group_notices(n_groups: int, path: str) -> tuple[Notice, ...]:
    """Say how many groups were not joined into one object, if any."""
    if not n_groups:
        return ()
    message = (
        f"{path}: each shape in {count(n_groups, 'group')} of several boxes counts as an object. "
        "If a group is one object, export the labels as COCO, which joins it."
    )
    return (Notice("grouped-boxes", message),)


def _declared_labels(root: Element) -> list[str]:
    """List the labels that the export declares. Those with a parent are the points of a skeleton."""
    return [label.findtext("name", "") for label in root.iterfind("meta//label") if not label.findtext("parent")]


def _with_declared_labels(columns: Columns, names: list[str]) -> Columns:
    """Add the labels that the export declares."""
    declared = {clean_label(name) for name in names if name.strip()}
    columns = columns.replace(declared_classes=declared)
    if len({fold(str(key)) for key in declared}) == len(declared):
        return columns
    # Two declared spellings, such as K and k, are two classes.
    keys = sorted_ids({*declared, *columns.classes().keys})
    return columns.with_names({key: str(key) for key in keys})
