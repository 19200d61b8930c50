"""Read CVAT XML, for images and for video."""

import numpy as np

from detmap.data import Source
from detmap.data.ids import sorted_ids
from detmap.data.tables import fold
from detmap.data.traits import FormatTraits
from detmap.errors import InputError, Notice, OtherGeometry, count
from detmap.formats.cvat.attributes import image_fields, object_attributes
from detmap.formats.cvat.images import still_images, subset_of, video_frames, video_subsets
from detmap.formats.cvat.objects import WITHOUT_AREA, draw_object, group_shapes, read_score
from detmap.formats.support import drawn, xml
from detmap.formats.support.columns import Columns, clean_label
from detmap.formats.support.drawn import Drawing
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.scores import mentions_a_score
from detmap.formats.support.splits import find_split, unchosen_split_notices
from detmap.formats.support.xml import Element

# An export for video lists all frames only if it describes its task, so each table of images says if it is complete.
TRAITS = FormatTraits(name="cvat")


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell CVAT's XML by its root, and its detections by their scores."""
    return xml.root_tag(fileset) == "annotations" and (request.is_truth or mentions_a_score(fileset.head))


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the objects of one export, or of the subset that the options choose."""
    file = fileset.only_file(lambda head: "<annotations" in head)
    path = file.path
    root = xml.parse(file.read(0, file.size), path)
    _check_readable(root, request, path)

    is_video = xml.has_child(root, "track")
    subsets = video_subsets(root) if is_video else set(map(subset_of, root.iterfind("image")))
    split = None
    if request.options.split and root.find("*[@subset]") is not None:
        split = find_split(request.options.split, subsets, path)
        subsets = {split}
    contents = video_frames(root, subsets, path) if is_video else still_images(root, subsets, path)
    if request.with_attributes and not is_video:
        contents = contents.replace(images=contents.images.with_fields(image_fields(root, subsets)))

    groups = group_shapes(contents.shapes)
    sizes = [(width, height) for width, height in contents.images.sizes.tolist()]
    drawing = Drawing(request.geometry, lambda _, line: f"{path}: line {line}")
    drawing.left_out += [xml.tag_of(shape.node) for shape in contents.shapes if shape.node.tag in WITHOUT_AREA]
    for parts in groups.objects:
        drawn_object = draw_object(parts, sizes[parts[0].image], path)
        if not request.is_truth:
            drawn_object = drawn_object.replace(score=read_score(parts[0], path))
        if request.with_attributes:
            drawn_object = drawn_object.replace(attributes=object_attributes(parts))
        drawing.objects.append(drawn_object)
    image = np.array([parts[0].image for parts in groups.objects], np.int32)

    notices = unchosen_split_notices(subsets, path) + _group_notices(groups.n_kept_apart, path)
    source = Source(name=path, traits=TRAITS, noun="line", files=[path], notices=notices, split=split)
    columns = drawn.to_columns(drawing.to_batch(), request, source, images=contents.images, image=image)
    return _with_declared_labels(columns, root)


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


def _with_declared_labels(columns: Columns, root: Element) -> Columns:
    """Add the labels that the export declares. Those with a parent are the points of a skeleton."""
    names = [label.findtext("name", "") for label in root.iterfind("meta//label") if not label.findtext("parent")]
    declared = {clean_label(name) for name in names if name.strip()}
    columns = columns.replace(declared_classes=declared)
    if len({fold(str(key)) for key in declared}) == len(declared):
        return columns
    # Two declared spellings, such as K and k, are two classes.
    keys = sorted_ids({*declared, *columns.classes().keys})
    return columns.with_names({key: str(key) for key in keys})
