"""Label health in inspect: each fault is found at its place, and its harmless neighbour is not."""

import pytest
from PIL import Image
from support import SAMPLES, save
from test_schema import assert_fits

import detmap
from detmap.metrics import schema
from detmap.reports import inspection, terminal

BOX = [10, 10, 100, 100]


def coco(annotations, images=(("a.jpg", 400, 200),)):
    """Make a COCO data set of cats and dogs. An annotation is a box of a cat on the first image, or a dict."""
    records = [entry if isinstance(entry, dict) else {"bbox": entry} for entry in annotations]
    return {
        "images": [
            {"id": number, "file_name": name, "width": width, "height": height}
            for number, (name, width, height) in enumerate(images, 1)
        ],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [{"id": 70 + row, "image_id": 1, "category_id": 1} | entry for row, entry in enumerate(records)],
    }


def picture(path, shade=0, size=(400, 200), **options):
    """Save a picture of one shade."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", size, shade).save(path, **options)


def write(path, text):
    """Write a text file, and its folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def places(report):
    """Return the places of each finding by its code."""
    return {finding["code"]: finding["places"] for finding in report["health"]["findings"]}


def numbers(report):
    """Return the record or line numbers of each finding by its code."""
    return {code: [place["number"] for place in found] for code, found in places(report).items()}


def not_checked(report):
    """Return the reason for each check that could not run."""
    return {code: checks["reason"] for checks in report["health"]["not_checked"] for code in checks["codes"]}


def shown(report):
    """Return the terminal's text on one line."""
    return " ".join(terminal.to_terminal(inspection.blocks(report)).split())


def test_duplicates_of_one_class_and_of_two(tmp_path):
    annotations = [
        BOX,
        [10, 10, 100, 92],  # IoU 0.92 with the first
        [10, 10, 100, 80],  # 0.8 and 0.87
        {"bbox": [10, 10, 96, 100], "category_id": 2},  # 0.96 with the first
        BOX,
        [200, 10, 100, 100],
        {"bbox": [200, 10, 100, 92], "category_id": 2},  # 0.92 is too little for two classes
        {"bbox": [200, 10, 100, 99], "iscrowd": 1},
        {"bbox": BOX, "image_id": 2},
    ]
    path = save(tmp_path / "truth.json", coco(annotations, [("a.jpg", 400, 200), ("b.jpg", 400, 200)]))
    report = detmap.inspect(path)
    assert_fits(report, schema.InspectionResult)
    assert numbers(report) == {"duplicate-rows": [5], "near-duplicates": [2], "conflicting-classes": [4]}
    assert [notice["code"] for notice in report["notices"]] == list(numbers(report))
    place = {"file": str(path), "record": "annotation", "image": "a.jpg"}
    assert places(report)["conflicting-classes"] == [
        place | {"number": 4, "detail": "dog and cat, IoU 0.96", "others": [place | {"number": 1}]}
    ]
    assert "annotation 2 (image 'a.jpg'): cat, IoU 0.92; see annotation 1" in shown(report)


def test_extreme_shapes_and_boxes_outside():
    boxes = [[5, 5, 0, 9], [20, 5, 2, 2.5], [30, 5, 2, 3], [5, 50, 102, 2], [5, 60, 100, 2]]
    boxes += [[350, 100, 60, 50], [350, 10, 58, 50], *([100 + 20 * step, 150, 15, 15] for step in range(9))]
    report = detmap.inspect(coco(boxes))  # the slack to the right is 2% of 400 and a pixel, so up to 409
    assert numbers(report) == {"empty-boxes": [1], "tiny-boxes": [2], "sliver-boxes": [4], "boxes-outside-images": [6]}


def test_places_are_limited_and_the_count_is_not():
    report = detmap.inspect(coco([[3 * (row % 100), 3 * (row // 100), 2, 2] for row in range(1_200)]))
    (finding,) = report["health"]["findings"]
    assert (finding["count"], len(finding["places"]), report["health"]["max_places"]) == (1_200, 1_000, 1_000)
    assert "and 1,197 more" in shown(report)


def test_detections_may_overlap_be_small_and_pass_the_edge(tmp_path):
    picture(tmp_path / "pictures" / "1.jpg")
    boxes = [BOX, [10, 10, 100, 99], [20, 5, 2, 2], [5, 50, 200, 2], [350, 100, 80, 50], [9, 200, 50, 0]]
    boxes += [[20 * step, 150, 15, 15] for step in range(5)]
    rows = [{"image_id": 1, "category_id": 1, "bbox": box, "score": 0.001} for box in boxes]
    health = detmap.inspect(save(tmp_path / "found.json", rows), images=tmp_path / "pictures")["health"]
    assert (health["findings"], health["not_checked"]) == ([], [])


def test_polygons_that_cross_themselves(tmp_path):
    outlines = [
        [0, 0, 100, 0, 100, 100, 0, 100],
        [0, 0, 100, 0, 0, 100, 50, 100, 100, 100],  # two equal triangles
        [0, 0, 100, 0, 100, 102, 102, 100, 0, 100],  # a loop of 2 square pixels
        [0, 0, 40, 0, 40, 40, 60, 60, 60, 99, 99, 99, 99, 60, 60, 60, 40, 40, 0, 40],  # two squares and a bridge
    ]
    records = [{"bbox": [30 * row, 0, 100, 100], "segmentation": [outline]} for row, outline in enumerate(outlines)]
    path = save(tmp_path / "truth.json", coco(records))
    for source in (path, coco(records), detmap.read_ground_truth(path)):
        report = detmap.inspect(source)
        assert numbers(report) == {"crossed-outlines": [2]}
        assert places(report)["crossed-outlines"][0]["detail"].startswith("50.0%")
    assert numbers(detmap.inspect(path, iou_type="segm"))["crossed-outlines"] == [2]


def test_polygons_among_boxes(tmp_path):
    write(tmp_path / "labels" / "a.txt", "0 0.7 0.7 0.2 0.2\n0 0.1 0.1 0.4 0.1 0.1 0.4 0.2 0.4 0.4 0.4\n")
    assert numbers(detmap.inspect(tmp_path / "labels")) == {"crossed-outlines": [2]}
    crossed = {"bbox": [200, 0, 100, 100], "segmentation": [[200, 0, 300, 0, 200, 100, 250, 100, 300, 100]]}
    assert numbers(detmap.inspect(coco([{"bbox": BOX, "segmentation": []}, crossed]))) == {"crossed-outlines": [2]}
    reasons = not_checked(detmap.inspect(coco([BOX, crossed])))
    assert "annotation 1: it has no segmentation" in reasons["crossed-outlines"]


def test_rotated_boxes_are_judged_as_they_are_turned(tmp_path):
    lines = [
        "0 10 10 0 100 90 90 100",
        "90 0 100 10 10 100 0 90",  # forms an X with the first, in the same upright box
        "0 10 10 0 99 89 89 99",  # IoU 89 / 90 with the first
        "200 1 201 0 300 99 299 100",  # 99 times as long as wide, in a square upright box
        "400 0 500 0 500 52 501 50",  # crosses itself by very little
    ]
    write(tmp_path / "labelTxt" / "a.txt", "".join(f"{line} ship 0\n" for line in lines))
    report = detmap.inspect(tmp_path / "labelTxt")
    assert numbers(report) == {"sliver-boxes": [4], "near-duplicates": [3], "crossed-outlines": [5]}


def test_without_pictures_it_says_what_it_could_not_check(tmp_path):
    sound = "".join(f"0 0.{step} 0.2 0.1 0.1\n" for step in range(1, 10))
    write(tmp_path / "labels" / "a.txt", f"0 0.5 0.5 0.001 0.001\n0 0.95 0.5 0.3 0.2\n{sound}")
    report = detmap.inspect(tmp_path / "labels")
    assert numbers(report) == {"boxes-outside-images": [2]}
    for code in ("tiny-boxes", "labels-without-pictures", "sizes-differ"):
        assert "images" in not_checked(report)[code]
    assert "Not checked" in shown(report)

    picture(tmp_path / "images" / "a.jpg")
    assert numbers(detmap.inspect(tmp_path / "labels")) == {"tiny-boxes": [1], "boxes-outside-images": [2]}


def test_labels_against_their_pictures(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    picture(tmp_path / "images" / "turned.jpg", exif=turned)
    picture(tmp_path / "images" / "as_stored.jpg", exif=turned)
    picture(tmp_path / "images" / "resized.jpg")
    write(tmp_path / "images" / "broken.jpg", "no picture")
    images = [("turned.jpg", 200, 400), ("as_stored.jpg", 400, 200), ("resized.jpg", 800, 400)]
    images += [("gone.jpg", 400, 200), ("broken.jpg", 400, 200)]
    found = places(detmap.inspect(save(tmp_path / "truth.json", coco([BOX], images))))
    assert {code: [place["image"] for place in found[code]] for code in found} == {
        "labels-without-pictures": ["gone.jpg"],
        "unreadable-pictures": ["broken.jpg"],
        "sizes-differ": ["as_stored.jpg", "resized.jpg"],
    }
    assert ["EXIF" in place["detail"] for place in found["sizes-differ"]] == [True, False]


def test_pictures_in_a_folder_of_any_name_are_not_searched_for(tmp_path):
    picture(tmp_path / "holiday" / "a.jpg", size=(30, 30))
    assert detmap.inspect(save(tmp_path / "truth.json", coco([BOX])))["health"]["pictures"] is None


def save_splits(folder_of):
    """Save pictures of one file size, of which train's `a` is valid's `c`. The two named `b` differ."""
    for split, name, shade in [("train", "a", 1), ("train", "b", 2), ("valid", "b", 3), ("valid", "c", 1)]:
        picture(folder_of(split) / f"{name}.bmp", shade)
    picture(folder_of("train") / "b_again.bmp", 2)  # twice in one split is no leak


def assert_one_leak(report, folder_of):
    """Assert that the picture that `save_splits` put in two splits is the only finding."""
    assert list(places(report)) == ["pictures-in-two-splits"]
    (place,) = places(report)["pictures-in-two-splits"]
    files = {place["file"], *(other["file"] for other in place["others"])}
    assert files == {str(folder_of("train") / "a.bmp"), str(folder_of("valid") / "c.bmp")}


@pytest.mark.parametrize(
    ("layout", "given"),
    [
        ("{kind}/{split}_set", "data.yaml"),
        ("{kind}/{split}_set", "labels/valid_set"),
        ("{split}/{kind}", "valid/labels"),
        ("{split}/{kind}", "."),
        ("{kind}/{split}", "labels/valid"),
        ("{kind}/{split}", "labels"),
    ],
)
def test_one_picture_in_two_yolo_splits(layout, given, tmp_path):
    def folder_of(split, kind="images"):
        return tmp_path / layout.format(split=split, kind=kind)

    save_splits(folder_of)
    write(folder_of("valid", "labels") / "c.txt", "0 0.5 0.5 0.2 0.2\n")
    if "_set" in layout:
        write(tmp_path / "data.yaml", "train: images/train_set\nval: images/valid_set\nnames: [cat]\n")
    assert_one_leak(detmap.inspect(tmp_path / given), folder_of)


def test_one_picture_in_two_coco_splits(tmp_path):
    save_splits(tmp_path.joinpath)
    for split, name in [("train", "a.bmp"), ("valid", "c.bmp")]:
        save(tmp_path / split / "_annotations.coco.json", coco([BOX], [(name, 400, 200)]))
    assert_one_leak(detmap.inspect(tmp_path / "valid" / "_annotations.coco.json"), tmp_path.joinpath)
    assert_one_leak(detmap.inspect(tmp_path, split="train"), tmp_path.joinpath)
    report = detmap.inspect(tmp_path)
    assert_one_leak(report, tmp_path.joinpath)
    assert "Only the labels of valid were read, not those of train." in shown(report)


def test_two_splits_that_name_one_folder(tmp_path):
    picture(tmp_path / "images" / "a.jpg")
    write(tmp_path / "labels" / "a.txt", "0 0.5 0.5 0.2 0.2\n")
    report = detmap.inspect(write(tmp_path / "data.yaml", "train: images\nval: images\nnames: [cat]\n"))
    (place,) = places(report)["pictures-in-two-splits"]
    assert (place["detail"], place["others"]) == ("val and train name this same file", [])


@pytest.mark.parametrize("name", ["truth.json", "voc", "model_a.json"])
def test_the_samples_are_healthy(name):
    assert detmap.inspect(SAMPLES / name)["health"]["findings"] == []
