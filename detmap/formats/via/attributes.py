"""Find the class, the flags and the score among the attributes that VIA's users give to regions."""

from collections.abc import Iterable

from detmap.data.attributes import Fields
from detmap.errors import first_few
from detmap.formats.support.attributes import other_fields
from detmap.formats.support.flags import FLAGS, flag_of_attribute
from detmap.formats.support.scores import SCORE_NAMES

Attributes = dict[str, list[str]]  # the texts of each attribute that is filled in, by its name in lower case

# The attributes that may be the class, the surest first. In VIA's default project, the name is free text beside a type.
_CLASS_ATTRIBUTES = (("class", "class_name", "label", "category"), ("type",), ("name",))
# What the default project writes on each new region, until somebody changes it.
_PRESETS = {("name", "not_defined"), ("type", "unknown")}
_NEVER_THE_CLASS = {"image_quality", *FLAGS, *SCORE_NAMES}


def filled_in(written: dict[str, object]) -> Attributes:
    """Read a region's attributes. Checkboxes have a text for each ticked option, and any other attribute has one."""
    attributes = {}
    for name, value in written.items():
        if isinstance(value, dict):
            texts = [str(option) for option, is_ticked in value.items() if is_ticked]
        else:
            texts = [] if value in ("", None) else [str(value)]
        if texts:
            attributes[name.strip().lower()] = texts
    return attributes


def as_written(written: object, class_attribute: str | None = None) -> Fields:
    """Keep the attributes of a region or a file under their own names, without the class. Checkboxes give a list."""
    fields = {}
    for name, value in other_fields(written).items():
        if name.strip().lower() == class_attribute:
            continue
        if isinstance(value, dict):
            value = [option for option, is_ticked in value.items() if is_ticked]
        fields[name.strip()] = value
    return fields


def candidates_for_class(regions: Iterable[Attributes]) -> list[str]:
    """List the attributes that could be the class: by their names, or else all that somebody has filled in."""
    used = {(name, text) for attributes in regions for name, texts in attributes.items() for text in texts}
    names = {name for name, _ in used - _PRESETS} - _NEVER_THE_CLASS
    for usual_names in _CLASS_ATTRIBUTES:
        if names.intersection(usual_names):
            return sorted(names.intersection(usual_names))
    return sorted(names)


def label_of(attributes: Attributes, class_attribute: str) -> str:
    """Return a region's class, which is empty if it has none. Raises ValueError if it has several."""
    texts = attributes.get(class_attribute, [])
    if len(texts) > 1:
        raise ValueError(f"it has several classes ({first_few(texts)})")
    return "".join(texts)


def flags_of(attributes: Attributes) -> int:
    """Collect a region's flags."""
    flags = 0
    for name, texts in attributes.items():
        for text in texts:
            flags |= flag_of_attribute(name, text)
    return flags


def score_of(attributes: Attributes) -> float | None:
    """Return a region's score, if it has one. Raises ValueError if that is no number."""
    for name in SCORE_NAMES:
        if name in attributes:
            return float(attributes[name][0])
    return None
