"""The Transformers hook in a real Trainer, with real processors that pad images of unequal shape."""

import warnings

import numpy as np
import pytest
from PIL import Image
from support import codes, datasets, optional, oracles, save

from detmap import DetmapWarning, InputError

torch = optional("torch")
transformers = optional("transformers")

from detmap.integrations.transformers import ComputeMetrics  # noqa: E402

SIZES = [(320, 160), (150, 300), (240, 240), (333, 217), (120, 400), (400, 130), (200, 260)]  # width, height
IMAGE_IDS = range(len(SIZES))
N_CLASSES = 3
N_QUERIES = 4
RESIZE = {"shortest_edge": 64, "longest_edge": 128}
SQUARE = {"height": 144, "width": 144}


def random_data():
    """Make three objects in each image, and the results of a model that finds each loosely and adds a false alarm."""
    rng = np.random.default_rng(0)
    objects = []
    results = []
    for image_id, size in enumerate(SIZES):
        for query in range(N_QUERIES):
            box = np.concatenate([rng.uniform(0.1, 0.5, 2), rng.uniform(0.15, 0.45, 2)]) * np.tile(size, 2)
            row = {"image_id": image_id, "category_id": query % N_CLASSES}
            if query < N_CLASSES:
                objects.append(row | {"bbox": box.tolist(), "area": box[2] * box[3]})
            loose = box + rng.normal(0, 0.05, 4) * np.tile(box[2:], 2)
            results.append(row | {"bbox": loose.tolist(), "score": rng.uniform(0.4, 0.99)})
    truth = datasets.coco(IMAGE_IDS, objects, range(N_CLASSES))
    for record, (width, height) in zip(truth["images"], SIZES):
        record.update(width=width, height=height)
    return truth, results


TRUTH, RESULTS = random_data()
EXPECTED = {name: value for name, value in oracles.figures(oracles.pycocotools(TRUTH, RESULTS).stats).items() if value}


class Detector(torch.nn.Module):
    """Reports RESULTS as shares of the image, as a pretrained DETR does, or of the canvas, as its labels are."""

    def __init__(self, frame, *, sigmoid=False):
        super().__init__()
        self.frame = frame
        self.sigmoid = sigmoid
        self.weight = torch.nn.Parameter(torch.ones(1))

    def forward(self, pixel_values, pixel_mask, image_ids, labels=None):
        logits = torch.full((len(image_ids), N_QUERIES, N_CLASSES + 1), -30.0)
        boxes = torch.zeros(len(image_ids), N_QUERIES, 4)
        for position, image_id in enumerate(image_ids.tolist()):
            mask = pixel_mask[position].float()
            filled = np.array([mask[0].mean(), mask[:, 0].mean()])
            scale = {"image": 1, "padded": filled, "neither": 0.01}[self.frame] / np.array(SIZES[image_id])
            for query, row in enumerate(row for row in RESULTS if row["image_id"] == image_id):
                left, top, width, height = row["bbox"]
                centred = [left + width / 2, top + height / 2, width, height]
                boxes[position, query] = torch.tensor(centred * np.tile(scale, 2))
                logits[position, query, row["category_id"]] = np.log(row["score"] / (1 - row["score"]))
        if self.sigmoid:
            logits = logits[..., :N_CLASSES]
        else:
            logits[..., N_CLASSES] = 0
        outputs = {"logits": logits, "pred_boxes": boxes}
        return outputs if labels is None else {"loss": self.weight.sum()} | outputs


def annotations_of(image_id):
    return {"image_id": image_id, "annotations": [row for row in TRUTH["annotations"] if row["image_id"] == image_id]}


def collator(processor, *, annotate=annotations_of, shrink=1, **overrides):
    def collate(image_ids):
        pictures = [Image.new("RGB", [side // shrink for side in SIZES[image_id]]) for image_id in image_ids]
        annotations = None if annotate is None else list(map(annotate, image_ids))
        batch = processor(pictures, annotations=annotations, return_tensors="pt", **overrides)
        unpadded = torch.ones_like(batch["pixel_values"][:, 0])
        return {"pixel_mask": unpadded, **batch, "image_ids": torch.tensor(image_ids)}

    return collate


@pytest.fixture
def trainer(tmp_path):
    def build(model, metrics, collate, batch_size=3, image_ids=IMAGE_IDS):
        arguments = transformers.TrainingArguments(
            tmp_path,
            per_device_eval_batch_size=batch_size,
            eval_do_concat_batches=False,
            remove_unused_columns=False,
            label_names=["labels"],
            use_cpu=True,
            disable_tqdm=True,
            report_to=[],
        )
        return transformers.Trainer(
            model,
            arguments,
            data_collator=collate,
            eval_dataset=list(image_ids),
            compute_metrics=metrics,
            preprocess_logits_for_metrics=metrics.collect,
        )

    return build


def assert_right(logged):
    assert 0.3 < EXPECTED["mAP"] < 0.9
    assert {name: logged[f"eval_{name}"] for name in EXPECTED} == pytest.approx(EXPECTED, abs=1e-12)


@pytest.mark.parametrize("frame", ["image", "padded"])
@pytest.mark.parametrize("with_truth", [False, True])
@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(("batch_size", "pad_size"), [(1, None), (3, None), (8, None), (1, SQUARE), (4, SQUARE)])
def test_both_frames_at_any_batch_size(frame, with_truth, stated, batch_size, pad_size, trainer, tmp_path):
    processor = transformers.DetrImageProcessor(size=RESIZE, pad_size=pad_size)
    truth = save(tmp_path / "truth.json", TRUTH) if with_truth else None
    metrics = ComputeMetrics(processor, frame=frame if stated else "auto", truth=truth)
    assert_right(trainer(Detector(frame), metrics, collator(processor), batch_size).evaluate())
    guessed = not stated and (batch_size > 1 or pad_size)
    assert codes(metrics.result) == (["frame-inferred"] if guessed else [])


@pytest.mark.parametrize("frame", ["image", "padded"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("DetrImageProcessorPil", {"size": RESIZE}),
        ("DetrImageProcessor", {"do_resize": False}),
        ("DetrImageProcessor", {"size": {"max_height": 144, "max_width": 144}, "pad_size": SQUARE}),
        ("YolosImageProcessor", {"size": RESIZE}),  # it rounds sizes down to multiples of 16
        ("YolosImageProcessorPil", {"size": RESIZE}),
        ("ConditionalDetrImageProcessor", {"size": RESIZE}),
        ("DeformableDetrImageProcessor", {"size": RESIZE}),
        ("RTDetrImageProcessor", {"size": SQUARE}),  # it stretches, and does not pad
        ("RTDetrImageProcessor", {"size": RESIZE, "do_pad": True}),
    ],
)
def test_the_processors_of_detr_and_its_kin(name, settings, frame, trainer):
    processor = getattr(transformers, name)(**settings)
    model = Detector(frame, sigmoid=not name.startswith(("Detr", "Yolos")))
    assert_right(trainer(model, ComputeMetrics(processor), collator(processor)).evaluate())


@pytest.mark.parametrize("frame", ["image", "padded"])
@pytest.mark.parametrize(
    ("overrides", "estimated"),
    [
        ({"pad_size": SQUARE}, False),
        ({"do_resize": False}, False),
        ({"size": {"shortest_edge": 128, "longest_edge": 256}}, True),
        ({"size": {"shortest_edge": 32, "longest_edge": 64}}, True),
    ],
)
def test_a_processor_called_with_other_settings(overrides, estimated, frame, trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    metrics = ComputeMetrics(processor)
    logged = trainer(Detector(frame), metrics, collator(processor, **overrides)).evaluate()
    assert logged["eval_mAP"] == pytest.approx(EXPECTED["mAP"], abs=0.02 if estimated else 1e-12)
    assert ("padding-estimated" in codes(metrics.result)) == estimated


@pytest.mark.parametrize("frame", ["image", "padded"])
def test_a_collate_function_that_pads_and_leaves_the_labels(frame, trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)

    def collate(image_ids):
        alone = [collator(processor)([image_id]) for image_id in image_ids]
        canvas = np.max([batch["pixel_values"].shape[-2:] for batch in alone], axis=0).tolist()
        padded = [processor.pad(batch["pixel_values"][0], tuple(canvas)) for batch in alone]
        return {
            "pixel_values": torch.stack([pixels for pixels, _, _ in padded]),
            "pixel_mask": torch.stack([mask for _, mask, _ in padded]),
            "labels": [batch["labels"][0] for batch in alone],
            "image_ids": torch.tensor(image_ids),
        }

    assert_right(trainer(Detector(frame), ComputeMetrics(processor), collate).evaluate())


@pytest.mark.parametrize("shrink", [1, 2])
def test_the_ground_truth_alone_tells_the_frame_and_the_size(shrink, trainer, tmp_path):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    metrics = ComputeMetrics(processor, truth=save(tmp_path / "truth.json", TRUTH))
    collate = collator(processor, annotate=lambda image_id: {"image_id": image_id, "annotations": []}, shrink=shrink)
    assert_right(trainer(Detector("padded"), metrics, collate).evaluate())


def test_a_frame_is_kept_until_the_other_clearly_fits(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    metrics = ComputeMetrics(processor)
    model = Detector("neither")
    evaluate = trainer(model, metrics, collator(processor)).evaluate
    assert evaluate()["eval_mAP"] == 0
    assert (metrics.frame, codes(metrics.result)[-1]) == ("auto", "frame-unclear")
    for answered, kept in [("padded", "padded"), ("neither", "padded"), ("image", "image")]:
        model.frame = answered
        with pytest.warns(DetmapWarning, match=f'frame="{kept}"'):
            logged = evaluate()
        assert metrics.frame == kept
    assert_right(logged)


def test_a_stated_frame_is_not_overruled(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE, pad_size=SQUARE)
    metrics = ComputeMetrics(processor, frame="image")
    assert trainer(Detector("padded"), metrics, collator(processor)).evaluate()["eval_mAP"] < 0.1


def test_an_image_that_comes_again_on_another_canvas_counts_once(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    metrics = ComputeMetrics(processor, frame="padded")
    with warnings.catch_warnings():
        warnings.simplefilter("error", DetmapWarning)
        assert_right(trainer(Detector("padded"), metrics, collator(processor), 3, [*range(7), 3, 0]).evaluate())


def test_one_id_for_all_images_is_refused(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    collate = collator(processor, annotate=lambda image_id: annotations_of(image_id) | {"image_id": 0})
    with pytest.raises(InputError, match="Image 0 came before"):
        trainer(Detector("image"), ComputeMetrics(processor), collate).evaluate()


def test_a_class_map(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    metrics = ComputeMetrics(processor, names=["car", "truck", "tree"], class_map="truck=car,tree=")

    def mapped(rows):
        return [row | {"category_id": 0} for row in rows if row["category_id"] != 2]

    expected = oracles.pycocotools(TRUTH | {"annotations": mapped(TRUTH["annotations"])}, mapped(RESULTS)).stats[0]
    logged = trainer(Detector("padded"), metrics, collator(processor)).evaluate()
    assert logged["eval_mAP"] == pytest.approx(expected, abs=1e-12) != EXPECTED["mAP"]


@pytest.mark.parametrize("with_truth", [False, True])
def test_attributes_and_fields_are_passed_on(with_truth, trainer, tmp_path):
    # The objects of class 2 are the occluded ones, and the images from 4 on are those taken at night.
    processor = transformers.DetrImageProcessor(size=RESIZE)
    truth = None
    if with_truth:
        objects = [row | {"attributes": {"occluded": int(row["category_id"] == 2)}} for row in TRUTH["annotations"]]
        records = [record | {"night": int(record["id"] >= 4)} for record in TRUTH["images"]]
        truth = save(tmp_path / "truth.json", TRUTH | {"annotations": objects, "images": records})

    def collate(image_ids):
        batch = collator(processor)(image_ids)
        if not with_truth:
            for image_id, label in zip(image_ids, batch["labels"]):
                label["occluded"] = (label["class_labels"] == 2).long()
                label["night"] = torch.tensor(int(image_id >= 4))
        return batch

    def by_pycocotools(**params):
        return pytest.approx(oracles.pycocotools(TRUTH, RESULTS, **params).stats[0], abs=1e-12)

    ignoring = ComputeMetrics(processor, frame="image", truth=truth, ignore="occluded=1")
    assert trainer(Detector("image"), ignoring, collate).evaluate()["eval_mAP"] == by_pycocotools(catIds=[0, 1])

    slicing = ComputeMetrics(processor, frame="image", truth=truth, slice_by=["occluded", "night"])
    assert_right(trainer(Detector("image"), slicing, collate).evaluate())
    by_object = [row["metrics"]["mAP"] for row in slicing.result.slices("occluded")]
    by_image = [row["metrics"]["mAP"] for row in slicing.result.slices("night")]
    assert by_object == [by_pycocotools(catIds=[0, 1]), by_pycocotools(catIds=[2])]
    assert by_image == [by_pycocotools(imgIds=[0, 1, 2, 3]), by_pycocotools(imgIds=[4, 5, 6])]


def test_predict_without_labels_gives_the_outputs(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE)
    unlabelled = trainer(Detector("image"), ComputeMetrics(processor), collator(processor, annotate=None), 8)
    ((logits, boxes),) = unlabelled.predict(list(range(7))).predictions
    assert (logits.shape, boxes.shape) == ((7, N_QUERIES, N_CLASSES + 1), (7, N_QUERIES, 4))


def test_labels_in_pixels_are_refused(trainer):
    processor = transformers.DetrImageProcessor(size=RESIZE, do_convert_annotations=False)
    with pytest.raises(InputError, match="do_convert_annotations"):
        trainer(Detector("image"), ComputeMetrics(processor), collator(processor)).evaluate()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"frame": "canvas"}, "frame is 'canvas'"),
        ({"box_format": "xywh"}, "layout"),
        ({"truth_boxes": "cxcywh"}, "layout"),
        ({"iou_type": "segm"}, "scores boxes"),
    ],
)
def test_options_that_cannot_apply_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        ComputeMetrics(transformers.DetrImageProcessor(), **options)
