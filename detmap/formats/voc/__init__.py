"""Read PASCAL VOC and ImageNet XML: a file for each image. The parts of an object are not objects.

Most data sets hold only upright boxes, and those are read field by field for many files at once. Only the others are
read object by object.
"""

from functools import partial

from detmap.data import Source
from detmap.data.boxes import ROTATED
from detmap.data.traits import FormatTraits
from detmap.errors import OtherGeometry
from detmap.formats.support import drawn, xml
from detmap.formats.support.columns import Columns
from detmap.formats.support.drawn import Drawing, DrawnFiles
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.request import Request
from detmap.formats.support.scores import mentions_a_score
from detmap.formats.voc.boxes import read_plain_boxes
from detmap.formats.voc.documents import object_place, parse_files, stated_images
from detmap.formats.voc.objects import is_deleted, read_attributes, read_object, read_score

TRAITS = FormatTraits(name="voc", lists_all_images=True)


def recognises(fileset: FileSet, request: Request) -> bool:
    """Tell VOC by its root, and its detections by their scores, unless the first file has no object to show one."""
    root = xml.root_tag(fileset)
    if request.is_truth:
        return root != "annotations"  # any XML but CVAT's, so that another root gets an error that says what VOC needs
    return root == "annotation" and (mentions_a_score(fileset.head) or "<object" not in fileset.head)


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the objects of all files."""
    source = Source(name=fileset.path, traits=TRAITS, noun="object", files=fileset.files)
    fileset = fileset.replace(open_file=OpenFile.open)  # workers cannot be sent what is open here
    if request.is_truth and request.geometry not in ("segm", "obb") and request.box_format not in ROTATED:
        columns = read_plain_boxes(fileset, source, with_attributes=request.with_attributes)
        if columns is not None:
            return columns
    batch = fileset.gather(partial(_read_objects, fileset, request.replace(against=None)))
    if request.geometry == "segm" and set(batch.objects.kinds) == {"box"}:
        raise OtherGeometry(
            f"{fileset.path}: it has no masks, which --iou-type {request.rules.iou_type or request.geometry} scores. "
            "Give its objects a <polygon>, or score what it has with --iou-type bbox."
        )
    return drawn.files_to_columns(batch, fileset, request, source)


def _read_objects(fileset: FileSet, request: Request, files: range) -> DrawnFiles:
    """Read the objects of some files one by one, with their rotations, polygons and attributes."""
    forest = parse_files(fileset, files)
    images = stated_images(forest, fileset, files, with_fields=request.with_attributes)
    drawing = Drawing(request.geometry, lambda file, number: object_place(fileset, file, number))
    for root, file, (width, height) in zip(forest.root, files, images.sizes.tolist()):
        for number, node in enumerate(root.iterchildren("object"), 1):
            if is_deleted(node):
                continue
            drawn_object = read_object(node, drawing, file=file, number=number, image_size=(width, height))
            if not request.is_truth:
                drawn_object = drawn_object.replace(score=read_score(node, drawing.place(file, number)))
            if request.with_attributes:
                drawn_object = drawn_object.replace(attributes=read_attributes(node))
            drawing.objects.append(drawn_object)
    return DrawnFiles(images=images, objects=drawing.to_batch())
