"""From the stored batches to the two sides that the pipeline scores."""

from itertools import chain
from typing import cast

import numpy as np

from detmap import loading
from detmap._base.arrays import Ints, offsets, spans
from detmap._base.records import Record
from detmap.data import DetectionRows, Images, Rows, Source, TruthRows
from detmap.formats.other_side import as_objects
from detmap.formats.support.names import check_names_were_needed
from detmap.memory.joining import join
from detmap.memory.packed import Packed, Packing
from detmap.settings.protocols import Protocol
from detmap.sides import Loaded
from detmap.streaming.configuration import Configuration
from detmap.streaming.store import Batch, Store


class Assembled(Record, frozen=True, kw_only=True):
    """All that was added, as `pipeline.score` takes it."""

    truth: TruthRows
    detections: DetectionRows
    protocol: Protocol


class _Contents(Record, frozen=True, kw_only=True):
    """The I images of a store, and where they lie in their batches.

    Attributes:
        batches: those that hold any of the images.
        slots: (I,) each image's position among the images of these batches, end to end. A repeat leaves a slot unused.
    """

    images: Images
    batches: list[Batch]
    slots: Ints


def assemble(store: Store, configuration: Configuration) -> Assembled:
    """Join the batches of a store, which must have images, and load each side as `evaluate` loads columns."""
    options = configuration.options
    contents = _contents_of(store)
    if configuration.truth is None:
        truth, protocol = loading.load_truth(Loaded(rows=_targets(contents, configuration.targets)), options)
    else:
        truth = configuration.truth.rows
        protocol = configuration.protocol
    predictions = _predictions(contents, configuration.predictions)
    detections = loading.load_detections(Loaded(rows=predictions), truth, protocol, options)
    check_names_were_needed([truth, detections], options.reading)
    return Assembled(truth=truth, detections=detections, protocol=protocol)


def assemble_predictions(store: Store, configuration: Configuration) -> DetectionRows:
    """Join the predictions of a store, which must have images, as they came."""
    return _predictions(_contents_of(store), configuration.predictions)


def _contents_of(store: Store) -> _Contents:
    """List a store's images and batches."""
    images = Images.of_ids(store.ids())

    first_slots: dict[Batch, int] = {}
    n_slots = 0
    slots = []
    for index, image in enumerate(store.images.values()):
        if image.batch not in first_slots:
            first_slots[image.batch] = n_slots
            n_slots += len(image.batch.predictions.counts)
        slots.append(first_slots[image.batch] + image.position)
        if image.size is not None:
            images.sizes[index] = image.size
    return _Contents(images=images, batches=list(first_slots), slots=np.array(slots))


def _targets(contents: _Contents, packing: Packing) -> TruthRows:
    """Join the targets into a ground truth that lists all its images."""
    parts = [batch.targets for batch in contents.batches if batch.targets is not None]
    given = _to_rows(parts, contents, packing, "targets")
    images = contents.images
    image_fields = [fields for part in parts for fields in part.image_fields]
    if image_fields:
        images = images.with_fields(image_fields[slot] for slot in contents.slots.tolist())
    given = given.replace(images=images)  # while the rows still go by the images' order of arrival
    rows = as_objects(given) if isinstance(given, DetectionRows) else cast(TruthRows, given).sorted()
    return rows.replace(images=rows.images.replace(complete=True))


def _predictions(contents: _Contents, packing: Packing) -> DetectionRows:
    """Join the predictions."""
    parts = [batch.predictions for batch in contents.batches]
    return cast(DetectionRows, _to_rows(parts, contents, packing, "predictions"))


def _to_rows(parts: list[Packed], contents: _Contents, packing: Packing, side: str) -> Rows:
    """Turn one side of all batches into rows, in the order of the images."""
    slots = contents.slots
    counts = np.fromiter(chain.from_iterable([part.counts for part in parts]), np.int64)
    image_of_slot = np.zeros(len(counts), np.int32)
    image_of_slot[slots] = np.arange(len(slots))
    rows = join(parts, Source(name=side, partial=True), contents.images, np.repeat(image_of_slot, counts), packing)
    if not np.array_equal(slots, np.arange(len(counts))):  # repeats have left gaps
        rows = rows.take(spans(offsets(counts)[slots], counts[slots])).replace(row=None)
    return rows
