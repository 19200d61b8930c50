"""Tell which kind of value a caller has given."""

from collections.abc import Iterator, Mapping, Sequence

from detmap.memory.base import InMemory
from detmap.memory.coco import CocoValue
from detmap.memory.libraries import as_list, is_array, is_one_image
from detmap.memory.per_image import PerImage

_COCO_SECTIONS = frozenset(["annotations", "images", "categories"])
_METHODS_OF_TABLES = ("__arrow_c_stream__", "iterrows", "flatten_indices")
_WAYS_OUT = {
    "DatasetDict": " Give one split of it.",
    "IterableDataset": " Load it without streaming.",
    "LazyFrame": " Call its collect() first.",
    "DetectionDataset": " Give its annotations.",
}
_KEYS_OF_A_COCO_RESULT = frozenset(["bbox", "category_id", "score", "segmentation"])
_KEYS_OF_AN_IMAGE = frozenset(["boxes", "labels", "masks", "scores"])


def way_out(value: object) -> str:
    """Say how a value of no known kind becomes one, if that can be told. The sentence starts with a space."""
    if isinstance(value, Mapping) and not _KEYS_OF_A_COCO_RESULT.isdisjoint(value):
        return " It is a single COCO result. Give a list of them, and to compare, one such list for each model."
    return _WAYS_OUT.get(type(value).__name__, "")


def recognise(value: object) -> InMemory | None:
    """Wrap a value in its reader, or return None if it is of no known kind."""
    if isinstance(value, InMemory):
        return value
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if _is_table(value):
        from detmap.memory.tables import from_table

        return from_table(value)
    if is_one_image(value) or is_array(value):
        return PerImage(as_list(value, "the array"))
    if isinstance(value, list | tuple | Iterator):
        return _from_entries(list(value))
    dataset = getattr(value, "dataset", None)  # of a COCO or an LVIS object
    if isinstance(dataset, Mapping):
        return CocoValue(dataset)
    return None


def holds_many_images(value: object) -> bool:
    """Tell a whole side from what may be an item in one: an image's entry, a COCO result or a data set's row."""
    if isinstance(value, Mapping):
        if _is_entry(value) or "image_id" in value or "objects" in value:
            return False
        return not _COCO_SECTIONS.isdisjoint(value) or any(map(_is_entry, value.values()))
    if isinstance(value, list | tuple):  # an image's own list holds rows of numbers
        return any(isinstance(item, Mapping) or is_one_image(item) for item in value[:1])
    if _is_table(value) or isinstance(value, Iterator) or isinstance(getattr(value, "dataset", None), Mapping):
        return True
    return is_array(value) and not is_one_image(value) and len(getattr(value, "shape", ())) > 2


def _is_table(value: object) -> bool:
    """Tell a table of pandas, polars, Arrow or Hugging Face by its class, as its columns may pass for attributes."""
    return any(hasattr(type(value), method) for method in _METHODS_OF_TABLES)


def _from_mapping(mapping: Mapping[str, object]) -> InMemory | None:
    """Tell a COCO data set, one image's dict, and entries by image id apart."""
    if not _COCO_SECTIONS.isdisjoint(mapping):
        return CocoValue(mapping)
    if _is_entry(mapping):
        return PerImage([mapping])
    if any(map(_is_entry, mapping.values())):
        return PerImage(list(mapping.values()), image_ids=list(mapping))
    return None


def _from_entries(entries: Sequence[object]) -> InMemory:
    """Tell COCO's results, a data set's rows and a list of images apart, by the first entry."""
    if not entries:
        return CocoValue(entries)
    first = entries[0]
    if isinstance(first, Mapping) and "objects" in first and not _is_entry(first):
        from detmap.memory.tables import from_data_set_rows

        return from_data_set_rows(entries)
    if isinstance(first, Mapping) and not _is_entry(first) and not _KEYS_OF_A_COCO_RESULT.isdisjoint(first):
        return CocoValue(entries)
    return PerImage(entries)


def _is_entry(value: object) -> bool:
    """Tell whether a value holds the rows of one image."""
    if isinstance(value, Mapping):
        return not _KEYS_OF_AN_IMAGE.isdisjoint(value)
    return is_one_image(value)
