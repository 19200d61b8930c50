"""Made-up data sets with the sizes of the public benchmarks. They are for timing, not for judging a detector."""

import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 640, 480


class Shape(NamedTuple):
    images: int = 5000
    classes: int = 80
    objects: float = 7.4  # an image, on average
    detections: int = 100  # an image
    longest: int = 400  # a box's side
    frame: tuple[int, int] = (WIDTH, HEIGHT)
    outlines: bool = True
    change: Callable[[dict, list], object] | None = None
    indent: int | None = None


def boxes(rng: np.random.Generator, shape: Shape, count: int) -> np.ndarray:
    size = np.exp(rng.uniform(np.log(8), np.log(shape.longest), (count, 1))) * rng.uniform(0.7, 1.15, (count, 2))
    return np.hstack([rng.random((count, 2)) * (shape.frame - size), size])


def outline(rng: np.random.Generator, box: list[float]) -> list[float]:
    angle = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    unit = 0.5 + rng.uniform(0.42, 0.5, (24, 1)) * np.column_stack([np.cos(angle), np.sin(angle)])
    return (unit * box[2:] + box[:2]).round(2).ravel().tolist()


def make(shape: Shape) -> tuple[dict, list]:
    rng = np.random.default_rng(0)
    frequency = np.diff(np.log(np.arange(1, shape.classes + 2))) / np.log(shape.classes + 1)
    counts = rng.poisson(shape.objects, shape.images) + (np.arange(shape.images) == 0)
    image = np.repeat(np.arange(shape.images), counts)
    label = rng.choice(shape.classes, (shape.images, 3), p=frequency)[image, rng.integers(0, 3, len(image))]
    wanted = boxes(rng, shape, len(image)).round(2)

    # Up to three detections an object are near it, and the rest are background.
    owner, turn = np.divmod(np.arange(shape.images * shape.detections), shape.detections)
    near = np.flatnonzero(turn < np.minimum(3 * counts[owner], 0.7 * shape.detections))
    source = (np.cumsum(counts) - counts)[owner[near]] + turn[near] % counts[owner[near]]
    found, guess = boxes(rng, shape, len(owner)), rng.choice(shape.classes, len(owner), p=frequency)
    score, stray = rng.beta(1, 20, len(owner)), rng.uniform(0.01, 0.25, len(near))
    found[near] = np.abs(
        wanted[source] + rng.normal(0, stray[:, None], (len(near), 4)) * wanted[source][:, [2, 3, 2, 3]]
    )
    guess[near] = np.where(rng.random(len(near)) < 0.85, label[source], guess[near])
    score[near] = (1 - 3.5 * stray) * rng.uniform(0.5, 1, len(near))
    order = np.lexsort((-score, owner))

    annotations = [
        {"id": n, "image_id": i, "category_id": k, "bbox": box, "area": round(0.7 * box[2] * box[3], 2), "iscrowd": 0}
        | ({"segmentation": [outline(rng, box)]} if shape.outlines else {})
        for n, (i, k, box) in enumerate(zip((image + 1).tolist(), (label + 1).tolist(), wanted.tolist()), 1)
    ]
    columns = (owner + 1, guess + 1, found.astype(np.float32), score.astype(np.float32))
    results = [
        {"image_id": i, "category_id": k, "bbox": box, "score": s}
        for i, k, box, s in zip(*(column[order].tolist() for column in columns))
    ]
    width, height = shape.frame
    truth = {
        "info": {},
        "images": [
            {"id": i, "file_name": f"{i:07d}.jpg", "width": width, "height": height} for i in range(1, shape.images + 1)
        ],
        "annotations": annotations,
        "categories": [{"id": k, "name": f"kind{k}"} for k in range(1, shape.classes + 1)],
    }
    if shape.change:
        shape.change(truth, results)
    return truth, results


def rounded(truth: dict, results: list) -> None:
    for row in results:
        row["bbox"], row["score"] = [round(value, 3) for value in row["bbox"]], round(row["score"], 5)


def shuffled(truth: dict, results: list) -> None:
    np.random.default_rng(1).shuffle(results)


def string_ids(truth: dict, results: list) -> None:
    for rows, key in [(truth["images"], "id"), (truth["annotations"], "image_id"), (results, "image_id")]:
        for row in rows:
            row[key] = f"camera-{row[key]:07d}"


def extra_keys(truth: dict, results: list) -> None:
    for number, row in enumerate(results):
        row |= {"file_name": f"{row['image_id']:07d}.jpg", "track": number, "attributes": [{"occluded": False}]}


def tied(truth: dict, results: list) -> None:
    for row in results:
        row["score"] = 1.0


def masks(truth: dict, results: list) -> None:
    from pycocotools import mask

    rng = np.random.default_rng(1)
    for row in results:
        packed = mask.frPyObjects([outline(rng, row.pop("bbox"))], HEIGHT, WIDTH)[0]
        row["segmentation"] = {"size": packed["size"], "counts": packed["counts"].decode()}


def keypoints(truth: dict, results: list) -> None:
    skeleton = np.random.default_rng(1).random((17, 2))
    for row in truth["annotations"]:
        points = (skeleton * row["bbox"][2:] + row["bbox"][:2]).astype(int)
        row |= {"keypoints": np.column_stack([points, np.full(17, 2)]).ravel().tolist(), "num_keypoints": 17}
    for row in results:
        box = row.pop("bbox")
        row["keypoints"] = (
            np.column_stack([skeleton * box[2:] + box[:2], skeleton[:, 0]]).astype(np.float32).ravel().tolist()
        )


def rotated(truth: dict, results: list) -> None:
    """Each record has the box as corners, for detmap, and as centre, size and angle, for hotcoco."""
    for row in [*truth["annotations"], *results]:
        (x, y, width, height), angle = row["bbox"], row["image_id"] % 31 / 10
        half = np.array([-width - height * 1j, width - height * 1j, width + height * 1j, -width + height * 1j]) / 2
        corners = half * np.exp(1j * angle) + complex(x + width / 2, y + height / 2)
        row |= {"poly": corners.view(float).tolist(), "obb": [x + width / 2, y + height / 2, width, height, angle]}


def lvis(truth: dict, results: list) -> None:
    rounded(truth, results)
    rng, present = np.random.default_rng(1), {(row["image_id"], row["category_id"]) for row in truth["annotations"]}
    for category in truth["categories"]:
        category["frequency"] = "fcr"[category["id"] // 402]
    for image in truth["images"]:
        absent = [k for k in rng.integers(1, 1204, 9).tolist() if (image["id"], k) not in present]
        image |= {"neg_category_ids": absent, "not_exhaustive_category_ids": [1] * (image["id"] % 7 == 0)}


SHAPES = {
    "small": Shape(200, 20, 5, 30),
    "coco": Shape(),
    "coco-x10": Shape(50_000),
    "rounded": Shape(detections=150, change=rounded),
    "crowded": Shape(3000, 1, 150, 300, 60, outlines=False, change=rounded),
    "many-classes": Shape(20_000, 1203, 12, outlines=False, change=rounded),
    "shuffled": Shape(change=shuffled),
    "indented": Shape(indent=2),
    "string-ids": Shape(change=string_ids),
    "extra-keys": Shape(change=extra_keys),
    "tied": Shape(change=tied),
    "one-image": Shape(1, 1, 20_000, 20_000, 40, (8000, 8000), outlines=False),
    "masks": Shape(detections=30, change=masks),
    "masks-small": Shape(200, 20, 5, 30, change=masks),
    "keypoints": Shape(5000, 1, 2.2, 20, change=keypoints),
    "rotated": Shape(458, 15, 63, 400, 200, (2000, 2000), outlines=False, change=rotated),
    "lvis": Shape(19_809, 1203, 12.3, 300, change=lvis),
    "formats-5000": Shape(5000, 20, 5, 10, outlines=False),
    "formats-50000": Shape(50_000, 20, 5, 10, outlines=False),
}


def write_formats(folder: Path, truth: dict, results: list) -> None:
    """The same boxes in every other format."""

    def write(path: str, text: str | bytes) -> None:
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def lines(template: str, rows: list[dict]) -> str:
        return "".join(template.format(**row) + "\n" for row in rows)

    objects, found = ({image["id"]: [] for image in truth["images"]} for _ in range(2))
    for rows, by_image in [(truth["annotations"], objects), (results, found)]:
        for row in rows:
            (x, y, w, h), k = row["bbox"], row["category_id"]
            unit = np.divide([x + w / 2, y + h / 2, w, h], [WIDTH, HEIGHT] * 2)
            fields = dict(zip("abcd", (f"{value:.2f}" for value in (x, y, x + w, y + h))))
            fields |= {"name": f"kind{k}", "k": k - 1, "unit": " ".join(f"{value:.6f}" for value in unit)}
            by_image[row["image_id"]].append(row | fields | {"stem": f"{row['image_id']:07d}"})
    corners = "<xmin>{a}</xmin><ymin>{b}</ymin><xmax>{c}</xmax><ymax>{d}</ymax>"
    voc = "  <object>\n    <name>{name}</name>\n    <pose>Unspecified</pose>\n    <truncated>0</truncated>\n"
    voc += f"    <difficult>0</difficult>\n    <bndbox>{corners}</bndbox>\n  </object>"
    size, cvat = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height><depth>3</depth></size>", []
    Image.new("L", (WIDTH, HEIGHT)).save(blank := io.BytesIO(), "JPEG", optimize=True)
    for image, rows in objects.items():
        stem = f"{image:07d}"
        write(
            f"voc/{stem}.xml",
            f"<annotation>\n  <filename>{stem}.jpg</filename>\n  {size}\n{lines(voc, rows)}</annotation>",
        )
        write(f"yolo/{stem}.txt", lines("{k} {unit}", rows))
        write(f"pictures/{stem}.jpg", blank.getvalue())
        write(f"text/{stem}.txt", lines("{name} {a} {b} {c} {d}", rows))
        write(
            f"kitti/{stem}.txt", lines("{name} 0.00 0 -1.57 {a} {b} {c} {d} 1.50 1.60 3.90 1.00 1.50 20.00 -1.55", rows)
        )
        write(f"dota/{stem}.txt", lines("{a} {b} {c} {b} {c} {d} {a} {d} {name} 0", rows))
        write(f"save-txt/{stem}.txt", lines("{k} {unit} {score:.5f}", found[image]))
        shapes = [
            {
                "label": r["name"],
                "shape_type": "rectangle",
                "points": [[float(r[key]) for key in pair] for pair in ("ab", "cd")],
            }
            for r in rows
        ]
        write(
            f"labelme/{stem}.json", json.dumps({"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}, indent=2)
        )
        drawn = lines('<box label="{name}" xtl="{a}" ytl="{b}" xbr="{c}" ybr="{d}" occluded="0"/>', rows)
        cvat.append(f'<image id="{image}" name="{stem}.jpg" width="{WIDTH}" height="{HEIGHT}">\n{drawn}</image>\n')
    names = [category["name"] for category in truth["categories"]]
    labels = "".join(f"<label><name>{name}</name></label>" for name in names)
    write(
        "cvat.xml", f"<annotations><meta><task><labels>{labels}</labels></task></meta>\n{''.join(cvat)}</annotations>"
    )
    write("yolo/data.yaml", f"nc: {len(names)}\nnames: [{', '.join(names)}]\nval: .\n")
    everything, detected = ([row for rows in side.values() for row in rows] for side in (objects, found))
    write("table.csv", "filename,class,xmin,ymin,xmax,ymax\n" + lines("{stem}.jpg,{name},{a},{b},{c},{d}", everything))
    shares = [row | {key: round(float(row[key]) / WIDTH, 6) for key in "abcd"} for row in everything]
    write(
        "open-images.csv",
        "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\n" + lines("{stem},{name},{a},{c},{b},{d},0", shares),
    )
    write("results.jsonl", "".join(json.dumps(row) + "\n" for row in results))
    for name in names:
        write(
            f"by-class/comp4_det_test_{name}.txt",
            lines("{stem} {score:.5f} {a} {b} {c} {d}", [r for r in detected if r["name"] == name]),
        )


def ensure(name: str, root: Path) -> Path:
    """The folder of a data set, made on first use."""
    folder, shape = root / name, SHAPES[name]
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        truth, results = make(shape)
        (folder / "gt.json").write_text(json.dumps(truth, indent=shape.indent))
        (folder / "dt.json").write_text(json.dumps(results, indent=shape.indent))
        if name.startswith("formats"):
            write_formats(folder, truth, results)
        (folder / "done").touch()
    return folder
