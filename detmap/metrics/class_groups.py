"""The summary metrics of groups of classes, such as supercategories, or base and novel classes."""

import numpy as np

from detmap._base.arrays import Bools, defined
from detmap.data.ids import Id
from detmap.engine.align import Aligned
from detmap.engine.align.map_tables import ClassIndex
from detmap.errors import InputError, Notice, first_few, quote, suggestion
from detmap.metrics.documents import as_class_group_row
from detmap.metrics.evaluation import Evaluation
from detmap.metrics.schema import ClassGroupRow
from detmap.settings.class_groups import ClassGroups

NO_SUPERCATEGORIES = (
    "no class has a supercategory, which comes from the categories of COCO JSON. "
    "List the classes of each group in a file or a dict."
)


def check_class_groups(evaluation: Evaluation, groups: ClassGroups) -> list[Notice]:
    """Refuse groups that do not fit the classes, and return the notices on classes that they leave out."""
    _, notices = _find_members(evaluation, groups)
    return notices


def measure_class_groups(evaluation: Evaluation, groups: ClassGroups) -> list[ClassGroupRow]:
    """Return a row for each group."""
    keys_by_group, _ = _find_members(evaluation, groups)
    scored_keys = evaluation.aligned.truth.classes.keys
    rows = []
    for name, keys in keys_by_group.items():
        is_member = np.array([key in keys for key in scored_keys], np.bool_)
        rows.append(_group_row(evaluation, name, is_member))
    return rows


def _find_members(evaluation: Evaluation, groups: ClassGroups) -> tuple[dict[str, set[Id]], list[Notice]]:
    """Return the keys of each group's classes, and the notices on those that were left out."""
    if groups.classes is None:
        return _by_supercategory(evaluation)
    return _as_listed(evaluation.aligned, groups.classes, groups.origin)


def _group_row(evaluation: Evaluation, name: str, is_member: Bools) -> ClassGroupRow:
    """Average over the (K,) marked classes. The others are given no objects, which leaves them out of every mean."""
    object_counts = evaluation.object_counts * is_member
    metrics = evaluation.aggregator.metrics(evaluation.ap_table, object_counts)
    return as_class_group_row(
        name=name,
        classes=[evaluation.class_names[label] for label in np.flatnonzero(object_counts[0])],
        objects=int(object_counts[0].sum()),
        metrics={metric: defined(value) for metric, value in metrics.items()},
    )


def _by_supercategory(evaluation: Evaluation) -> tuple[dict[str, set[Id]], list[Notice]]:
    """Group the classes that are scored by their supercategory, in the ground truth's order."""
    truth = evaluation.aligned.truth
    supercategories = truth.classes.supercategory
    if not supercategories:
        raise InputError(f"--class-groups: {truth.source.name}: {NO_SUPERCATEGORIES}")
    keys_by_group: dict[str, set[Id]] = {}
    left_out = []
    for label, key in enumerate(truth.classes.keys):
        if key in supercategories:
            keys_by_group.setdefault(supercategories[key], set()).add(key)
        elif evaluation.object_counts[0, label]:
            left_out.append(evaluation.class_names[label])
    if not left_out:
        return keys_by_group, []
    message = (
        f"--class-groups: these classes have no supercategory, and are in no group: {first_few(left_out)}. "
        "To place them, list the classes of each group in a file or a dict."
    )
    return keys_by_group, [Notice("classes-without-group", message)]


def _as_listed(
    aligned: Aligned, listed: dict[str, list[str]], origin: str | None
) -> tuple[dict[str, set[Id]], list[Notice]]:
    """Find the classes that a user lists. An unknown one is an error, or a notice if it may be yet to come."""
    # A class that --only-classes leaves out is still known, and so is one that only the detections have.
    truth = aligned.joined.truth
    classes = truth.classes.replace(keys=list(dict.fromkeys([*truth.classes.keys, *aligned.truth.classes.keys])))
    by_name = ClassIndex.of(classes)
    by_title = ClassIndex(classes.keys, classes.titles())  # a title tells namesakes apart
    more_may_come = truth.source.partial and not classes.names

    keys_by_group: dict[str, set[Id]] = {group: set() for group in listed}
    not_seen = []
    for group, members in listed.items():
        for member in members:
            positions = by_name.find(member) or by_title.find(member)
            keys_by_group[group].update(classes.keys[position] for position in positions)
            if positions:
                continue
            if not more_may_come:
                place = f"--class-groups: {origin}" if origin else "--class-groups"
                fix = _fix_for_unknown(member, group, classes.titles(), aligned)
                raise InputError(f"{place}: group {quote(group)} has the unknown class {quote(member)}. {fix}")
            not_seen.append(member)
    if not not_seen:
        return keys_by_group, []
    message = f"class_groups: no target has had these classes yet: {first_few(dict.fromkeys(not_seen))}."
    return keys_by_group, [Notice("class-not-seen", message)]


def _fix_for_unknown(member: str, group: str, titles: list[str], aligned: Aligned) -> str:
    """Say what to do about a class that a group lists and the data lacks."""
    if group in titles:
        return f"{quote(group)} is a class: give each group a list of its classes, or write the class first."
    fix = suggestion(member, titles)
    if aligned.options.has_class_map:
        fix += " Groups name the classes as they are after the class maps."
    return fix
