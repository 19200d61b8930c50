"""Each model of a comparison can be read with options of its own, in Python and from a config file."""

import pytest
from support import datasets, oracles, save

import detmap
from detmap import InputError

TRUTH, DETECTIONS = datasets.plausible(7, images=30)
FIRST, SECOND, *_ = TRUTH["categories"]
EXPECTED = pytest.approx(oracles.pycocotools(TRUTH, DETECTIONS).stats[0], abs=1e-9)

# The same detections as other code bases write them.
AS_CORNERS = [row | {"bbox": datasets.corners(row["bbox"])} for row in DETECTIONS]
SWAP = {FIRST["id"]: SECOND["id"], SECOND["id"]: FIRST["id"]}
SWAPPED = [row | {"category_id": SWAP.get(row["category_id"], row["category_id"])} for row in DETECTIONS]
SHIFTED = [row | {"category_id": row["category_id"] + 10} for row in DETECTIONS]


def map_by_model(comparison):
    return {model["name"]: model["metrics"]["mAP"] for model in comparison.to_dict()["models"]}


def compare_with_config(folder, text, models, **options):
    config = folder / "paper.toml"
    config.write_text(text)
    return detmap.compare(TRUTH, models, config=config, resamples=0, **options)


def test_each_model_keeps_the_options_that_it_was_read_with():
    models = {
        "plain": DETECTIONS,
        "corners": detmap.read_detections(AS_CORNERS, detections_boxes="xyxy"),
        "swapped": detmap.read_detections(SWAPPED, detections_class_map=SWAP),
        "shifted": detmap.read_detections(SHIFTED, class_offset=-10),
    }
    assert map_by_model(detmap.compare(TRUTH, models, resamples=0)) == dict.fromkeys(models, EXPECTED)


def test_each_model_takes_the_options_of_its_table(tmp_path):
    save(tmp_path / "swap.json", {FIRST["name"]: SECOND["name"], SECOND["name"]: FIRST["name"]})
    text = """
        [models.as-corners]
        detections-boxes = "xyxy"
        [models.swapped]
        detections_class_map = "swap.json"
        [models."v1.2"]
        class_offset = -10
    """
    models = {"swapped": SWAPPED, "plain": DETECTIONS, "as-corners": AS_CORNERS, "v1.2": [SHIFTED, list(SHIFTED)]}
    comparison = compare_with_config(tmp_path, text, models, detections_boxes="xywh")
    assert map_by_model(comparison) == dict.fromkeys(models, EXPECTED)
    assert "detections-map:by-model" in comparison.to_dict()["signature"]
    with pytest.raises(InputError, match="is also an input"):
        comparison.save_json(tmp_path / "swap.json")


def test_the_signature_shows_that_a_saved_model_had_another_class_map():
    saved = detmap.evaluate(TRUTH, DETECTIONS, quiet=True).to_dict()
    swap = {FIRST["name"]: SECOND["name"], SECOND["name"]: FIRST["name"]}
    comparison = detmap.compare(TRUTH, {"old": saved, "new": SWAPPED}, detections_class_map=swap, quiet=True)
    assert "detections-map:by-model" in comparison.signature


def test_a_spare_table_is_fine_where_every_model_has_one(tmp_path):
    text = "[models.a]\n[models.b]\nclass_offset = -10\n[models.absent]\nclass_offset = 3"
    comparison = compare_with_config(tmp_path, text, {"a": DETECTIONS, "b": SHIFTED})
    assert map_by_model(comparison) == {"a": EXPECTED, "b": EXPECTED}
    assert detmap.evaluate(TRUTH, DETECTIONS, config=tmp_path / "paper.toml").metrics["mAP"] == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[models.b]\niou = 0.5", r"\[models.b\]: iou must be the same for all models"),
        ('[models.b]\ntruth_class_map = "1=2"', "truth_class_map must be the same for all models"),
        ('[models.b]\nclass_map = "1=2"', "write detections_class_map"),
        ("[models.b]\nclass_ofset = 1", "Did you mean 'class_offset'"),
        ("[models.v1.2]\nclass_offset = 1", "a dot in quotes"),
        ("[models.B]\nclass_offset = 1", r"\[models.B\] names no model"),
        ("[models.saved]\nclass_offset = 1", "'saved' is a result"),
        ('models = ["a", "b"]', "write a table"),
    ],
)
def test_a_table_that_cannot_be_applied_is_refused(tmp_path, text, message):
    saved = detmap.evaluate(TRUTH, DETECTIONS).to_dict()
    with pytest.raises(InputError, match=message):
        compare_with_config(tmp_path, text, {"a": DETECTIONS, "b": DETECTIONS, "saved": saved})
