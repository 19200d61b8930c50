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


def test_a_coco_attribute_may_be_nested_in_some_records_only():
    truth = coco({"attributes": {"pose": "left", "rotation": 0.0}, "pose": "old"}, {"pose": "right"})
    assert attributes_of(truth) == {"pose": ["left", "right"], "iscrowd": [0, 0]}


def test_a_table_has_its_left_over_columns(tmp_path):
    path = tmp_path / "gt.csv"
    path.write_text(
        "image,class,xmin,ymin,xmax,ymax,IsOccluded,difficult,pose\n"
        "a.jpg,car,0,0,10,10,1,0,left\nb.jpg,,,,,,,,\nc.jpg,car,0,0,10,10,0,1,\n"
    )
    assert attributes_of(path) == {"IsOccluded": [1, 0], "difficult": [0, 1], "pose": ["left", None]}


def fields_of(source, **options):
    """Read a ground truth, and return the values of each field of its images."""
    columns = rows_of(source, **options).images.fields().columns
    return {field: column.tolist() for field, column in columns.items() if field != "id"}


def written(folder, name, content):
    """Write text, or a value as JSON, and return the file's path."""
    path = folder / name
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def test_a_column_with_one_value_in_each_image_is_a_field_of_the_images(tmp_path):
    text = (
        "image,camera,weather,material,class,xmin,ymin,xmax,ymax\n"
        "b.jpg,front,rain,wood,car,0,0,10,10\nb.jpg,front,rain,iron,car,20,0,30,10\na.jpg,rear,sun,,,,,,\n"
    )
    assert fields_of(written(tmp_path, "gt.csv", text)) == {"camera": ["rear", "front"], "weather": ["sun", "rain"]}


def test_copies_up_a_hierarchy_keep_their_attributes(tmp_path):
    text = "ImageID,LabelName,XMin,XMax,YMin,YMax,IsOccluded\na,bus,0,.1,0,.1,0\na,cat,.2,.3,0,.1,1\n"
    tree = {"LabelName": "all", "Subcategory": [{"LabelName": "pet", "Subcategory": [{"LabelName": "cat"}]}]}
    rows = rows_of(written(tmp_path, "gt.csv", text), hierarchy=written(tmp_path, "tree.json", tree))
    classes = [rows.classes.keys[label] for label in rows.label]
    assert dict(zip(classes, rows.attributes.columns["IsOccluded"])) == {"bus": 0, "cat": 1, "pet": 1}


@pytest.mark.parametrize("degrees", [0, 90])
def test_voc(tmp_path, degrees):
    box = "<bndbox><xmin>0</xmin><ymin>0</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    nested = "".join(
        f"<attribute><name>{name}</name><value>{value}</value></attribute>"
        for name, value in [("rotation", degrees), ("parked", "True")]
    )
    text = (
        f"<annotation><weather>rain</weather><object><name>car</name><pose>Left</pose><truncated>1</truncated>{box}"
        f"</object><object><name>car</name>{box}<attributes>{nested}</attributes></object></annotation>"
    )
    written(tmp_path, "a.xml", text)
    assert attributes_of(tmp_path) == {"pose": ["Left", None], "truncated": [1, None], "parked": [None, True]}
    assert fields_of(tmp_path) == {"weather": ["rain"]}


def test_cvat_joins_the_attributes_of_a_group(tmp_path):
    text = """<annotations><image name="a.jpg" width="99" height="99">
        <tag label="night"><attribute name="weather">fog</attribute></tag>
        <polygon label="car" points="0,0;9,0;9,9" occluded="0" group_id="1"/>
        <polyline label="lane" points="0,0;9,0" occluded="1"/>
        <box label="car" xtl="0" ytl="0" xbr="9" ybr="9" occluded="0"><attribute name="doors">4</attribute></box>
        <polygon label="car" points="20,0;29,0;29,9" occluded="1" group_id="1"/>
    </image></annotations>"""
    path = written(tmp_path, "gt.xml", text)
    assert attributes_of(path) == {"occluded": [1, 0], "doors": [None, 4]}
    assert fields_of(path) == {"tags": [["night"]], "weather": ["fog"]}


def test_cvat_tracks(tmp_path):
    edges = 'xtl="0" ytl="0" xbr="9" ybr="9"'
    text = f"""<annotations><track id="5" label="car"><attribute name="make">vw</attribute>
        <box frame="0" {edges} occluded="0"/><box frame="1" {edges} outside="1"/><box frame="2" {edges} occluded="1"/>
    </track></annotations>"""
    expected = {"occluded": [0, 1], "track_id": [5, 5], "make": ["vw", "vw"]}
    assert attributes_of(written(tmp_path, "gt.xml", text)) == expected


def test_labelme(tmp_path):
    shape = {"label": "car", "points": [[0, 0], [9, 9]], "shape_type": "rectangle", "description": ""}
    shapes = [shape | {"flags": {"occluded": True}}, shape | {"group_id": 3, "description": "far"}]
    written(tmp_path, "a.json", {"shapes": shapes, "flags": {"night": True}, "imagePath": "a.jpg"})
    assert attributes_of(tmp_path) == {"occluded": [True, None], "group_id": [None, 3], "description": [None, "far"]}
    assert fields_of(tmp_path) == {"night": [True]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Car 0.25 2 -1.5 10 10 50 50 1 1 1 1 1 1 1\n", {"truncated": [0.25], "occluded": [2], "alpha": [-1.5]}),
        ("0 0 9 0 9 9 0 9 ship 1\n0 0 9 0 9 9 0 9 ship 0\n", {"difficult": [1, 0]}),
        ("10,10,40,40,1,4,1,2\n", {"truncation": [1], "occlusion": [2]}),
    ],
    ids=["kitti", "dota", "visdrone"],
)
def test_lines_of_text(tmp_path, text, expected):
    written(tmp_path, "a.txt", text)
    assert attributes_of(tmp_path) == expected


BOX_2D = {"x1": 0, "y1": 0, "x2": 9, "y2": 9}
BDD = [
    {
        "name": "a.jpg",
        "attributes": {"weather": "rain"},
        "labels": [
            {"category": "lane", "attributes": {"occluded": False}},
            {"category": "car", "box2d": BOX_2D, "attributes": {"occluded": True}},
        ],
    }
]
VIA = {
    "a.jpg1": {
        "filename": "a.jpg",
        "file_attributes": {"weather": "rain"},
        "regions": [
            {
                "shape_attributes": {"name": "rect", "x": 0, "y": 0, "width": 9, "height": 9},
                "region_attributes": {"Class": "car", "Faults": {"blur": True, "glare": False}},
            }
        ],
    }
}
REGION = {"x": 0, "y": 0, "width": 9, "height": 9, "rectanglelabels": ["car"]}
SIZE = {"original_width": 100, "original_height": 100}
RESULTS = [
    {"id": "r", "type": "rectanglelabels", "from_name": "label", "value": REGION, **SIZE},
    {"id": "s", "type": "rectanglelabels", "from_name": "label", "value": REGION, **SIZE},
    {"id": "s", "type": "choices", "from_name": "state", "value": {"choices": ["parked"]}},
    {"id": "t", "type": "choices", "from_name": "weather", "value": {"choices": ["rain"]}},
]
LABEL_STUDIO = [{"data": {"image": "a.jpg", "site": 4}, "annotations": [{"result": RESULTS}]}]
CROWDHUMAN = {"ID": "a", "gtboxes": [{"fbox": [0, 0, 9, 9], "extra": {"occ": 1}, "head_attr": {"unsure": 0}}]}
SAGEMAKER = {
    "source-ref": "s3://b/a.jpg",
    "job": {"annotations": [{"class_id": 0, "left": 0, "top": 0, "width": 9, "height": 9}]},
    "job-metadata": {"objects": [{"confidence": 0.5}]},
    "weather": 1,
    "weather-metadata": {"class-name": "rain"},
}
HUGGING_FACE = {
    "file_name": "a.jpg",
    "weather": "rain",
    "objects": {"id": [8], "bbox": [[0, 0, 9, 9]], "category": [0], "occluded": [True]},
}


@pytest.mark.parametrize(
    ("name", "content", "attributes", "fields"),
    [
        ("bdd.json", BDD, {"occluded": [True]}, {"weather": ["rain"]}),
        ("via.json", VIA, {"Faults": [["blur"]]}, {"weather": ["rain"]}),
        ("ls.json", LABEL_STUDIO, {"state": [None, "parked"]}, {"image": ["a.jpg"], "site": [4], "weather": ["rain"]}),
        ("val.odgt", CROWDHUMAN, {"ignore": [0], "occ": [1], "head_attr.unsure": [0]}, {}),
        ("output.manifest", SAGEMAKER, {"confidence": [0.5]}, {"weather": ["rain"]}),
        ("metadata.jsonl", HUGGING_FACE, {"occluded": [True]}, {"weather": ["rain"]}),
    ],
)
def test_json_with_an_entry_for_each_image(tmp_path, name, content, attributes, fields):
    path = written(tmp_path, name, content)
    assert attributes_of(path) == attributes
    assert fields_of(path) == fields


def test_rows_of_a_data_set():
    empty = {"file_name": "z.jpg", "weather": "sun", "objects": {key: [] for key in HUGGING_FACE["objects"]}}
    assert attributes_of([empty, HUGGING_FACE])["occluded"] == [True]
    assert fields_of([empty, HUGGING_FACE]) == {"weather": ["rain", "sun"]}  # the images are sorted by name


def test_a_column_of_the_images_slices_them_with_their_false_positives(tmp_path):
    text = "image,weather,class,xmin,ymin,xmax,ymax\na.jpg,rain,car,0,0,10,10\nb.jpg,sun,,,,,\n"
    found = detmap.Detections(["a.jpg", "b.jpg"], ["car", "car"], [[0, 0, 10, 10]] * 2, [0.9, 0.9])
    result = detmap.evaluate(written(tmp_path, "gt.csv", text), found, slice_by="weather", score=0.5, quiet=True)
    counts = {row["name"]: (row["TP"], row["FP"]) for row in result.to_dict()["slices"]["weather"]}
    assert counts == {"rain": (1, 0), "sun": (0, 1)}
