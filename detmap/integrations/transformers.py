"""A ``compute_metrics`` for the Transformers ``Trainer``."""

from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Literal, Unpack

from detmap import api
from detmap.data.convert import to_column
from detmap.engine.align import join
from detmap.errors import InputError, Notice, quote
from detmap.integrations import frames
from detmap.integrations.frames import Frame
from detmap.integrations.seen_images import PlacedImage, SeenImage, copy_image, place_images
from detmap.result import Result
from detmap.settings.keywords import EvaluatorKeywords, ProtocolValue, StrPath
from detmap.sides import GroundTruth
from detmap.streaming.collector import Collector
from detmap.streaming.configuration import Configuration, configure
from detmap.streaming.shards import from_all_ranks

ImageProcessor = Any  # that of DETR or its kin: no base class in Transformers declares post_process_object_detection
ModelOutputs = Any  # what the Trainer passes around: a tensor, or tuples of tensors that differ from model to model

_FRAME_WORDS = {"image": "each image", "padded": "the canvas to which its batch is padded"}


class ComputeMetrics:
    """Scores DETR-style models: ``Trainer(compute_metrics=metrics, preprocess_logits_for_metrics=metrics.collect)``.

    Batches are taken in `collect` because the ``Trainer`` cuts every tensor of a short last batch to that batch's
    length before ``compute_metrics`` sees it, and with them an image's boxes.

    Args:
        image_processor: the one that makes the batches. It also turns the model's outputs into boxes.
        frame: what the model's boxes are shares of: the ``"image"``, as a pretrained DETR's are, or the ``"padded"``
            canvas, as the processor's labels are. ``"auto"`` takes the one that clearly fits the objects, and keeps
            it for later evaluations unless the other then clearly fits.
        per_class: also report each class's AP.
        protocol: the benchmark whose rules apply.
        box_format: leave it out. The processor gives ``xyxy``, and any other layout is refused.
        truth: all the ground truth. Objects then come from there, crowds and mask areas included, and not from the
            labels that the image processor made.
        options: those of `Evaluator`, such as ``names=model.config.id2label``. The processor drops the attributes of
            objects, so for ``ignore`` and ``slice_by`` add them to its labels, or give them in `truth`.

    Attributes:
        result: the latest `Result`.
        frame: the frame that was stated or that has clearly fitted; until then ``"auto"``.
    """

    def __init__(
        self,
        image_processor: ImageProcessor,
        *,
        frame: Frame | Literal["auto"] = "auto",
        per_class: bool = False,
        protocol: ProtocolValue | None = None,
        box_format: Literal["xyxy"] | None = None,
        truth: StrPath | GroundTruth | None = None,
        **options: Unpack[EvaluatorKeywords],
    ) -> None:
        """Check the options, and read the ground truth if it is given."""
        if frame not in ("auto", "image", "padded"):
            raise InputError(f'ComputeMetrics: frame is {quote(frame)}. Give "auto", "image" or "padded".')
        self._configuration = configure(options, protocol=protocol, box_format=box_format, truth=truth)
        _check_scores_plain_boxes(self._configuration)
        self._empty_collector = Collector(self._configuration)
        self._processor = image_processor
        self._frame_is_stated = frame != "auto"
        self._per_class = per_class
        self._resized_sizes: dict[tuple[float, float], tuple[int, int]] = {}
        self._batches: list[list[SeenImage]] = []
        self.frame = frame
        self.result: Result | None = None

    def collect(self, outputs: ModelOutputs, labels: Sequence[Mapping[str, object]] | None) -> ModelOutputs:
        """Add a batch, and return one number for each image, so that the ``Trainer`` does not hoard the outputs.

        Without labels there is nothing to score, and the outputs go on to ``Trainer.predict`` as they are.
        """
        if not labels:
            return outputs
        if not all("orig_size" in label for label in labels):
            raise InputError("ComputeMetrics: each image's labels need orig_size, as the image processor writes it.")
        # The losses come first, then the logits and the boxes.
        logits, boxes = [output.float() for output in outputs if getattr(output, "ndim", 0) == 3][:2]
        predictions = self._processor.post_process_object_detection(
            SimpleNamespace(logits=logits, pred_boxes=boxes),
            threshold=0.0,
            target_sizes=[tuple(to_column(label["orig_size"], "orig_size", 2).tolist()) for label in labels],
        )
        has_truth = self._configuration.truth is not None
        batch = [copy_image(prediction, label, has_truth=has_truth) for prediction, label in zip(predictions, labels)]
        if not self._batches:  # what is wrong with every batch should not wait for the last
            images, _ = place_images([batch], self._resize)
            self._collector_of(images, "image")
        self._batches.append(batch)
        return logits.new_zeros(len(labels))

    def __call__(self, evaluation: object, compute_result: bool = True) -> dict[str, float]:
        """Score the batches that were collected, forget them, and return the metrics for the ``Trainer`` to log."""
        if not compute_result:
            return {}
        shards = from_all_ranks(self._batches)  # the Trainer calls this on every rank
        self._batches = []
        batches = [batch for shard in shards for batch in shard]
        if not batches:
            raise InputError("ComputeMetrics: also give the Trainer preprocess_logits_for_metrics=metrics.collect.")

        images, notices = place_images(batches, self._resize)
        frame: Frame = "padded" if self.frame == "padded" else "image"
        frames_differ = any((image.placed.padded != 1).any() for image in images)
        if frames_differ and not self._frame_is_stated:
            frame, notice = self._choose_frame(images)
            notices.append(notice)
        result = self._collector_of(images, frame).score(notices)
        api.warn(result.notices, self._configuration.options.run)
        self.result = result
        return result.flat(per_class=self._per_class)

    def _resize(self, width: float, height: float) -> tuple[int, int]:
        """Find the size to which the processor brings an image, by letting it. Each processor has its own rule."""
        if (width, height) not in self._resized_sizes:
            from PIL import Image

            picture = Image.new("RGB", (int(width), int(height)))
            batch = self._processor(picture, do_pad=False, do_rescale=False, do_normalize=False, return_tensors="pt")
            new_height, new_width = batch["pixel_values"].shape[-2:]
            self._resized_sizes[width, height] = (new_width, new_height)
        return self._resized_sizes[width, height]

    def _collector_of(self, images: Sequence[PlacedImage], frame: Frame) -> Collector:
        """Fill a new collector with some images, whose predictions are read in one frame."""
        truth = self._configuration.truth
        sizes = [image.size_in(truth) for image in images]
        predictions = [image.prediction(frame, size) for image, size in zip(images, sizes)]
        targets = None
        if truth is None:
            targets = [image.target(size) for image, size in zip(images, sizes)]
        collector = self._empty_collector.emptied()
        collector.add(predictions, targets)
        return collector

    def _choose_frame(self, images: Sequence[PlacedImage]) -> tuple[Frame, Notice]:
        """Take the frame that clearly fits, or else the one that last did, or else the better one."""
        votes = self._votes(images)
        if votes.clear:  # fine-tuning on padded labels moves a pretrained model from one frame to the other
            self.frame = votes.leader
        if self.frame != "auto":
            message = (
                f"ComputeMetrics: the model's boxes are read as shares of {_FRAME_WORDS[self.frame]}, which has "
                f'clearly fitted the objects. To state it: frame="{self.frame}".'
            )
            return self.frame, Notice("frame-inferred", message)
        message = (
            "ComputeMetrics: the images are padded, and the model's boxes do not yet show whether they are shares of "
            f'the image or of its canvas. For now they are read as frame="{votes.leader}". To settle it, state frame.'
        )
        return votes.leader, Notice("frame-unclear", message)

    def _votes(self, images: Sequence[PlacedImage]) -> frames.Votes:
        """Hold the predictions, read in each frame, against the objects."""
        sides = self._collector_of(images, "image").assemble()
        padded_detections = self._collector_of(images, "padded").assemble().detections
        joining = self._configuration.options.joining
        in_image = join(sides.truth, sides.detections, joining, sides.protocol)
        in_padded = join(sides.truth, padded_detections, joining, sides.protocol)
        return frames.vote(in_image.truth, in_image.detections, in_padded.detections)


def _check_scores_plain_boxes(configuration: Configuration) -> None:
    """Refuse the options that contradict what the hook puts into its batches."""
    stated_formats = {configuration.predictions.box_format, configuration.targets.box_format}
    if stated_formats - {None, "xyxy"}:
        raise InputError("ComputeMetrics: the model and its processor fix the layout of the boxes. State none.")
    geometry = configuration.predictions.geometry
    if not geometry.is_plain_box:
        raise InputError(f"ComputeMetrics: it scores boxes. For {geometry.name}, use an Evaluator.")
