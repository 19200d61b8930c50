"""Plain text, KITTI and DOTA files."""

import pytest
from support import datasets, oracles, save, writers
from support.inner_rows import truth_rows

import detmap
from detmap import InputError

KITTI = "Car 0.00 0 -1.50 60 60 140 140 1.5 1.6 3.9 1.0 1.5 20.0 -1.5"
DOTA = "10 10 20 10 20 20 10 20"


def kitti_detection(name, bbox, score):
    """Return the line of a 2-D detector, which leaves KITTI's other numbers at their values for unknown."""
    box = " ".join(map(str, writers.corners(bbox)))
    return f"{name} -1 -1 -10 {box} -1 -1 -1 -1 -1 -1 -1 {score}\n"


def test_kitti_detections(tmp_path):
    truth, detections = datasets.plausible(2, images=8)
    names = {category["id"]: category["name"] for category in truth["categories"]}
    for image in truth["images"]:
        rows = [row for row in detections if row["image_id"] == image["id"]]
        text = "".join(kitti_detection(names[row["category_id"]], row["bbox"], row["score"]) for row in rows)
        save(tmp_path / "data" / image["file_name"].replace(".jpg", ".txt"), text)
    result = detmap.evaluate(writers.kitti(tmp_path, truth)[0], tmp_path / "data")
    assert result.metrics["mAP"] == pytest.approx(oracles.pycocotools(truth, detections).stats[0], abs=1e-12)


def test_kitti_detections_need_a_score(tmp_path):
    with pytest.raises(InputError, match=r"line 1: .*and a score"):
        detmap.read_detections(save(tmp_path / "000001.txt", KITTI))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"0 3 {KITTI}", "a frame and a track id"),
        (f"0 -1 {KITTI.replace('Car', 'DontCare')}", "a frame and a track id"),
        ("12 3 car 10 10 50 50", "a frame and a track id"),
        ("a.jpg cat 10 10 50 50", "the name of an image"),
        ("photos/a.JPG 10 10 50 50", "the name of an image"),
    ],
)
def test_columns_before_the_class_are_refused(line, cause, tmp_path):
    with pytest.raises(InputError, match=f"0003.txt: line 2: .*{cause}"):
        truth_rows(save(tmp_path / "0003.txt", f"\n{line}\n"), truth_boxes="xyxy")


@pytest.mark.parametrize("neighbour", ["dog 1 2 3 4", "traffic light;1,5;2;3;4 difficult"])
@pytest.mark.parametrize(
    ("line", "name", "left", "is_difficult"),
    [
        ("cat 10.5 20 30 40", "cat", 10.5, False),
        ("\tcat\t10.5\t20\t30\t40 ", "cat", 10.5, False),
        ("cat,10.5,20,30,40", "cat", 10.5, False),
        ("cat, 10.5, 20, 30, 40", "cat", 10.5, False),
        ("cat;10,5;20;30;40", "cat", 10.5, False),
        ("cat 10,5 20 30 40", "cat", 10.5, False),
        ("cat 10 20 30 40 Difficult", "cat", 10, True),
        ("cat,10,20,30,40 difficult", "cat", 10, True),
        ("polar bear 10 20 30 40", "polar bear", 10, False),
        ("polar bear,10,20,30,40", "polar bear", 10, False),
        ("bear, polar 10 20 30 40", "bear, polar", 10, False),
        ('"polar bear" 10 20 30 40', "polar bear", 10, False),
        ('"cat" 10 20 30 40', "cat", 10, False),
        ('12" 10 20 30 40', '12"', 10, False),
        ("; 10 20 30 40", ";", 10, False),
    ],
)
def test_a_line_is_split_alike_whatever_stands_beside_it(line, name, left, is_difficult, neighbour, tmp_path):
    truth = detmap.read_ground_truth(save(tmp_path / "a.txt", f"{line}\n{neighbour}"), truth_boxes="xyxy")
    assert truth.labels[0] == name
    assert truth.boxes[0].tolist() == [left, 20, 30, 40]
    assert truth.difficult[0] == is_difficult


def test_classes_with_numbers_and_signs_in_their_names(tmp_path):
    names = ["20 km/h", "3 x 3", "C#", "part #3", "type 2"]
    path = save(tmp_path / "a.txt", "".join(f"{name} 10 10 50 50\n" for name in names))
    assert truth_rows(path, truth_boxes="xyxy").classes.keys == names


@pytest.mark.parametrize(
    ("line", "box_format"),
    [("cat 20 20 50 50", "xyxy"), ("0 0.5 0.5 0.2 0.2", None), (KITTI, None), (f"{DOTA} plane 0", None)],
)
def test_comments_are_no_objects(line, box_format, tmp_path):
    path = save(tmp_path / "a.txt", f"#{line}\n  # {line}\n{line}  # checked 2 times\n")
    truth = truth_rows(path, truth_boxes=box_format)
    assert len(truth) == 1
    assert len(truth.classes.keys) == 1
    assert truth.place(0).endswith("line 3")


def test_dota_names_with_hyphens_for_spaces(tmp_path):
    save(tmp_path / "labels" / "classes.txt", "fuel tank")
    save(tmp_path / "labels" / "P1.txt", "0 0.1 0.1 0.2 0.1 0.2 0.2 0.1 0.2")
    writers.pictures(tmp_path / "images", {"images": [{"file_name": "P1.png"}]})
    points = [(0.1, 0.1), (0.2, 0.1), (0.2, 0.2), (0.1, 0.2)]
    corners = " ".join(f"{x * datasets.WIDTH} {y * datasets.HEIGHT}" for x, y in points)
    save(tmp_path / "results" / "Task1_fuel-tank.txt", f"P1 0.9 {corners}")
    assert detmap.evaluate(tmp_path / "labels", tmp_path / "results").metrics["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("separator", [" ", ",", ", ", "\t"])
def test_dota_difficulty(separator, tmp_path):
    lines = [f"{DOTA} plane{level}".replace(" ", separator) for level in ("", " 0", " 0.0", " 1", " 2", " 1.0")]
    truth = truth_rows(save(tmp_path / "P1.txt", "\n".join(lines)))
    assert truth.classes.keys == ["plane"]
    assert (truth.flags > 0).tolist() == [False, False, False, True, True, True]


def test_a_score_is_no_dota_difficulty(tmp_path):
    with pytest.raises(InputError, match=r"line 1: .*whole number"):
        truth_rows(save(tmp_path / "P1.txt", f"{DOTA} plane 0.93"))


def test_two_files_for_one_class_are_refused(tmp_path):
    for folder in ("predictions_txt", "predictions_merged_txt"):
        save(tmp_path / folder / "Task1_plane.txt", f"P1 0.9 {DOTA}")
    with pytest.raises(InputError, match=r"both .*merged.* hold the class 'plane'"):
        detmap.read_detections(tmp_path)


def test_dota_headers_and_names_with_numbers(tmp_path):
    header = "imagesource:GoogleEarth\r\ngsd: 0.146\r\nacquisition dates:2017-08-13\r\n"
    truth = truth_rows(save(tmp_path / "P1.txt", f"{header}{DOTA} type  2 0\r\n{DOTA} 3\r\n{DOTA} 3 1\r\n"))
    assert [truth.classes.keys[label] for label in truth.label] == ["type 2", 3, 3]
    assert (truth.flags > 0).tolist() == [False, False, True]
    assert truth.place(0).endswith("line 4")


@pytest.mark.parametrize("line", [DOTA, "10 10 20 10 20 20 plane 0", f"x{DOTA} plane 0.9", f"{DOTA} plane nan"])
def test_a_dota_line_needs_corners_and_a_class(line, tmp_path):
    with pytest.raises(InputError, match=r"P1.txt: line 3: .*eight coordinates"):
        truth_rows(save(tmp_path / "P1.txt", f"{DOTA} plane 0\n{DOTA} ship 0\n{line}"))


@pytest.mark.parametrize(("iou_type", "expected"), [("obb", 0), ("bbox", 1)])
def test_dota_files_that_were_read_once_serve_both_geometries(iou_type, expected, tmp_path):
    # The two diagonal bars share their upright box, and overlap by 1/17.
    save(tmp_path / "labels" / "P1.txt", "0 10 10 0 100 90 90 100 plane 0")
    save(tmp_path / "results" / "Task1_plane.txt", "P1 0.9 90 0 100 10 10 100 0 90")
    truth = detmap.read_ground_truth(tmp_path / "labels")
    detections = detmap.read_detections(tmp_path / "results")
    assert detmap.evaluate(truth, detections, iou_type=iou_type, as_is=True).metrics["mAP"] == pytest.approx(expected)
