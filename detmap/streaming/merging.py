"""What must agree for the batches of two evaluators to mean the same."""

import zlib

import numpy as np

from detmap.data import TruthRows
from detmap.errors import InputError
from detmap.settings.class_map import ClassMap
from detmap.settings.options import Options
from detmap.streaming.configuration import Configuration


def meaning_of(configuration: Configuration) -> dict[str, object]:
    """Collect all that tells what a batch's numbers mean, by the names that a user knows."""
    truth = configuration.truth
    return {
        "protocol": configuration.protocol,
        "box_format": (configuration.predictions.box_format, configuration.targets.box_format),
        **_class_and_image_options(configuration.options),
        "whether attributes are kept": configuration.targets.with_attributes,
        "truth": None if truth is None else _digest(truth.rows),
        "version": configuration.version,
    }


def check_same_meaning(own: dict[str, object], other: dict[str, object]) -> None:
    """Raise unless two results of `meaning_of` are equal."""
    differing = [name for name, value in other.items() if value != own[name]]
    if differing:
        raise InputError(
            "Only evaluators with the same protocol, options, ground truth and version can merge. "
            f"These differ in: {', '.join(differing)}."
        )


def _class_and_image_options(options: Options) -> dict[str, object]:
    """Pick the options that name, map or choose classes and images."""
    values: dict[str, object] = {
        "names": options.reading.names,
        "truth_names": options.reading.truth_names,
        "detections_names": options.reading.detections_names,
    }
    for name in options.joining.__struct_fields__:
        value = getattr(options.joining, name)
        values[name] = value.targets if isinstance(value, ClassMap) else value  # whichever file they were read from
    del values["as_is"]  # an evaluator only warns of a mix-up anyway
    return values


def _digest(truth: TruthRows) -> object:
    """Reduce a ground truth to a value that differs if any object does, or their order."""
    columns = [truth.image, truth.label, truth.flags, truth.boxes, truth.areas, truth.images.sizes, truth.image_labels]
    for shapes in truth.shapes:
        columns += shapes.arrays()
    sums = [None if column is None else zlib.crc32(np.ascontiguousarray(column).tobytes()) for column in columns]
    if truth.attributes is not None:
        sums += [zlib.crc32(repr(column.tolist()).encode()) for column in truth.attributes.columns.values()]
    return truth.images.keys, truth.classes, truth.box_format, sums
