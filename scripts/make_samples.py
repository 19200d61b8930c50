"""Draw the synthetic data set in data_samples/: images of shapes, their labels, and two simulated detectors.

    python scripts/make_samples.py [FOLDER]

All of it comes from seeded generators, so the order of the draws fixes every file.
"""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

SEED = 7
OCCLUSION_SEED = 8  # a generator of its own, so that the bars have no say in any box or score
WIDTH = 480
HEIGHT = 360
N_IMAGES = 48
N_VALIDATION_IMAGES = 24  # the first ones; the others are the test part
CLASSES = ["circle", "square", "triangle", "diamond", "star"]
FREQUENCIES = [0.32, 0.26, 0.18, 0.14, 0.10]
N_CORNERS = {"circle": 40, "square": 4, "triangle": 3, "diamond": 4, "star": 10}
LOOKS_LIKE = {"circle": "square", "square": "diamond", "triangle": "star", "diamond": "square", "star": "triangle"}

SMALL_AREA = 32**2  # where COCO's small objects end
MISS_RATE = 0.03  # for an object that is not small
DUPLICATE_RATE = 0.2
MOST_IN_A_SPARSE_SCENE = 4  # objects; it gives the manual a field to slice by
MOST_IN_DIM_LIGHT = 52  # the mean of the ground's red, green and blue, which are drawn from 35 to 69
OCCLUSION_RATE = 0.12
OCCLUSION_RATE_IF_MISSED = 0.55  # by the first model, which so does worse on occluded objects, as a real one would
BAR_SPAN = (0.35, 0.65)  # the part of an occluded object's height that its bar hides
BAR_COLOR = (15, 15, 15)
OVERSAMPLING = 2  # a picture is drawn larger and then reduced, which smooths its edges
N_COLORS = 48  # a palette keeps the files small

Box = list[int]  # left, top, width, height
Color = tuple[int, ...]  # red, green, blue
JsonObject = dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Model:
    """The habits of a simulated detector.

    Attributes:
        stray: how far its boxes stray, as a share of their size.
        confusion_rates: how often it takes each class for the one that it looks like.
        small_miss_rate: how often it misses a small object.
    """

    stray: float
    confusion_rates: dict[str, float]
    small_miss_rate: float


MODELS = {
    "model_a": Model(stray=0.075, confusion_rates=dict.fromkeys(CLASSES, 0.14) | {"star": 0.05}, small_miss_rate=0.35),
    "model_b": Model(stray=0.050, confusion_rates=dict.fromkeys(CLASSES, 0.05) | {"star": 0.75}, small_miss_rate=0.12),
}


@dataclass(frozen=True, kw_only=True)
class Object:
    """A shape that fills its box. If it is occluded, a bar lies across it."""

    class_name: str
    box: Box
    occluded: bool = False

    def outline(self) -> list[float]:
        """Return the polygon as x, y, x, y, ... in pixels."""
        n_corners = N_CORNERS[self.class_name]
        angles = np.linspace(0, 2 * np.pi, n_corners, endpoint=False)
        if self.class_name == "square":
            angles += np.pi / 4
        radii = np.ones(n_corners)
        if self.class_name == "star":
            radii[1::2] = 0.45
        points = np.column_stack([np.sin(angles) * radii, -np.cos(angles) * radii])
        shares = (points - points.min(axis=0)) / np.ptp(points, axis=0)
        return (shares * self.box[2:] + self.box[:2]).round(1).ravel().tolist()

    def area(self) -> float:
        """Measure the polygon by the shoelace formula."""
        outline = self.outline()
        x = np.array(outline[::2])
        y = np.array(outline[1::2])
        return round(abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2, 1)


def class_id(class_name: str) -> int:
    """Return a class's COCO id. They count from 1."""
    return CLASSES.index(class_name) + 1


def random_box(rng: np.random.Generator) -> Box:
    """Draw a roughly square box inside the image. Small ones are the more common."""
    side = np.exp(rng.uniform(np.log(18), np.log(160)))
    size = (side * rng.uniform(0.85, 1.15, 2)).astype(int)
    corner = (rng.random(2) * ([WIDTH, HEIGHT] - size)).astype(int)
    return corner.tolist() + size.tolist()


def are_apart(first: Box, second: Box) -> bool:
    """Tell whether there is a gap between two boxes along either axis."""
    return any(
        first[axis] > second[axis] + second[axis + 2] or second[axis] > first[axis] + first[axis + 2] for axis in (0, 1)
    )


def place_objects(rng: np.random.Generator) -> list[Object]:
    """Scatter up to 13 objects that do not touch."""
    objects: list[Object] = []
    for _ in range(rng.integers(0, 14)):
        box = random_box(rng)
        if all(are_apart(box, other.box) for other in objects):
            class_name = str(rng.choice(CLASSES, p=FREQUENCIES))
            objects.append(Object(class_name=class_name, box=box))
    return objects


def choose_colors(rng: np.random.Generator, n_objects: int) -> tuple[Color, list[Color]]:
    """Draw a dark colour for the ground, and a light grey for each object."""
    ground = tuple(rng.integers(35, 70, 3).tolist())
    colors = []
    for _ in range(n_objects):
        tint = rng.integers(-25, 25, 3)
        color = tint + rng.integers(115, 170)
        colors.append(tuple(color.tolist()))
    return ground, colors


def with_occlusion(rng: np.random.Generator, shape: Object, detections: list[JsonObject]) -> Object:
    """Decide whether an object is occluded. That is likelier if no detection has its centre in the object's box."""
    boxes = np.array([detection["bbox"] for detection in detections])
    centres = boxes[:, :2] + boxes[:, 2:] / 2
    offsets = centres - shape.box[:2]
    is_detected = ((offsets >= 0) & (offsets <= shape.box[2:])).all(axis=1).any()
    rate = OCCLUSION_RATE if is_detected else OCCLUSION_RATE_IF_MISSED
    return replace(shape, occluded=bool(rng.random() < rate))


def save_picture(objects: list[Object], ground: Color, colors: list[Color], path: Path) -> None:
    """Paint the objects on the ground, with a bar across each one that is occluded."""
    picture = Image.new("RGB", (OVERSAMPLING * WIDTH, OVERSAMPLING * HEIGHT), ground)
    canvas = ImageDraw.Draw(picture)
    for shape, color in zip(objects, colors):
        canvas.polygon([OVERSAMPLING * value for value in shape.outline()], fill=color)
        if shape.occluded:
            left, top, width, height = shape.box
            bar = [left, top + BAR_SPAN[0] * height, left + width, top + BAR_SPAN[1] * height]
            canvas.rectangle([OVERSAMPLING * value for value in bar], fill=BAR_COLOR)
    picture.reduce(OVERSAMPLING).quantize(N_COLORS).save(path, optimize=True)


def detect(rng: np.random.Generator, objects: list[Object], model: Model) -> list[JsonObject]:
    """Simulate a model on one image: most objects, some of them twice, and a few boxes of background."""
    detections = []
    for shape in objects:
        is_small = shape.box[2] * shape.box[3] < SMALL_AREA
        miss_rate = model.small_miss_rate if is_small else MISS_RATE
        if rng.random() < miss_rate:
            continue
        has_duplicate = rng.random() < DUPLICATE_RATE
        detections.append(detection_near(rng, shape, model, is_duplicate=False))
        if has_duplicate:
            detections.append(detection_near(rng, shape, model, is_duplicate=True))
    for _ in range(rng.integers(1, 5)):
        class_name = rng.choice(CLASSES)
        box = np.array(random_box(rng))
        detections.append(detection_record(class_name, box, score=rng.beta(1, 6)))
    return detections


def detection_near(rng: np.random.Generator, shape: Object, model: Model, *, is_duplicate: bool) -> JsonObject:
    """Detect one object. The further the box strays, the lower its score. A duplicate is worse in both."""
    stray = model.stray * rng.uniform(0.3, 2)
    if is_duplicate:
        stray *= 2
    errors = rng.normal(0, stray, 4)
    box = np.maximum(shape.box + errors * np.tile(shape.box[2:], 2), [0, 0, 2, 2])

    score = 0.97 - 1.3 * np.abs(errors).sum() * rng.uniform(0.3, 1)
    if is_duplicate:
        score -= 0.3
    class_name = shape.class_name
    if rng.random() < model.confusion_rates[class_name]:
        class_name = LOOKS_LIKE[class_name]
    return detection_record(class_name, box, score=np.clip(score, 0.05, 1) * rng.uniform(0.8, 1))


def detection_record(class_name: str, box: np.ndarray, score: float) -> JsonObject:
    """Make a COCO result, all but its image."""
    return {"category_id": class_id(class_name), "bbox": box.round(1).tolist(), "score": round(float(score), 5)}


def voc_xml(file_name: str, objects: list[Object]) -> str:
    """Return one image's labels as Pascal VOC has them."""
    lines = [f"<filename>{file_name}</filename>", f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
    for shape in objects:
        left, top, width, height = shape.box
        box = f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{left + width}</xmax><ymax>{top + height}</ymax>"
        flags = f"<difficult>0</difficult><occluded>{shape.occluded:d}</occluded>"
        lines.append(f"<object><name>{shape.class_name}</name>{flags}<bndbox>{box}</bndbox></object>")
    return "<annotation>\n" + "".join(f"  {line}\n" for line in lines) + "</annotation>\n"


def json_list(records: list[JsonObject]) -> str:
    """Return a JSON list with one record on each line."""
    return "[\n" + ",\n".join(json.dumps(record) for record in records) + "\n]"


def save_truth(folder: Path, images: list[JsonObject], annotations: list[JsonObject]) -> None:
    """Write the COCO file, and the list of class names."""
    categories: list[JsonObject] = [{"id": class_id(name), "name": name} for name in CLASSES]
    sections = {"images": images, "categories": categories, "annotations": annotations}
    body = ",\n".join(f'"{key}": {json_list(records)}' for key, records in sections.items())
    (folder / "truth.json").write_text(f'{{"info": {{"description": "Synthetic shapes"}},\n{body}}}\n')
    (folder / "names.txt").write_text("".join(f"{class_id(name)}: {name}\n" for name in CLASSES))


def save_image_lists(folder: Path, light_by_image: dict[str, str]) -> None:
    """Write the table of each image's light, and the lists of validation and test images."""
    rows = [f"{file_name},{light}\n" for file_name, light in light_by_image.items()]
    (folder / "conditions.csv").write_text("image,light\n" + "".join(rows))
    lines = [f"{file_name}\n" for file_name in light_by_image]
    (folder / "val_images.txt").write_text("".join(lines[:N_VALIDATION_IMAGES]))
    (folder / "test_images.txt").write_text("".join(lines[N_VALIDATION_IMAGES:]))


def make_samples(folder: Path) -> None:
    """Write the whole data set into a folder."""
    rng = np.random.default_rng(SEED)
    occlusion_rng = np.random.default_rng(OCCLUSION_SEED)
    (folder / "images").mkdir(parents=True, exist_ok=True)
    (folder / "voc").mkdir(exist_ok=True)
    images: list[JsonObject] = []
    annotations: list[JsonObject] = []
    results: dict[str, list[JsonObject]] = {name: [] for name in MODELS}
    light_by_image: dict[str, str] = {}

    for image_id in range(1, N_IMAGES + 1):
        file_name = f"{image_id:03d}.png"
        objects = place_objects(rng)
        ground, colors = choose_colors(rng, len(objects))
        detections = {name: detect(rng, objects, model) for name, model in MODELS.items()}
        objects = [with_occlusion(occlusion_rng, shape, detections["model_a"]) for shape in objects]

        save_picture(objects, ground, colors, folder / "images" / file_name)
        light_by_image[file_name] = "bright" if np.mean(ground) > MOST_IN_DIM_LIGHT else "dim"
        (folder / "voc" / file_name).with_suffix(".xml").write_text(voc_xml(file_name, objects))
        scene = "busy" if len(objects) > MOST_IN_A_SPARSE_SCENE else "sparse"
        images.append({"id": image_id, "file_name": file_name, "width": WIDTH, "height": HEIGHT, "scene": scene})
        for shape in objects:
            ids = {"id": len(annotations) + 1, "image_id": image_id, "category_id": class_id(shape.class_name)}
            annotations.append(
                {**ids, "bbox": shape.box, "area": shape.area(), "iscrowd": 0, "occluded": shape.occluded}
            )
        for name, records in detections.items():
            results[name] += [{"image_id": image_id, **record} for record in records]

    save_truth(folder, images, annotations)
    save_image_lists(folder, light_by_image)
    for name, records in results.items():
        (folder / f"{name}.json").write_text(json_list(records) + "\n")


if __name__ == "__main__":
    make_samples(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "data_samples")
