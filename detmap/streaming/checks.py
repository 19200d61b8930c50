"""What else would keep a batch from being scored at the end of the epoch, found when it comes."""

from collections.abc import Sequence

from detmap.data.geometry import Keypoints
from detmap.errors import InputError
from detmap.memory.items import Item
from detmap.settings.protocols import Protocol
from detmap.streaming.configuration import Configuration
from detmap.streaming.store import Batch, Store

_IMAGE_LABEL_KEYS = ("neg_category_ids", "not_exhaustive_category_ids")


def check_no_image_labels(items: Sequence[Item], protocol: Protocol) -> None:
    """Refuse LVIS's image-level labels, which a federated protocol would need and a batch cannot bring."""
    for key in _IMAGE_LABEL_KEYS:
        if any(key in item for item in items):
            raise InputError(
                f"LVIS's {key} are read from its file only, and {protocol.name} needs them. "
                "Give the Evaluator truth= instead of targets."
            )


def check_targets_are_given_alike(predictions: Sequence[Item], store: Store, *, has_targets: bool) -> None:
    """Refuse predictions alone unless each has its id, and earlier batches had no targets either."""
    earlier = next(iter(store.images.values()), None)
    if earlier is not None and (earlier.batch.targets is not None) != has_targets:
        raise InputError("Some batches have targets, and some none. Give targets to every update, or truth= instead.")
    if not has_targets and any(item.get("image_id") is None for item in predictions):
        raise InputError(
            "Give either targets to update, or truth= to the Evaluator. To only save the predictions of a test set, "
            "give each its image_id."
        )


def check_classes_stay(configuration: Configuration) -> None:
    """Refuse a map or an offset for predictions alone, before a whole test set has been run for nothing."""
    if configuration.classes_move:
        raise InputError(
            "A class map or an offset needs the ground truth's classes. Give targets to update, or give the Evaluator "
            "the test set's images and categories as truth=."
        )


def check_skeletons_are_alike(batch: Batch, store: Store) -> None:
    """Refuse keypoints whose number, or whose having a box, differs from that of other rows."""
    lengths = set()
    for side, packed in batch.sides().items():
        filled = [part for part in (store.first_with_rows(side), packed) if part is not None and part.n_rows]
        lengths |= {part.shapes.n_points for part in filled if isinstance(part.shapes, Keypoints)}
        if len({part.has_boxes for part in filled}) > 1:
            raise InputError(f"{side}: some batches have boxes beside their keypoints, and some none. Give all alike.")
    if len(lengths) > 1:
        raise InputError(f"Some rows have {min(lengths)} keypoints, and some {max(lengths)}. Use one skeleton.")
