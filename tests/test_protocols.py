"""Agreement with the oracles of VOC, LVIS, Open Images and DOTA."""

import json

import numpy as np
import pytest
from support import codes, datasets, optional, oracles, save, writers

import detmap


def class_ap(result):
    return {row["name"]: row["AP"] for row in result.per_class if row["AP"] is not None}


def with_difficult(data):
    for row in data[0]["annotations"][3::5]:
        row["ignore"] = 1
    return data


def from_one(truth, found):
    """TensorFlow's evaluators want class ids without gaps."""
    new = {category["id"]: index + 1 for index, category in enumerate(truth["categories"])}
    for row in [*truth["annotations"], *found]:
        row["category_id"] = new[row["category_id"]]
    return truth | {"categories": [{"id": k, "name": f"kind{k}"} for k in new.values()]}, found


@pytest.mark.parametrize("seed", range(25))
def test_voc12(seed):
    truth, found = from_one(*with_difficult(datasets.awkward(seed, crowds=False, tied=False)))
    expected = oracles.tensorflow("PascalDetectionEvaluator", truth, found, pixel=1)
    result = detmap.evaluate(*datasets.columns(truth, found), protocol="voc12", as_is=True)
    assert class_ap(result) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(10))
def test_voc07(seed):
    truth, found = with_difficult(datasets.plausible(seed, stray=0.12))
    result = detmap.evaluate(*datasets.columns(truth, found), protocol="voc07")
    assert result.metrics["mAP"] == pytest.approx(oracles.mmeval_voc07(truth, found), abs=1e-6)  # it works in float32


def as_lvis(truth, seed):
    rng, ids = np.random.default_rng(seed), [category["id"] for category in truth["categories"]]
    for category, frequency in zip(truth["categories"], "fcrf"):
        category["frequency"] = frequency
    for image in truth["images"]:
        present = {row["category_id"] for row in truth["annotations"] if row["image_id"] == image["id"]}
        image["neg_category_ids"] = [k for k in ids if k not in present and rng.random() < 0.5]
        image["not_exhaustive_category_ids"] = [k for k in ids if rng.random() < 0.3]
    return truth


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("cap", [300, 7])
def test_lvis(seed, cap, tmp_path):
    truth, found = with_difficult(datasets.awkward(seed))
    truth["annotations"][-1]["area"], found[0]["bbox"][2] = 0, 0
    path = save(tmp_path / "lvis.json", as_lvis(truth, seed))
    expected = oracles.lvis(path, found, cap=cap)
    result = detmap.evaluate(path, save(tmp_path / "found.json", found), max_detections=cap, as_is=True)
    assert result.protocol.name == "lvis"
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    first = next(row for row in result.per_class if row["objects"])
    alone = detmap.evaluate(path, tmp_path / "found.json", max_detections=cap, as_is=True, only_classes=[first["name"]])
    assert alone.metrics["mAP"] == pytest.approx(first["AP"], abs=1e-12)


@pytest.mark.parametrize("seed", range(8))
def test_lvis_fixed_caps_each_class(seed, tmp_path):
    truth, found = datasets.awkward(seed, tied=False)
    path, best = save(tmp_path / "lvis.json", as_lvis(truth, seed)), sorted(found, key=lambda row: -row["score"])
    kept = [row for k in (2, 5, 6, 9) for row in [row for row in best if row["category_id"] == k][:9]]
    result = detmap.evaluate(
        path, save(tmp_path / "found.json", found), protocol="lvis-fixed", max_detections=9, as_is=True
    )
    expected = oracles.lvis(path, kept, cap=-1)
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_lvis_masks(seed, tmp_path):
    truth, found = datasets.with_masks(seed)
    path = save(tmp_path / "lvis.json", as_lvis(truth, seed))
    result, expected = (
        detmap.evaluate(path, save(tmp_path / "found.json", found), iou_type="segm"),
        oracles.lvis(path, found, "segm"),
    )
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("seed", range(25))
def test_open_images(seed, tmp_path, monkeypatch):
    for module in (datasets, writers):  # powers of two keep normalized boxes exact
        monkeypatch.setattr(module, "WIDTH", 256)
    truth, found = from_one(*datasets.awkward(seed, tied=False))
    rng, found[0]["bbox"][3] = np.random.default_rng(seed), 0
    verified = {image["id"]: [k for k in range(1, 5) if rng.random() < 0.4] for image in truth["images"]}
    verified[truth["annotations"][0]["image_id"]].append(4)
    boxes, _ = writers.open_images(tmp_path, truth)
    labels = "".join(f"img_{image:04d},verification,kind{k},0\n" for image, ks in verified.items() for k in ks)
    save(tmp_path / "val-human-imagelabels.csv", "ImageID,Source,LabelName,Confidence\n" + labels)
    lines = {image["id"]: [] for image in truth["images"]}
    for row in found:
        lines[row["image_id"]] += [
            f"kind{row['category_id']}",
            row["score"],
            *np.divide(datasets.corners(row["bbox"]), 256).tolist(),
        ]
    rows = "".join(f"img_{image:04d},{' '.join(map(str, values))}\n" for image, values in lines.items())
    result = detmap.evaluate(boxes, save(tmp_path / "submission.csv", "ImageId,PredictionString\n" + rows), as_is=True)
    assert (result.protocol.name, codes(result)[0]) == ("openimages", "files-beside")
    expected = oracles.tensorflow("OpenImagesChallengeEvaluator", truth, found, verified=verified)
    assert class_ap(result) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("expanded", [False, True])
def test_open_images_hierarchy(expanded, tmp_path):
    box, header = "0.1,0.5,0.1,0.5", "ImageID,LabelName,XMin,XMax,YMin,YMax"
    boxes = save(tmp_path / "boxes.csv", f"{header}\na,/m/dog,{box}\n" + f"a,/m/animal,{box}\n" * expanded)
    labels = save(tmp_path / "seen.csv", "ImageID,LabelName,Confidence\na,/m/dog,1\nb,/m/animal,0\nc,/m/car,1\n")
    tree = {
        "LabelName": "/m/all",
        "Subcategory": [{"LabelName": "/m/animal", "Subcategory": [{"LabelName": "/m/dog"}]}],
    }
    # No animal in b means no dog there, so that one is false; in c nobody looked for dogs.
    found = f"{header},Score\nc,/m/dog,{box},0.9\nb,/m/dog,{box},0.8\na,/m/dog,{box},0.7\n"
    names = save(tmp_path / "names.csv", "/m/dog,Dog\n/m/animal,Animal\n/m/car,Car\n")
    options = {"image_labels": labels, "hierarchy": save(tmp_path / "tree.json", tree), "names": names}
    result = detmap.evaluate(boxes, save(tmp_path / "found.csv", found), **options)
    assert class_ap(result) == {"Animal": 0, "Dog": 0.5}
    assert result.counts["objects"] == 2


def rotated(box, degrees):
    turned = (np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]).view(float).reshape(4, 2) * box[2:] / 2).view(complex)
    return (
        (turned * np.exp(1j * np.radians(degrees)) + complex(box[0] + box[2] / 2, box[1] + box[3] / 2))
        .view(float)
        .ravel()
        .tolist()
    )


@pytest.mark.parametrize("seed", range(8))
def test_dota(seed, tmp_path):
    task = optional("dotadevkit.evaluate.task1")
    truth, found = with_difficult(datasets.plausible(seed, images=12, classes=2, stray=0.12))
    for image in range(1, 13):
        rows = [row for row in truth["annotations"] if row["image_id"] == image]
        lines = [[*rotated(r["bbox"], 37 * image), f"kind{r['category_id']}", 2 * r.get("ignore", 0)] for r in rows]
        save(
            tmp_path / "labelTxt" / f"P{image}.txt",
            "imagesource:made\ngsd:0.1\n" + "".join(" ".join(map(str, line)) + "\n" for line in lines),
        )
    for k in (1, 2):
        lines = [
            [f"P{r['image_id']}", r["score"], *rotated(r["bbox"], 37 * r["image_id"] + 4)]
            for r in found
            if r["category_id"] == k
        ]
        save(tmp_path / "task1" / f"Task1_kind{k}.txt", "".join(" ".join(map(str, line)) + "\n" for line in lines))
    listing = save(tmp_path / "images.txt", "\n".join(f"P{image}" for image in range(1, 13)))
    paths = str(tmp_path / "task1" / "Task1_{:s}.txt"), str(tmp_path / "labelTxt" / "{:s}.txt"), str(listing)
    expected = {name: task.voc_eval(*paths, name, use_07_metric=True)[2] for name in ("kind1", "kind2")}
    result = detmap.evaluate(tmp_path / "labelTxt", tmp_path / "task1")
    assert (result.protocol.name, result.protocol.iou_type) == ("dota", "obb")
    assert class_ap(result) == pytest.approx(expected, abs=1e-12)


def test_dota_needs_more_than_the_threshold():
    truth = detmap.GroundTruth([1], [1], [[0, 0, 10, 0, 10, 10, 0, 10]], "corners")
    half = detmap.Detections([1], [1], [[0, 0, 10, 0, 10, 5, 0, 5]], [1], "corners")
    assert detmap.evaluate(truth, half, protocol="dota").metrics["mAP"] == 0
    assert detmap.evaluate(truth, half, protocol="voc12", iou_type="obb").metrics["mAP"] == 1
    assert json.dumps(detmap.evaluate(truth, half, protocol="dota", explain=True).to_dict(), allow_nan=False)
