"""The attributes of objects and the fields of images, from every format that has them."""

import json

import pytest

import detmap
from detmap.data import Attributes


def rows_of(source, **options):
    """Read a ground truth, and return its rows."""
    return detmap.read_ground_truth(source, **options)._loaded.rows


def attributes_of(source, **options):
    """Read a ground truth, and return the values of each attribute."""
    return {field: column.tolist() for field, column in rows_of(source, **options).attributes.columns.items()}


def coco(*extras):
    """Make a data set of one image, with an object for each mapping of further keys."""
    annotations = [
        {"id": number, "image_id": 1, "category_id": 1, "bbox": [20 * number, 0, 10, 10], **extra}
        for number, extra in enumerate(extras, 1)
    ]
    images = [{"id": 1, "file_name": "a.jpg", "width": 200, "height": 100}]
    return {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "car"}]}


@pytest.mark.parametrize(
    ("value", "names"),
    [
        (True, ("true",)),
        ("False", ("false",)),
        (1.0, ("1",)),
        ("1.00", ("1",)),
        ("007", ("007",)),
        ("1.10", ("1.10",)),
        (None, ("(none)",)),
        ("", ("(none)",)),
        (float("nan"), ("(none)",)),
        ([], ("(none)",)),
        (["wet", 2, "wet"], ("wet", "2")),
    ],
)
def test_a_value_has_one_spelling(value, names):
    assert Attributes.of_columns({"field": [value]}, 1).names("field") == [names]


def test_a_user_may_write_yes_either_way():
    attributes = Attributes.of_columns({"occluded": [True, 1, 0, 2, None]}, 5)
    assert attributes.has_value("occluded", "1").tolist() == [True, True, False, False, False]
    assert attributes.has_value("occluded", True).tolist() == [True, True, False, False, False]


def test_coco_has_nested_attributes_and_further_keys(tmp_path):
    path = tmp_path / "gt.json"
    first = {"attributes": {"occluded": True, "colour": "red"}}
    path.write_text(json.dumps(coco(first, {"track id": 7, "iscrowd": 1, "extra": {"blur": [1, 2]}})))
    assert attributes_of(path) == {
        "occluded": [True, None],
        "colour": ["red", None],
        "track id": [None, 7],
        "extra.blur": [None, [1, 2]],
        "iscrowd": [0, 1],
    }


def test_a_table_has_its_left_over_columns(tmp_path):
    path = tmp_path / "gt.csv"
    path.write_text(
        "image,class,xmin,ymin,xmax,ymax,IsOccluded,difficult,pose\n"
        "a.jpg,car,0,0,10,10,1,0,left\nb.jpg,,,,,,,,\nc.jpg,car,0,0,10,10,0,1,\n"
    )
    assert attributes_of(path) == {"IsOccluded": [1, 0], "difficult": [0, 1], "pose": ["left", None]}
