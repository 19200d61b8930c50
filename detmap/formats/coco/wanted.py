"""Choose which fields of COCO records a request needs, and as what they are decoded."""

import msgspec

from detmap.data.boxes import numbers_in
from detmap.formats.coco.fields import (
    ANGLE_KEYS,
    ANYTHING,
    FLAG,
    FOUR_NUMBERS,
    ID,
    LOOSE_MASK,
    NUMBER,
    NUMBERS,
    PLAIN_BOX,
    PLAIN_MASK,
    SCALAR,
    UNDECODED,
    AnyId,
    Attributes,
    Field,
    Wanted,
)
from detmap.formats.support.columns import ONLY_CLASS
from detmap.formats.support.request import Request

# Keys under which a result names its class, the surest first. The vague ones are also used for other things.
CLASS_NAME_KEYS = ("category_name", "class_name", "label_name", "categoryName", "className", "cls_name", "cat_name")
VAGUE_CLASS_NAME_KEYS = ("category", "class", "label", "name")
# Keys, beside `file_name`, that tell images apart.
IMAGE_KEYS = ("filename", "image_name", "image_path", "img_path", "file_path", "video_id")
NAME_KEYS = ("file_name", *IMAGE_KEYS, *CLASS_NAME_KEYS, *VAGUE_CLASS_NAME_KEYS)


def wanted_for(request: Request, *, literal: bool) -> Wanted:
    """List what a request needs. With `literal`, that is only what pycocotools reads, in the forms that it takes."""
    texts = []
    if request.is_truth:
        texts.append("score")
    if request.is_truth and request.with_attributes:
        texts.append("id")
    return Wanted(
        needed=_needed_fields(request),
        optional=_optional_fields(request),
        fallbacks={} if literal else _fallback_fields(request),
        learns_keys=not literal,
        forbids_other_keys=request.nothing_else or not literal,
        texts=texts,
        outlines=request.geometry == "obb",
        other_keys=request.is_truth and request.with_attributes,
    )


def _needed_fields(request: Request) -> dict[str, Field]:
    """List the fields that are decoded whether or not the file has them."""
    fields = {"image_id": ID, "category_id": ID}
    fields |= _shape_fields(request)
    if not request.is_truth:
        fields["score"] = NUMBER if request.scores_are_optional else Field(type=float, column="numbers", required=True)
        return fields
    fields["iscrowd"] = FLAG
    fields["area"] = NUMBER
    if request.geometry == "keypoints":
        fields["num_keypoints"] = NUMBER
    if request.with_ids:
        fields["id"] = ID
    return fields


def _shape_fields(request: Request) -> dict[str, Field]:
    """List the fields that hold the requested geometry, in the form that nearly every file has."""
    if request.geometry == "segm":
        return {"segmentation": PLAIN_MASK}
    if request.geometry == "keypoints":
        keypoints = Field(type=tuple[float, ...], column="vectors", required=not request.is_truth, default=())
        return {"bbox": NUMBERS, "keypoints": keypoints}
    if request.geometry == "bbox" and numbers_in(request.box_format or "xywh") == 4:
        return {"bbox": PLAIN_BOX}
    return {"bbox": NUMBERS}


def _optional_fields(request: Request) -> dict[str, Field]:
    """List the fields that matter if the file has them."""
    fields = {
        "segmentation": UNDECODED,
        "keypoints": UNDECODED,
        "poly": NUMBERS,
        "attributes": Field(type=Attributes | list[msgspec.Raw] | str | float | bool | None, column="rotations"),
        "bbox_mode": ANYTHING,
    }
    fields |= dict.fromkeys(ANGLE_KEYS, ANYTHING)
    if request.box_format:
        fields["rbox"] = NUMBERS
    if request.is_truth:
        fields["ignore"] = FLAG
        fields["difficult"] = FLAG
    else:
        fields["bbox"] = Field(type=FOUR_NUMBERS, column="vectors")
        fields |= dict.fromkeys(NAME_KEYS, SCALAR)
    return fields


def _fallback_fields(request: Request) -> dict[str, Field]:
    """List what a field becomes when a value does not fit its type. One that is not scored may hold anything."""
    fields = dict.fromkeys(IMAGE_KEYS + VAGUE_CLASS_NAME_KEYS, UNDECODED)
    if request.rules.class_agnostic:
        fields["category_id"] = Field(type=AnyId, column="ids", default=ONLY_CLASS)
    if request.geometry != "obb":
        fields["poly"] = UNDECODED
        fields["rbox"] = UNDECODED
    if request.geometry == "bbox":
        fields["bbox"] = NUMBERS
    if request.geometry == "segm":
        fields["segmentation"] = LOOSE_MASK
        fields["bbox"] = UNDECODED
    return fields
