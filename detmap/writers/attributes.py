"""Choose the attributes that are written: those that say something new, and that a reader would not take for more."""

from detmap.data import Attributes, TruthRows
from detmap.data.attributes import NO_VALUE, Fields
from detmap.errors import first_few
from detmap.formats.support.flags import FLAGS, is_yes
from detmap.formats.support.rotated import is_angle
from detmap.formats.support.sheet import plain_name
from detmap.writers.registry import Target

_SAYS_NOTHING = frozenset((NO_VALUE, "0", "false", "Unspecified"))  # what tools write where nobody chose


def with_attributes_held(truth: TruthRows, target: Target) -> tuple[TruthRows, list[str]]:
    """Keep the attributes that a format can hold, and describe the loss of the others."""
    attributes = new_attributes(truth)
    lost = [field for field in attributes.columns if not _can_hold(target, attributes, field)]
    missed = [field for field in lost if not _SAYS_NOTHING.issuperset(attributes.rows_by_name(field))]
    losses = [f"its objects' attributes ({first_few(missed)}). To keep them, use --to parquet."] if missed else []
    return truth.replace(attributes=attributes.without(lost)), losses


def new_attributes(truth: TruthRows) -> Attributes:
    """Return the attributes without those that only repeat the objects' flags, which are written anyway."""
    attributes = truth.attributes
    if attributes is None:
        return Attributes(n_rows=len(truth), columns={})
    repeated = [field for field in attributes.columns if _only_repeats_flags(truth, attributes, field)]
    return attributes.without([*repeated, *attributes.faults])


def records_of(truth: TruthRows) -> list[Fields]:
    """Return the attributes of each object."""
    if truth.attributes is None:
        return [{}] * len(truth)
    return list(truth.attributes.to_records())


def _only_repeats_flags(truth: TruthRows, attributes: Attributes, field: str) -> bool:
    """Tell whether an attribute has the name of a flag, and says yes only of objects that are flagged."""
    if plain_name(field) not in FLAGS:
        return False
    return all(flags or not is_yes(str(value)) for flags, value in zip(truth.flags.tolist(), attributes.columns[field]))


def _can_hold(target: Target, attributes: Attributes, field: str) -> bool:
    """Tell whether a format has a place for an attribute, in which it would neither flag nor turn its object."""
    if not target.has_attributes:
        return False
    if plain_name(field) in FLAGS:
        return not target.attributes_can_flag
    if field == "rotation" and target.attributes_can_turn:
        return not any(map(is_angle, attributes.columns[field]))
    return True
