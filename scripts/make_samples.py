"""Draw the synthetic data set in data_samples/: images of shapes, their labels, and two simulated detectors.

python scripts/make_samples.py [FOLDER]
"""

import json
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT, IMAGES = 480, 360, 48
CLASSES = ["circle", "square", "triangle", "diamond", "star"]
FREQUENCY = [0.32, 0.26, 0.18, 0.14, 0.10]
LOOKS_LIKE = {"circle": "square", "square": "diamond", "triangle": "star", "diamond": "square", "star": "triangle"}
# How far a model's boxes stray, how often it confuses each class, and how often it misses a small object.
MODELS = {
    "model_a": (0.075, dict.fromkeys(CLASSES, 0.14) | {"star": 0.05}, 0.35),
    "model_b": (0.050, dict.fromkeys(CLASSES, 0.05) | {"star": 0.75}, 0.12),
}


def outline(shape: str, box: list[int]) -> list[float]:
    corners = {"circle": 40, "square": 4, "triangle": 3, "diamond": 4, "star": 10}[shape]
    angle = np.linspace(0, 2 * np.pi, corners, endpoint=False) + np.pi / 4 * (shape == "square")
    radius = np.where(np.arange(corners) % 2, 0.45, 1) if shape == "star" else 1
    points = np.column_stack([np.sin(angle) * radius, -np.cos(angle) * radius])
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return (unit * box[2:] + box[:2]).round(1).ravel().tolist()


def polygon_area(points: list[float]) -> float:
    x, y = np.array(points[::2]), np.array(points[1::2])
    return round(abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2, 1)


def random_box(rng: np.random.Generator) -> list[int]:
    size = (np.exp(rng.uniform(np.log(18), np.log(160))) * rng.uniform(0.85, 1.15, 2)).astype(int)
    return [*(rng.random(2) * ([WIDTH, HEIGHT] - size)).astype(int).tolist(), *size.tolist()]


def apart(box: list[int], other: list[int]) -> bool:
    return any(box[i] > other[i] + other[i + 2] or other[i] > box[i] + box[i + 2] for i in (0, 1))


def place_objects(rng: np.random.Generator) -> list[tuple[str, list[int]]]:
    objects: list[tuple[str, list[int]]] = []
    for _ in range(rng.integers(0, 14)):
        box = random_box(rng)
        if all(apart(box, other) for _, other in objects):
            objects.append((str(rng.choice(CLASSES, p=FREQUENCY)), box))
    return objects


def draw(rng: np.random.Generator, objects: list[tuple[str, list[int]]], path: Path) -> None:
    picture = Image.new("RGB", (2 * WIDTH, 2 * HEIGHT), tuple(rng.integers(35, 70, 3).tolist()))
    for shape, box in objects:
        color = tuple((rng.integers(-25, 25, 3) + rng.integers(115, 170)).tolist())
        ImageDraw.Draw(picture).polygon([2 * value for value in outline(shape, box)], fill=color)
    picture.reduce(2).quantize(48).save(path, optimize=True)


def detect(rng: np.random.Generator, objects: list[tuple[str, list[int]]], model: str) -> list[tuple]:
    stray, confusion, small_misses = MODELS[model]
    found = []
    for shape, box in objects:
        if rng.random() < (small_misses if box[2] * box[3] < 32**2 else 0.03):
            continue
        for repeat in range(1 + (rng.random() < 0.2)):
            error = rng.normal(0, stray * rng.uniform(0.3, 2) * (1 + repeat), 4)
            score = np.clip(0.97 - 1.3 * np.abs(error).sum() * rng.uniform(0.3, 1) - 0.3 * repeat, 0.05, 1)
            name = LOOKS_LIKE[shape] if rng.random() < confusion[shape] else shape
            found.append((name, np.maximum(box + error * (box[2:] * 2), [0, 0, 2, 2]), score * rng.uniform(0.8, 1)))
    found += [(rng.choice(CLASSES), np.array(random_box(rng)), rng.beta(1, 6)) for _ in range(rng.integers(1, 5))]
    return [(CLASSES.index(name) + 1, box.round(1).tolist(), round(float(score), 5)) for name, box, score in found]


def voc_xml(name: str, objects: list[tuple[str, list[int]]]) -> str:
    lines = [f"<filename>{name}</filename>", f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
    for shape, (x, y, width, height) in objects:
        box = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
        lines.append(f"<object><name>{shape}</name><difficult>0</difficult><bndbox>{box}</bndbox></object>")
    return "<annotation>\n" + "".join(f"  {line}\n" for line in lines) + "</annotation>\n"


def json_lines(records: list[dict]) -> str:
    return "[\n" + ",\n".join(json.dumps(record) for record in records) + "\n]"


def main(folder: Path) -> None:
    rng = np.random.default_rng(7)
    for part in ("images", "voc"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    images, annotations, results = [], [], {model: [] for model in MODELS}
    for image_id in range(1, IMAGES + 1):
        name, objects = f"{image_id:03d}.png", place_objects(rng)
        draw(rng, objects, folder / "images" / name)
        (folder / "voc" / name).with_suffix(".xml").write_text(voc_xml(name, objects))
        scene = "busy" if len(objects) > 4 else "sparse"
        images.append({"id": image_id, "file_name": name, "width": WIDTH, "height": HEIGHT, "scene": scene})
        for shape, box in objects:
            record = {"id": len(annotations) + 1, "image_id": image_id, "category_id": CLASSES.index(shape) + 1}
            annotations.append(record | {"bbox": box, "area": polygon_area(outline(shape, box)), "iscrowd": 0})
        for model, records in results.items():
            for label, box, score in detect(rng, objects, model):
                records.append({"image_id": image_id, "category_id": label, "bbox": box, "score": score})
    categories = [{"id": index + 1, "name": name} for index, name in enumerate(CLASSES)]
    sections = {"images": images, "categories": categories, "annotations": annotations}
    body = ",\n".join(f'"{key}": {json_lines(records)}' for key, records in sections.items())
    (folder / "truth.json").write_text(f'{{"info": {{"description": "Synthetic shapes"}},\n{body}}}\n')
    (folder / "names.txt").write_text("".join(f"{category['id']}: {category['name']}\n" for category in categories))
    for model, records in results.items():
        (folder / f"{model}.json").write_text(json_lines(records) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "data_samples")
