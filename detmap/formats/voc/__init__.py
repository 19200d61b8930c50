"""Read PASCAL VOC and ImageNet XML: a file for each image. The parts of an object are not objects.

Each field is read for all objects of many files at once. Only rotated boxes and polygons are read one by one.
"""

from functools import partial

from detmap.data import Source
from detmap.data.boxes import ROTATED
from detmap.data.traits import FormatTraits
from detmap.errors import OtherGeometry
from detmap.formats.support import drawn, xml
from detmap.formats.support.columns import Columns
from detmap.formats.support.drawn import DrawnFiles
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.scores import mentions_a_score
from detmap.formats.voc.documents import parse_files, stated_images
from detmap.formats.voc.fields import read_objects
from detmap.formats.voc.objects import find_objects, object_place
from detmap.formats.voc.shapes import refuse_negative_sizes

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
    batch = fileset.gather(partial(_read_files, fileset, request.replace(against=None)))
    shapes = batch.objects.shapes
    if request.geometry == "segm" and set(shapes.kinds) == {"box"}:
        raise OtherGeometry(
            f"{fileset.path}: it has no masks, which --iou-type {request.rules.iou_type or request.geometry} scores. "
            "Give its objects a <polygon>, or score what it has with --iou-type bbox."
        )
    layout_is_open = set(shapes.kinds) <= {"box"} and _takes_any_upright_layout(request)
    if not layout_is_open:
        refuse_negative_sizes(shapes.boxes, partial(object_place, fileset.files, batch.objects.locations))
    return drawn.files_to_columns(batch, fileset, request, source, layout_is_open=layout_is_open)


def _takes_any_upright_layout(request: Request) -> bool:
    """Tell whether boxes are wanted as their four numbers stand, since some tools write a width as ``<xmax>``."""
    return request.is_truth and request.geometry not in ("segm", "obb") and request.box_format not in ROTATED


def _read_files(fileset: FileSet, request: Request, files: range) -> DrawnFiles:
    """Read the files with these indices."""
    forest = parse_files(fileset, files)
    images = stated_images(forest, fileset, files, with_fields=request.with_attributes)
    objects = find_objects(forest, fileset.files, files)
    return DrawnFiles(images=images, objects=read_objects(objects, request))
