"""An opened image draws every shape, and says why each has its outcome. The overlaps here are worked out on paper."""

import json
import math
from contextlib import ExitStack

import numpy as np
import pytest
from support import optional
from support.serving import served

import detmap

pytestmark = pytest.mark.filterwarnings("ignore::detmap.DetmapWarning")

DOG = 1
CAT = 2
CAT_NAME = "<i>cat</i>"  # it must stay text
WIDTH = 1000
HEIGHT = 600

# Each box is 100 by 100, unless its height is given. Cutting one to a height of h leaves an IoU of h / 100.
OBJECTS = [(DOG, 0, 0), (DOG, 200, 0), (DOG, 400, 0), (DOG, 600, 0), (DOG, 800, 0), (CAT, 0, 300), (DOG, 0, 370, 30)]
CROWD = (DOG, 600, 300)
DETECTIONS = [
    (0.9, DOG, 0, 0, 90),
    (0.8, DOG, 0, 0, 70),
    (0.21, DOG, 200, 0, 80),
    (0.7, DOG, 400, 0, 43),
    (0.6, CAT, 600, 0, 95),
    (0.55, DOG, 300, 300),
    (0.65, DOG, 600, 300, 50),
    (0.95, CAT, 0, 300),
    (0.4996, CAT, 300, 450),
    (0.52, DOG, 0, 320, 80),  # lies on the cat, though the dog that it overlaps by 30 / 80 is its `nearest`
]
EXPLANATIONS = {
    "detection-0": "dog 0.90 Hit Overlaps this dog by 0.90.",
    "object-0": "dog Found Found by this dog at 0.90, with an IoU of 0.90.",
    "detection-1": "dog 0.80 False positive: duplicate Overlaps this dog by 0.70, which is taken by a better detection.",
    "object-1": "dog Miss: low score Found at 0.21, below the threshold, with an IoU of 0.80.",
    "detection-2": "dog 0.21 Below the threshold Overlaps this dog by 0.80. At a lower threshold it would be a hit.",
    "detection-3": "dog 0.70 False positive: localization Overlaps this dog by 0.43, but a hit needs 0.5.",
    "object-2": "dog Miss: localization Fitted loosely by this dog at 0.70, with an IoU of 0.43, but a hit needs 0.5.",
    "detection-4": f"{CAT_NAME} 0.60 False positive: classification Overlaps this dog by 0.95, but names another class.",
    "object-3": f"dog Miss: classification Taken for this {CAT_NAME} at 0.60, with an IoU of 0.95.",
    "object-4": "dog Miss No detection matches it, at any score.",
    "detection-5": "dog 0.55 False positive: background Fits no object that counts, not even loosely.",
    "detection-6": "dog 0.65 Ignored Lies on this dog, which is ignored.",
    "object-7": "dog Ignored It is a crowd, so it is neither found nor missed.",
    "detection-8": f"{CAT_NAME} 0.4996 Below the threshold Would not be a hit at any threshold.",
    "detection-9": (
        f"dog 0.52 False positive: duplicate Overlaps this {CAT_NAME} by 0.80, which is taken by a better detection."
    ),
}

PIXELS_IN_MASK = """([width, height]) => {
  const path = document.querySelector("#stage .layer-fn .mask");
  const isInside = (x, y) => path.isPointInFill(new DOMPoint(x + 0.5, y + 0.5));
  return Array.from({ length: height }, (_, y) => Array.from({ length: width }, (_, x) => Number(isInside(x, y))));
}"""
RECTANGLES = "(all) => all.map((one) => one.getBoundingClientRect().toJSON())"


def record(label, x, y, height=100, **others):
    return {"image_id": 1, "category_id": label, "bbox": [x, y, 100, height], **others}


def ground_truth(annotations, *, width=WIDTH, height=HEIGHT):
    """Return COCO's ground truth of three images, of which the last two have the same name."""
    names = {1: "a.png", 2: "b.png", 3: "b.png"}
    return {
        "images": [{"id": key, "file_name": name, "width": width, "height": height} for key, name in names.items()],
        "categories": [{"id": DOG, "name": "dog"}, {"id": CAT, "name": CAT_NAME}],
        "annotations": [{"id": key, **annotation} for key, annotation in enumerate(annotations, 1)],
    }


def scene():
    """Return both sides of an image that has every outcome."""
    annotations = [record(*box) for box in OBJECTS] + [record(*CROWD, iscrowd=1)]
    return ground_truth(annotations), [record(*box, score=score) for score, *box in DETECTIONS]


def evaluate(truth, detections, **options):
    return detmap.evaluate(truth, detections, score=0.5, as_is=True, quiet=True, **options)


def save_report(folder, result):
    result.save_report(folder / "report.html")
    return folder / "report.html"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return save_report(tmp_path_factory.mktemp("stage"), evaluate(*scene()))


def item(page, row):
    return page.locator(f"#stage [data-row={row}]")


def words(page, row):
    """Return the text of a row's entry in the list, also if it is out of sight."""
    return " ".join(item(page, row).locator("> *").all_text_contents()).strip()


def rows_with(page, class_name):
    return page.locator(f"#stage li.{class_name}").evaluate_all("(items) => items.map((item) => item.dataset.row)")


def view_boxes(page):
    """Return x, y, width and height of what each panel shows."""
    pictures = page.locator("#stage svg.picture").all()
    return [[float(number) for number in picture.get_attribute("viewBox").split()] for picture in pictures]


def on_screen(page, x, y):
    """Return where a point of the image lies in the window."""
    left, top, width, _ = view_boxes(page)[0]
    canvas = page.locator(".stage-canvas").first.bounding_box()
    scale = canvas["width"] / width
    return canvas["x"] + (x - left) * scale, canvas["y"] + (y - top) * scale


def wait_for_image(page, place):
    page.wait_for_selector(f"#stage[open]:not([aria-busy]) #stage-place:text-is('{place}')")


def test_a_false_positive_says_if_the_labels_lack_its_class(open_page, tmp_path):
    detections = [record(DOG, 300, 0, score=0.9), record(CAT, 300, 0, score=0.8)]
    result = evaluate(ground_truth([record(DOG, 0, 0)]), detections)
    page = open_page(save_report(tmp_path, result), state="image=a.png")
    assert words(page, "detection-0").endswith("not even loosely.")
    assert words(page, "detection-1").endswith("not even loosely. No image has an object of its class.")


@pytest.mark.parametrize("is_served", [False, True])
def test_each_box_says_why_it_has_its_outcome(open_page, report, is_served):
    with ExitStack() as stack:
        place = stack.enter_context(served(evaluate(*scene()))) if is_served else report
        page = open_page(place, state="image=a.png")
        assert item(page, "detection-2").count() == 0
        page.check("#stage [name=below]")
        assert {row: words(page, row) for row in EXPLANATIONS} == EXPLANATIONS
        assert page.inner_text(".stage-counts") == "TP 2 · FP 5 · FN 5"
        assert page.locator(".stage-shapes .mark").count() == len(OBJECTS) + 1 + len(DETECTIONS)
        assert page.locator("#stage i").count() == 0

        page.fill("#stage [type=number]", "0.2")
        page.keyboard.press("Enter")
        assert words(page, "object-1") == "dog Found Found by this dog at 0.21, with an IoU of 0.80."
        assert page.inner_text(".stage-counts") == "TP 3 · FP 6 · FN 4"


def test_the_picture_and_the_list_lead_to_each_other(open_page, report):
    page = open_page(report, state="image=a.png")
    page.mouse.click(*on_screen(page, 450, 80))  # in the dog, and below the detection that fits it loosely
    assert rows_with(page, "chosen") == ["object-2"]
    assert rows_with(page, "related") == ["detection-3"]
    assert page.url.endswith("image=a.png&row=object-2")

    item(page, "object-1").get_by_text("at 0.21").click()  # whose layer is hidden
    assert rows_with(page, "chosen") == ["detection-2"]
    assert "detection row 2 · 100 × 80 at 200, 0 · score 0.21" in words(page, "detection-2")
    page.mouse.move(0, 0)
    assert page.locator(".stage-label").all_inner_texts() == ["dog 0.21", "missed dog"]
    page.keyboard.press("p")
    assert rows_with(page, "chosen") == ["object-1"]

    page.mouse.click(*on_screen(page, 900, 550))
    assert rows_with(page, "chosen") == []
    page.uncheck("#stage [name=fp]")
    assert page.locator(".stage-shapes .layer-fp").count() == 0
    assert page.inner_text("label:has([name=fp])") == "False positives 5"
    page.keyboard.press("l")
    assert page.locator(".stage-label").count() == 0


def test_zoom_and_pan_keep_the_point_under_the_pointer(open_page, report):
    page = open_page(report, state="image=a.png")
    [fitted] = view_boxes(page)
    x, y = on_screen(page, 300, 200)
    page.mouse.move(x, y)
    page.mouse.wheel(0, -300)
    page.wait_for_function(f"document.querySelector('#stage .picture').viewBox.baseVal.width < {fitted[2] - 1}")
    assert view_boxes(page)[0][2] == pytest.approx(fitted[2] / 2)
    assert on_screen(page, 300, 200) == pytest.approx((x, y), abs=2)
    assert {label["height"] for label in page.locator(".stage-label").evaluate_all(RECTANGLES)} == {16}

    page.mouse.down()
    page.mouse.move(x - 60, y - 40)
    page.mouse.up()
    assert on_screen(page, 300, 200) == pytest.approx((x - 60, y - 40), abs=2)
    page.keyboard.press("Shift+ArrowRight")
    assert on_screen(page, 300, 200) == pytest.approx((x - 140, y - 40), abs=2)
    page.keyboard.press("0")
    assert view_boxes(page) == [fitted]


def test_two_fingers_zoom_on_a_phone(open_page, report):
    page = open_page(report, state="image=a.png", width=390, has_touch=True, color_scheme="dark")
    assert page.evaluate("document.querySelector('#stage').scrollWidth") <= 390
    [fitted] = view_boxes(page)
    x, y = on_screen(page, WIDTH / 2, HEIGHT / 2)
    session = page.context.new_cdp_session(page)
    for kind, reach in [("touchStart", 30), ("touchMove", 90)]:
        fingers = [{"id": 0, "x": x - reach, "y": y}, {"id": 1, "x": x + reach, "y": y}]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert view_boxes(page)[0][2] == pytest.approx(fitted[2] / 3, rel=0.01)
    assert rows_with(page, "chosen") == []


def test_keys_step_through_the_images_and_escape_or_back_closes(open_page, report):
    page = open_page(report)
    first_card = page.locator("[data-image='0']").first
    first_card.press("Enter")
    wait_for_image(page, "1 of 3")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert rows_with(page, "chosen") == ["detection-3"]  # the false positives come first, by falling score
    page.keyboard.press("Escape")
    page.wait_for_function("!location.hash.includes('image')")
    assert page.evaluate("document.activeElement.dataset.image") == "0"

    page.keyboard.press("Enter")
    wait_for_image(page, "1 of 3")
    page.press("#stage [type=range]", "ArrowRight")  # the slider keeps its own keys
    assert page.input_value("#stage [type=number]") == "0.51"
    page.click("#stage-next")
    wait_for_image(page, "2 of 3")
    page.keyboard.press("ArrowRight")
    wait_for_image(page, "3 of 3")
    assert page.url.endswith("image=b.png%233")
    page.go_back()
    page.wait_for_selector("#stage", state="hidden")
    page.wait_for_selector("#gallery:not([aria-busy])")
    assert page.evaluate("document.activeElement.dataset.image") == "2"


def test_keys_step_through_the_crops_of_a_filter(open_page, report):
    page = open_page(report, state="kind=duplicate&view=crops")
    page.locator("[data-image]").first.click()
    wait_for_image(page, "1 of 2")
    [first] = rows_with(page, "chosen")
    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#stage-place:text-is('2 of 2')")
    assert {first, *rows_with(page, "chosen")} == {"detection-1", "detection-9"}


def test_an_unknown_image_is_named_as_such(open_page, report):
    page = open_page(report, state="image=c.png&row=object-1")
    assert page.inner_text("#stage-problem") == "The data set has no image of this name."


def test_a_picture_or_a_server_that_is_gone_is_explained(open_page, page_faults, tmp_path):
    optional("PIL.Image").new("RGB", (WIDTH, HEIGHT)).save(tmp_path / "a.png")
    with served(evaluate(*scene()), images=str(tmp_path)) as url:
        (tmp_path / "a.png").unlink()
        page = open_page(url, state="image=a.png")
        page.wait_for_selector("#stage-problem:has-text('a.png')")
        assert page.locator(".stage-shapes .layer-fp").count() == 5

    page.keyboard.press("ArrowRight")
    page.wait_for_selector("#stage-problem:has-text('Is detmap browse still running?')")
    assert page.locator(".stage-panel").count() == 0
    page.close()
    assert all(fault.startswith("Failed to load resource") for fault in page_faults)
    page_faults.clear()


def test_a_crowd_is_drawn_whole_and_its_labels_keep_apart(open_page, tmp_path):
    boxes = [[20 + 30 * column, 20 + 40 * row, 24, 32] for column in range(30) for row in range(14)]
    truth = ground_truth([record(DOG, 0, 0) | {"bbox": box} for box in boxes])
    page = open_page(save_report(tmp_path, evaluate(truth, [record(CAT, 0, 0, score=0.9)])), state="image=a.png")
    assert page.locator(".stage-shapes .layer-fn").count() == len(boxes)
    labels = page.locator(".stage-label").evaluate_all(RECTANGLES)
    assert page.inner_text(".stage-note") == f"{len(labels)} of {len(boxes) + 1} labels fit"

    n_covering = np.zeros((900, 1280), int)
    for label in labels:
        rows = slice(math.ceil(label["top"]), math.floor(label["bottom"]))
        n_covering[rows, math.ceil(label["left"]) : math.floor(label["right"])] += 1
    canvas = page.locator(".stage-canvas").bounding_box()
    assert n_covering.max() == 1
    assert n_covering.sum() < 0.1 * canvas["width"] * canvas["height"]


def test_a_miss_behind_the_cap_says_so(open_page, tmp_path):
    strays = [record(DOG, 300, 300, score=0.9)] * 100
    result = evaluate(ground_truth([record(DOG, 0, 0)]), [*strays, record(DOG, 0, 0, score=0.8)])
    page = open_page(save_report(tmp_path, result), state="image=a.png&row=object-0")
    assert words(page, "object-0").startswith("dog Miss No detection within the cap on their number matches it.")
    assert page.inner_text("label:has([name=unscored])") == "Not scored 1"


def test_a_mask_is_drawn_to_the_pixel(open_page, tmp_path):
    coco_masks = optional("pycocotools.mask")
    pixels = (np.random.default_rng(0).random((24, 30)) < 0.6).astype(np.uint8)  # with holes and touching corners
    pixels[:, 5:9] = 1  # a run that spans columns, and needs two characters
    mask = {"size": [24, 30], "counts": coco_masks.encode(np.asfortranarray(pixels))["counts"].decode()}
    shape = {"image_id": 1, "category_id": DOG, "segmentation": mask}
    truth = ground_truth([shape | {"bbox": [0, 0, 30, 24]}], width=30, height=24)
    result = evaluate(truth, [shape | {"score": 0.1}], iou_type="segm")
    page = open_page(save_report(tmp_path, result), state="image=a.png")
    assert page.evaluate(PIXELS_IN_MASK, [30, 24]) == pixels.tolist()


def test_keypoints_are_drawn_with_their_skeleton(open_page, tmp_path):
    points = np.zeros((17, 3), int)
    points[[5, 7, 16]] = [[10, 20, 2], [30, 40, 1], [50, 60, 2]]  # the left shoulder and elbow, and the right ankle
    person = record(DOG, 0, 0, keypoints=points.ravel().tolist(), num_keypoints=3, area=10_000)
    result = evaluate(ground_truth([person]), [person | {"score": 0.9}], iou_type="keypoints")
    page = open_page(save_report(tmp_path, result), state="image=a.png")
    assert page.get_attribute(".stage-shapes .layer-found .line", "d") == "M10 20L30 40"
    assert page.get_attribute(".stage-shapes .layer-found .dots", "d") == "M10 20h0M30 40h0M50 60h0"
    assert words(page, "detection-0") == "dog 0.90 Hit Has an OKS of 1.00 with this dog."


def test_a_rotated_box_is_drawn_by_its_corners(open_page, tmp_path):
    diamond = {"boxes": [[50, 0, 100, 50, 50, 100, 0, 50]], "labels": [0]}
    layouts = {"truth_boxes": "corners", "detections_boxes": "corners"}
    result = evaluate([diamond], [diamond | {"scores": [0.9]}], iou_type="obb", **layouts)
    page = open_page(save_report(tmp_path, result), state="image=0")
    path = page.get_attribute(".stage-shapes .layer-tp .line", "d")
    corners = np.array(path.strip("MZ").split(), float).reshape(4, 2)
    assert sorted(corners.tolist()) == [[0, 50], [50, 0], [50, 100], [100, 50]]

    page.mouse.click(*on_screen(page, 10, 10))  # in the upright box around it
    assert rows_with(page, "chosen") == []
    page.mouse.click(*on_screen(page, 40, 40))
    assert rows_with(page, "chosen") == ["detection-0"]


def test_two_models_have_their_own_thresholds_and_zoom_together(open_page, tmp_path):
    truth, detections = scene()
    for name, content in {"truth": truth, "old": detections, "new": detections}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    models = [tmp_path / "old.json", tmp_path / "new.json"]
    detmap.compare(tmp_path / "truth.json", models, resamples=100, as_is=True, report=tmp_path / "report.html")
    page = open_page(tmp_path / "report.html", state="score=0.5&score2=0.2&image=a.png")
    assert page.locator(".stage-counts").all_inner_texts() == ["TP 2 · FP 5 · FN 5", "TP 3 · FP 6 · FN 4"]

    [fitted, _] = view_boxes(page)
    page.keyboard.press("+")
    [left, right] = view_boxes(page)
    assert left == pytest.approx(right)
    assert left[2] == pytest.approx(fitted[2] / 1.5)

    item(page, "object-1").first.locator("button").click()
    assert rows_with(page, "chosen") == ["object-1", "object-1"]
    item(page, "detection-1").first.locator("button").click()
    assert rows_with(page, "chosen") == ["detection-1"]
