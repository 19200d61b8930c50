"""The work behind `Evaluator` and the framework hooks: check and keep the batches of one epoch, and score them."""

import warnings
from collections.abc import Iterable
from contextlib import suppress

from detmap import pipeline
from detmap._base import parallel
from detmap._base.wrappers.batches import RowBuffer
from detmap.engine.align import align
from detmap.engine.matching import match
from detmap.errors import DetmapWarning, InputError, Notice, count, first_few
from detmap.memory.items import stated_size
from detmap.memory.packing import pack_predictions, pack_targets
from detmap.metrics import Evaluation
from detmap.result import Result, save_outputs
from detmap.settings.options import Options
from detmap.streaming import checks
from detmap.streaming.assembly import Assembled, assemble
from detmap.streaming.configuration import Configuration
from detmap.streaming.entries import Entries, check_numbered_alike, read_entries
from detmap.streaming.identity import image_keys
from detmap.streaming.rehearsal import Rehearsal
from detmap.streaming.repeats import notice_repeats
from detmap.streaming.shards import Overlaps, from_all_ranks
from detmap.streaming.store import Batch, Image, Key, Store

_NO_RESET = (
    "update() follows compute() with no reset(), so these images join the earlier ones. Call reset() between epochs. "
    "To compute in the middle of one, give each image its image_id."
)


class Collector:
    """The images of one epoch, under a configuration that many collectors may share."""

    def __init__(self, configuration: Configuration, rehearsal: Rehearsal | None = None) -> None:
        """Start with no images. What an earlier epoch's `rehearsal` has passed is not tried again."""
        self.configuration = configuration
        self.store = Store()
        self._rehearsal = rehearsal or Rehearsal(configuration)
        self._just_scored = False
        self._start_buffers()

    def emptied(self) -> "Collector":
        """Return a collector for another epoch. It shares any ground truth that was given once."""
        return Collector(self.configuration, self._rehearsal)

    def add(self, given_predictions: object, given_targets: object) -> None:
        """Check a batch and keep its images, or raise and keep none. Warn if a reset seems to be forgotten."""
        self.keep(self.checked(given_predictions, given_targets))

    def checked(self, given_predictions: object, given_targets: object) -> list[tuple[Key, Image]]:
        """Check a batch, and return its images without keeping them."""
        configuration = self.configuration
        if given_targets is not None and configuration.truth is not None:
            raise InputError("Give either targets to update, or truth= to the Evaluator, and not both.")
        predictions = read_entries(
            given_predictions, "prediction", configuration.predictions, configuration, alone=given_targets is None
        )
        targets = None
        if given_targets is not None:
            targets = read_entries(given_targets, "target", configuration.targets, configuration)
            check_numbered_alike(predictions, targets, configuration)
        if configuration.truth is None:
            checks.check_targets_are_given_alike(predictions.items, self.store, has_targets=targets is not None)
            if targets is None:
                checks.check_classes_stay(configuration)
        batch = self._pack(predictions, targets)

        beside = (targets or predictions).items
        images = []
        for position, key in enumerate(image_keys(predictions.items, beside, configuration.truth)):
            size = stated_size(predictions.items[position], beside[position], position)
            images.append((key, Image(batch=batch, position=position, size=size)))
        configuration.size_check.check(batch, images)
        if targets is not None or configuration.truth is not None:
            self._rehearsal.check(batch, images)
        return images

    def keep(self, images: list[tuple[Key, Image]]) -> None:
        """Keep the images of a checked batch, or raise and keep none. Warn if a reset seems to be forgotten."""
        n_expected = len(self.store.images) + len(images)
        replaced = self.store.add(images, latest_wins=True)
        if len(self.store.images) < n_expected:  # a buffer is freed only whole, so repeats must not pile up in one
            self._start_buffers()
        if replaced:
            self._warn(
                f"{count(len(replaced), 'image')} came again with other predictions ({first_few(replaced)}), and the "
                "latest are used. Call reset() between epochs."
            )
        if self._just_scored and images:
            self._just_scored = False
            if not self.store.has_ids:
                self._warn(_NO_RESET)

    def merge(self, others: Iterable["Collector"]) -> None:
        """Add the images of other collectors, or raise and add none."""
        self.store.add([entry for other in others for entry in other.store.images.items()])

    def gather(self, process_group: object) -> None:
        """Replace the images by those of all ``torch.distributed`` ranks, in the same order on each."""
        shards = from_all_ranks(self.store.images, process_group)
        gathered = Store()
        gathered.add(entry for shard in shards for entry in shard.items())
        self.store = gathered

    @property
    def lacks_truth(self) -> bool:
        """Whether any image has predictions alone, as those of a test set do."""
        images = self.store.images.values()
        return self.configuration.truth is None and any(image.batch.targets is None for image in images)

    def assemble(self) -> Assembled:
        """Join all that was added. There must be an image."""
        if self.lacks_truth:
            raise InputError(
                "Predictions came without targets, so they can be saved with save_detections(), but not scored. "
                "To score them, give either targets to update, or truth= to the Evaluator."
            )
        return assemble(self.store, self.configuration)

    def find_overlaps(self) -> None:
        """Find and keep the overlaps of the predictions with their objects, if this shard alone can tell them."""
        configuration = self.configuration
        if configuration.classes_are_open or not configuration.has_usual_scores or not self.store.images:
            return
        with parallel.using(configuration.options.run.threads), suppress(InputError):  # `score` judges the whole
            assembled = self.assemble()
            aligned = align(assembled.truth, assembled.detections, configuration.joining_of_a_part, assembled.protocol)
            self.store.set_overlaps(Overlaps.of(match(aligned), len(assembled.detections)))

    def score(self, notices: Iterable[Notice] = ()) -> Result:
        """Score all that was added, and write the outputs. `notices` are a hook's, on how it made the batches."""
        evaluation = self.evaluate(notices)
        options = self._options_for_scoring()
        with parallel.using(options.run.threads):
            result = Result(evaluation, options)
            save_outputs(result, self.configuration.options)
        return result

    def evaluate(self, notices: Iterable[Notice] = ()) -> Evaluation:
        """Match and measure all that was added, and check how the sides meet."""
        if not self.store.images:
            raise InputError("The evaluator has seen no images. Call update() before compute().")
        options = self._options_for_scoring()
        with parallel.using(options.run.threads):
            assembled = self.assemble()
            overlaps = self.store.overlaps()
            evaluation = pipeline.score(
                assembled.truth,
                assembled.detections,
                assembled.protocol,
                options,
                may_refuse=False,
                known_pairs=None if overlaps is None else overlaps.finder,
            )
            evaluation.notices += notices
            if not self.store.has_ids:
                evaluation.notices += notice_repeats(assembled.truth, assembled.detections)
        self._just_scored = True
        return evaluation

    def _start_buffers(self) -> None:
        """Let the batches that follow go to new buffers."""
        self._predictions = RowBuffer()
        self._targets = RowBuffer()

    def _pack(self, predictions: Entries, targets: Entries | None) -> Batch:
        """Copy both sides into columns, and check that they suit the protocol and the earlier batches."""
        configuration = self.configuration
        if targets is not None and len(targets.items) != len(predictions.items):
            raise InputError(
                f"The batch has {len(predictions.items)} predictions and {len(targets.items)} targets. "
                "Give one of each for each image."
            )
        pack_objects = pack_targets if configuration.protocol.truth_score is None else pack_predictions
        batch = Batch(
            predictions=pack_predictions(predictions.items, predictions.packing, self._predictions),
            targets=None if targets is None else pack_objects(targets.items, targets.packing, self._targets),
        )
        if targets and configuration.protocol.federated:
            checks.check_no_image_labels(predictions.items + targets.items, configuration.protocol)
        if configuration.predictions.geometry.uses_sigmas:
            checks.check_skeletons_are_alike(batch, self.store)
        return batch

    def _options_for_scoring(self) -> Options:
        """Let ``only_images="detected"`` mean the images that came: one without detections was looked at too."""
        options = self.configuration.options
        if options.joining.only_images != "detected":
            return options
        if self.configuration.truth is None:
            return options.with_values(only_images=None)
        return options.with_values(only_images=list(self.store.images))

    def _warn(self, message: str) -> None:
        """Raise a warning at the line that called `Evaluator.update`."""
        if not self.configuration.options.run.quiet:
            warnings.warn(message, DetmapWarning, stacklevel=5)
