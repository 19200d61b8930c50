"""Slices by fields of the images, attributes of the objects and columns of a table, alone and in a comparison."""

import copy
import pickle

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import datasets, optional, oracles, save

import detmap
from detmap import InputError

BOX = [0, 0, 10, 10]
ELSEWHERE = [50, 50, 10, 10]


def paper_case(n_images=4):
    """Each image has one object, occluded in the even ones. Images 1 to 3 have a hit, and image 1 a false alarm."""
    ids = range(1, n_images + 1)
    truth = {
        "images": [{"id": image, "file_name": f"{image:03d}.jpg", "day": image <= 2} for image in ids],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [
            {"id": image, "image_id": image, "category_id": 1, "bbox": BOX, "occluded": image % 2 == 0} for image in ids
        ],
    }
    found = [(1, BOX, 0.9), (1, ELSEWHERE, 0.8), (2, BOX, 0.7), (3, BOX, 0.6)]
    return truth, [{"image_id": image, "category_id": 1, "bbox": box, "score": score} for image, box, score in found]


def sizes(rows):
    """Give the number of images of each slice."""
    return {row["name"]: row["images"] for row in rows}


def counts(rows):
    """Give TP, FP and FN of each slice."""
    return {row["name"]: (row["TP"], row["FP"], row["FN"]) for row in rows}


def assert_agrees(row, reference):
    """Check a slice's twelve metrics against a run of pycocotools."""
    expected = oracles.figures(reference.stats)
    assert {name: row["metrics"][name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_slices_of_images_agree_with_pycocotools(seed):
    truth, detections = datasets.plausible(seed)
    detections = [detection | {"score": round(detection["score"], 1)} for detection in detections]  # with ties
    for image in truth["images"]:
        image["camera"] = image["id"] % 3
    rows = detmap.evaluate(truth, detections, slice_by="camera", quiet=True).to_dict()["slices"]["camera"]
    assert [row["name"] for row in rows] == ["0", "1", "2"]
    for camera, row in enumerate(rows):
        ids = [image["id"] for image in truth["images"] if image["camera"] == camera]
        assert_agrees(row, oracles.pycocotools(truth, detections, imgIds=ids))


def test_slices_of_objects_agree_with_pycocotools():
    truth, detections = datasets.plausible(0)
    for position, annotation in enumerate(truth["annotations"]):
        annotation["pose"] = "side" if position % 3 else "front"
    for row in detmap.evaluate(truth, detections, slice_by="pose", quiet=True).slices("pose"):
        # pycocotools overwrites an object's ignore flag, but it ignores one whose area is in no range.
        others_ignored = copy.deepcopy(truth)
        for annotation in others_ignored["annotations"]:
            if annotation["pose"] != row["name"]:
                annotation["area"] = -1
        assert_agrees(row, oracles.pycocotools(others_ignored, detections))


def test_slices_are_counted_at_the_overall_operating_point():
    result = detmap.evaluate(*paper_case(), slice_by=["day", "occluded"], score=0.65)
    slices = result.to_dict()["slices"]
    assert counts(slices["day"]) == {"false": (0, 0, 2), "true": (2, 1, 0)}
    assert [row["FP_per_image"] for row in slices["day"]] == [0, 1 / 2]
    assert counts(slices["occluded"]) == {"false": (1, 1, 1), "true": (1, 1, 1)}
    assert [row["FP_per_image"] for row in slices["occluded"]] == [1 / 4, 1 / 4]
    assert "Go by recall" in str(result)

    outcomes = result.outcomes()
    assert outcomes["day"].tolist() == ["true", "true", "true", "false", "true", "true", "false", "false"]
    assert outcomes["occluded"].tolist() == ["false", "", "true", "false", "false", "true", "false", "true"]


@pytest.mark.parametrize("line", ['slice_by = "day"', 'slice_by = ["day", "occluded"]'])
def test_a_config_file_has_one_field_or_several(tmp_path, line):
    assert "day" in detmap.evaluate(*paper_case(), config=save(tmp_path / "c.toml", line)).to_dict()["slices"]


@pytest.mark.parametrize("kind", ["csv", "spreadsheet", "parquet", "arrow", "pandas"])
def test_a_table_may_have_other_splits_and_lack_images(tmp_path, kind):
    columns = {"file_name": ["001.jpg", "002.jpg", "003.jpg", "other.jpg"], "light": ["dim", None, "dim", "sun"]}
    groups = pa.table(columns)
    if kind == "csv":
        groups = save(tmp_path / "m.csv", "image_id,light\n1,dim\n2,\n3,dim\n77,sun\n")
    elif kind == "spreadsheet":
        text = (
            "\ufeffLight in each image\r\n\r\nFile Name;light;\r\n001.jpg;dim;\r\n002.jpg;;\r\n;;\r\n003.jpg; dim;\r\n"
        )
        groups = save(tmp_path / "m.csv", text)
    elif kind == "parquet":
        groups = tmp_path / "m.parquet"
        pq.write_table(pa.table(columns), groups)
    elif kind == "pandas":
        groups = optional("pandas").DataFrame(columns).set_index("file_name")
    slices = detmap.evaluate(*paper_case(), groups=groups).to_dict()["slices"]
    assert sizes(slices["light"]) == {"(none)": 1, "dim": 2, "(not in table)": 1}


def test_a_split_column_tells_namesakes_apart(tmp_path):
    val = "".join(f"00{image}.jpg,val,sun\n" for image in range(1, 5))
    train = "".join(f"00{image}.jpg,train,rain\n" for image in range(1, 9))
    groups = save(tmp_path / "m.csv", f"image,split,weather\n{train}{val}")
    assert sizes(detmap.evaluate(*paper_case(), groups=groups).slices("weather")) == {"sun": 4}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,light\ncat.jpg,dim\n", "none of its images"),
        ("image_id,file,light\n1,cat.jpg,dim\n", "none of its images"),
        ("light,wind\ndim,3\n", "no header with a column of images"),
        ("image,light,light\n1,dim,dim\n", "two columns are named 'light'"),
        ("image,light,wind\n1,dim,3\n1,sun,3\n", "has two rows"),
        ("image,light,split\n1,dim,val\n1,sun,test\n", "rows in several splits"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        detmap.evaluate(*paper_case(), groups=save(tmp_path / "m.csv", text), slice_by="light")


def test_values_that_differ_in_case_or_unicode_form_are_one_slice(tmp_path):
    groups = save(tmp_path / "m.csv", "image,place\n1,Night\n2,night\n3,caf\u00e9\n4,Cafe\u0301\n")
    result = detmap.evaluate(*paper_case(), groups=groups, slice_by="place")
    assert sizes(result.slices("place")) == {"Night": 2, "caf\u00e9": 2}


def test_ignore_takes_a_value_in_any_case():
    truth, detections = paper_case()
    for annotation, pose in zip(truth["annotations"], ["Left", "left", "right", "right"]):
        annotation["pose"] = pose
    assert detmap.evaluate(truth, detections, ignore="pose=LEFT").counts["ignored"] == 2


def test_an_unknown_or_shared_field_is_refused():
    groups = pa.table({"image": [1, 2, 3], "day": ["mon", "mon", "tue"]})
    with pytest.raises(InputError, match=r"images: .*day.*objects: .*occluded.*groups: .*day"):
        detmap.evaluate(*paper_case(), groups=groups, slice_by="weather")
    with pytest.raises(InputError, match=r"'image\.day' or 'groups\.day'"):
        detmap.evaluate(*paper_case(), groups=groups, slice_by="day")
    result = detmap.evaluate(*paper_case(), groups=groups, slice_by="groups.day")
    assert sizes(result.slices("groups.day")) == {"mon": 2, "tue": 1, "(not in table)": 1}
    assert sizes(result.slices("image.day")) == {"false": 2, "true": 2}


def test_many_numbers_are_cut_into_ranges(tmp_path):
    rows = "".join(f"{image};{image - 1},5;{image}\n" for image in range(1, 41))
    groups = save(tmp_path / "m.csv", f"image;distance;camera_id\n{rows}41;NA;41\n42;far;42\n")
    result = detmap.evaluate(*paper_case(42), groups=groups, slice_by="distance")
    expected = {"(none)": 1, "below 10.5": 10, "10.5 to 20.5": 10, "20.5 to 30.5": 10, "30.5 and above": 10}
    assert sizes(result.slices("distance")) == expected | {"far": 1}
    assert len(result.slices("camera_id")) == 42


def test_an_evaluator_slices_after_pickling_and_merging():
    groups = pa.table({"image": [1, 2, 3], "light": ["dim", "sun", "dim"]})
    evaluators = [detmap.Evaluator(box_format="xywh", groups=groups, slice_by="light", score=0.5) for _ in range(2)]
    for image, evaluator in enumerate(evaluators, start=1):
        target = {"image_id": image, "boxes": [BOX], "labels": [1]}
        evaluator.update([target | {"boxes": [BOX if image == 1 else ELSEWHERE], "scores": [0.9]}], [target])
    first, second = pickle.loads(pickle.dumps(evaluators))
    first.merge(second)
    assert counts(first.compute().slices("light")) == {"dim": (1, 0, 0), "sun": (0, 1, 1)}


def test_a_comparison_tests_each_slice():
    truth, _ = paper_case(40)
    every = [{"image_id": image, "category_id": 1, "bbox": BOX, "score": 0.9} for image in range(1, 41)]
    off_the_occluded = [detection | {"bbox": ELSEWHERE} for detection in every[1::2]]
    models = {"old": every[::2] + off_the_occluded, "new": every}
    comparison = detmap.compare(truth, models, slice_by="occluded", resamples=100, quiet=True)
    plain, occluded = comparison.models[0]["slices"]["occluded"]
    assert plain["change"]["recall"]["verdict"] == "no difference"
    assert (occluded["change"]["recall"]["value"], occluded["change"]["recall"]["low"]) == (1, 1)
    assert occluded["change"]["mAP"]["verdict"] == "better"
    assert "Go by recall" in str(comparison)


def test_a_slice_of_all_images_has_the_interval_of_the_whole():
    truth, detections = datasets.plausible(0)
    detections = [detection | {"score": round(detection["score"], 1)} for detection in detections]
    groups = {"all": [image["id"] for image in truth["images"]]}
    comparison = detmap.compare(
        truth, {"old": detections[::2], "new": detections}, groups=groups, resamples=30, quiet=True
    )
    model = next(model for model in comparison.models if model["name"] == "new")
    assert model["slices"]["groups"][0]["change"]["mAP"] == model["change"]["mAP"]


@pytest.mark.parametrize(("saved_field", "changes"), [("day", [1 / 2, 0]), ("occluded", [None, None])])
def test_a_saved_baseline_gives_changes_for_the_slices_that_it_holds(tmp_path, saved_field, changes):
    truth, detections = paper_case()
    saved = tmp_path / "old.json"
    detmap.evaluate(truth, detections[:-1], slice_by=saved_field, score=0.5, json=saved, quiet=True)
    comparison = detmap.compare(truth, {"old": saved, "new": detections}, slice_by="day", score=0.5, quiet=True)
    assert [row["change"]["recall"]["value"] for row in comparison.models[0]["slices"]["day"]] == changes
    assert ("lacks some of these slices" in str(comparison)) == (saved_field != "day")
