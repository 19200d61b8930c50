"""What an `Evaluator` is told once, and keeps for all its epochs."""

from collections.abc import Mapping

from detmap import loading, pipeline
from detmap._base import parallel
from detmap._base.records import Record
from detmap._base.version import VERSION
from detmap.data.boxes import check_box_format
from detmap.data.geometry import GEOMETRIES
from detmap.engine.narrowing import check_fields
from detmap.errors import InputError
from detmap.memory.packed import Packing
from detmap.settings.catalog import flag, parse_options
from detmap.settings.options import JoinOptions, Options, ReadingOptions
from detmap.settings.protocols import Protocol
from detmap.streaming.given_truth import GivenTruth
from detmap.streaming.image_sizes import SizeCheck

_OPTIONS_OF_A_TRUTH_FILE = ("truth_format", "truth_columns", "split")
# Once the ground truth is read and each side has its `Packing`, these would apply a second time.
_SPENT_OPTIONS = (*_OPTIONS_OF_A_TRUTH_FILE, "truth_boxes", "detections_boxes")


class Configuration(Record, frozen=True, kw_only=True):
    """An evaluator's checked arguments.

    Attributes:
        truth: the ground truth, if it was given once. Batches then have no targets.
        predictions: how to read that side of a batch; likewise `targets`.
        version: of the detmap that made it. A pickle may be opened by another.
    """

    options: Options
    protocol: Protocol
    truth: GivenTruth | None
    predictions: Packing
    targets: Packing
    size_check: SizeCheck
    version: str

    @property
    def classes_are_open(self) -> bool:
        """Whether what a class means may depend on classes that are yet to come, here or in other shards."""
        joining = self.options.joining
        return self.truth is None and (joining.classes_by_index or joining.has_class_map)

    @property
    def has_usual_scores(self) -> bool:
        """Whether the predictions have scores, and the targets have none."""
        return not self.protocol.no_scores and self.protocol.truth_score is None

    @property
    def classes_move(self) -> bool:
        """Whether the options give the predictions other classes than their own."""
        joining = self.options.joining
        return bool(joining.class_offset or joining.classes_by_index or joining.has_class_map)

    @property
    def joining_of_a_part(self) -> JoinOptions:
        """The options for joining a batch or a shard alone, which cannot hold all the images that are listed."""
        return self.options.joining.replace(only_images=None)


def configure(
    keywords: Mapping[str, object], *, protocol: str | None, box_format: str | None, truth: object
) -> Configuration:
    """Check the arguments of `Evaluator`, and read the files that they name."""
    has_truth = truth is not None
    options = parse_options({**keywords, "protocol": protocol}, "Evaluator")
    if not has_truth:
        _refuse_options_of_a_truth_file(keywords)
        if options.analysis.class_groups and options.analysis.class_groups.classes is None:
            raise InputError("--class-groups: targets have no supercategory. Give COCO JSON as truth=, or a dict.")
    predictions_format, targets_format = _box_formats(box_format, options.reading, has_truth=has_truth)
    source = loading.truth_source(truth, options.rules) if has_truth else None
    pipeline.check_outputs(options, [source])
    options = loading.with_files_read(options)

    given_truth = None
    settled_protocol = options.rules.to_protocol()
    if source is not None:
        with parallel.using(options.run.threads):
            rows, settled_protocol = loading.load_truth(source, options)
        pipeline.check_outputs(options, [rows])  # it may have led to other files
        check_fields(rows, settled_protocol)  # now, and not at the end of the first epoch
        given_truth = GivenTruth(rows, options.joining)

    sigmas_follow_the_targets = settled_protocol.even_sigmas and not has_truth and options.rules.sigmas is None
    packing = Packing(
        box_format=None,
        geometry=GEOMETRIES[settled_protocol.read_as],
        n_keypoints=None if sigmas_follow_the_targets else len(settled_protocol.sigmas),
    )
    stated_formats = [stated for stated in (predictions_format, targets_format) if stated]
    return Configuration(
        options=options.with_values(**dict.fromkeys(_SPENT_OPTIONS)),
        protocol=settled_protocol,
        truth=given_truth,
        predictions=packing.replace(box_format=predictions_format, scores_are_optional=options.rules.no_scores),
        targets=packing.replace(box_format=targets_format, with_attributes=options.needs_attributes),
        size_check=SizeCheck(given_truth, settled_protocol, options.reading, stated_formats),
        version=VERSION,
    )


def _refuse_options_of_a_truth_file(keywords: Mapping[str, object]) -> None:
    """Refuse the keywords that targets give nothing to apply to. Those of a config file may be for the command."""
    for name in _OPTIONS_OF_A_TRUTH_FILE:
        if keywords.get(name) is not None:
            raise InputError(f"{flag(name)}: it tells how to read a file. Give that file as truth=, or leave it out.")


def _box_formats(box_format: str | None, options: ReadingOptions, *, has_truth: bool) -> tuple[str | None, str | None]:
    """Return the stated format of the predictions and of the targets: each side's own option, or else `box_format`."""
    if box_format is not None:
        box_format = check_box_format(box_format)
    predictions = options.detections_boxes or box_format
    targets = None
    if not has_truth:
        targets = options.truth_boxes or box_format
    if box_format is not None and box_format not in (predictions, targets):
        raise InputError(
            f"box_format is {box_format}, which --detections-boxes {predictions} contradicts, and it applies to "
            "nothing else. Leave out one of them."
        )
    return predictions, targets
