"""Seeded COCO-style data sets, as (ground truth, results)."""

import numpy as np
from pycocotools import mask as codec

import detmap

WIDTH, HEIGHT = 320, 256


def coco(images, annotations, classes):
    return {
        "images": [{"id": i, "file_name": f"img_{i:04d}.jpg", "width": WIDTH, "height": HEIGHT} for i in images],
        "annotations": [{"id": n + 1, "iscrowd": 0, **annotation} for n, annotation in enumerate(annotations)],
        "categories": [{"id": k, "name": f"kind{k}"} for k in classes],
    }


def awkward(seed, *, crowds=True, tied=True):
    """Boxes on a coarse grid: tied scores and overlaps, overlaps on thresholds, areas on range edges, full caps."""
    rng = np.random.default_rng(seed)
    images, classes = rng.choice(90, rng.integers(2, 7), replace=False).tolist(), [2, 5, 6, 9]

    def box():
        return [*(16 * rng.integers(0, 4, 2)).tolist(), *rng.choice([16, 32, 48, 64, 96, 128], 2).tolist()]

    objects, found = [], []
    for image in images:
        for _ in range(rng.choice([0, 2, 6, 12]) if objects else 4):
            bbox = box()
            area = (
                rng.choice([bbox[2] * bbox[3], 1024, 9216, 0.7 * bbox[2] * bbox[3]])
                if len(objects) > 1
                else 700 + len(objects)
            )
            row = {"image_id": image, "category_id": int(rng.choice(classes[:3])), "bbox": bbox, "area": float(area)}
            objects.append(row | {"iscrowd": int(crowds and bool(objects) and rng.random() < 0.15)})
        for _ in range(rng.choice([0, 5, 25, 260], p=[0.15, 0.3, 0.45, 0.1]) if found else 5):
            score = rng.integers(1, 9) / 8 if tied else rng.random()
            label = int(rng.choice(classes, p=[0.6, 0.2, 0.1, 0.1]))
            found.append({"image_id": image, "category_id": label, "bbox": box(), "score": float(score)})
    return coco(images, objects, classes), [found[i] for i in rng.permutation(len(found))]


def plausible(seed, images=30, classes=4, stray=0.06, model_seed=0):
    """A fair detector with distinct scores. `model_seed` gives another, equally good one on the same objects."""
    rng, noise = np.random.default_rng(seed), np.random.default_rng([seed, model_seed])

    def box(source):
        size = source.integers(12, 130, 2)
        return np.array([*source.integers(0, np.array([WIDTH, HEIGHT]) - size), *size])

    objects, found = [], []
    for image in range(1, images + 1):
        guesses = [(noise.integers(1, classes + 1), box(noise), noise.random() * 0.45) for _ in range(2)]
        for _ in range(rng.integers(0, 6) if image > 1 else 2):
            bbox, label = box(rng), int(rng.integers(1, classes + 1))
            objects.append(
                {"image_id": image, "category_id": label, "bbox": bbox.tolist(), "area": int(bbox[2:].prod())}
            )
            for repeat in range(noise.choice(3, p=[0.1, 0.7, 0.2])):
                near = bbox + noise.normal(0, stray * (1 + repeat), 4) * np.tile(bbox[2:], 2)
                guess = label if noise.random() < 0.9 else noise.integers(1, classes + 1)
                guesses.append((guess, near, noise.uniform(0.2, 1) / (1 + repeat)))
        for label, near, score in guesses:
            corner = np.clip(near[:2], 0, [WIDTH - 8, HEIGHT - 8])
            size = np.clip(near[2:], 3, np.array([WIDTH, HEIGHT]) - corner)
            # Odd eighths are exact in every format, and keep overlaps off the thresholds.
            bbox = (np.floor(np.array([*corner, *size]) * 4) / 4 + [0.125, 0.125, -0.125, -0.125]).tolist()
            found.append({"image_id": image, "category_id": int(label), "bbox": bbox, "score": float(score)})
    return coco(range(1, images + 1), objects, range(1, classes + 1)), found


def polygon(rng, box, corners=9):
    angle = np.sort(rng.uniform(0, 2 * np.pi, corners))
    unit = 0.5 + 0.55 * rng.uniform(0.7, 1, (corners, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    return (unit * box[2:] + box[:2]).round(2).ravel().tolist()


def rle(polygons):
    packed = codec.merge(codec.frPyObjects(polygons, HEIGHT, WIDTH))
    return {"size": packed["size"], "counts": packed["counts"].decode()}


def with_masks(seed):
    """Objects as polygons in one or two parts, crowds as plain counts, and detections as RLE."""
    truth, found = plausible(seed, images=6)
    for n, row in enumerate(truth["annotations"]):
        parts = [polygon(np.random.default_rng(row["image_id"]), row["bbox"])]
        parts += [polygon(np.random.default_rng(n), row["bbox"], 3)] * (n % 3 == 0)
        row |= {"segmentation": parts, "area": float(codec.area(rle(parts)))}
        if n % 7 == 6:
            flat = codec.decode(rle(parts)).ravel("F")
            edges = np.flatnonzero(np.diff(flat, prepend=0))
            counts = np.diff([0, *edges, len(flat)]).tolist()
            row |= {"iscrowd": 1, "segmentation": {"size": [HEIGHT, WIDTH], "counts": counts}}
    for row in found:
        row["segmentation"] = rle([polygon(np.random.default_rng(row["image_id"]), row.pop("bbox"))])
    return truth, found


def with_keypoints(seed, points=17):
    truth, found = plausible(seed, images=8, classes=2, stray=0.03)
    rng = np.random.default_rng(seed)
    skeleton = rng.random((points, 2))
    for n, row in enumerate(truth["annotations"]):
        visible = rng.choice(3, points) * (n % 6 != 5)
        located = (skeleton * row["bbox"][2:] + row["bbox"][:2]) * (visible > 0)[:, None]
        row |= {
            "keypoints": np.column_stack([located, visible]).ravel().tolist(),
            "num_keypoints": int((visible > 0).sum()),
        }
        row["iscrowd"] = int(n % 11 == 10)
    for row in found:
        box = row.pop("bbox")
        row["keypoints"] = np.column_stack([skeleton * box[2:] + box[:2], rng.random(points)]).ravel().tolist()
    return truth, found


def columns(truth, found):
    """The same boxes as `GroundTruth` and `Detections`."""

    def pull(rows, *keys):
        return [[row[key] for row in rows] for key in keys]

    objects = truth["annotations"]
    areas, crowd = pull(objects, "area", "iscrowd")
    names = {category["id"]: category["name"] for category in truth["categories"]}
    difficult = [row.get("ignore", 0) for row in objects]
    given = pull(objects, "image_id", "category_id", "bbox")
    return (
        detmap.GroundTruth(*given, "xywh", areas, crowd, truth["images"], names=names, difficult=difficult),
        detmap.Detections(*pull(found, "image_id", "category_id", "bbox", "score"), "xywh"),
    )


def per_image(truth, found):
    """(predictions, targets): a dict an image, with xywh boxes."""

    def side(rows, image, **keys):
        mine = [row for row in rows if row["image_id"] == image]
        return {
            name: np.array([row[key] for row in mine]) for name, key in keys.items() if all(key in row for row in mine)
        }

    ids, common = (
        [image["id"] for image in truth["images"]],
        {"boxes": "bbox", "labels": "category_id", "keypoints": "keypoints"},
    )
    predictions = [side(found, i, scores="score", **common) for i in ids]
    targets = [side(truth["annotations"], i, area="area", iscrowd="iscrowd", **common) | {"image_id": i} for i in ids]
    return predictions, targets


def corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]
