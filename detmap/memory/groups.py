"""Read the value of ``groups``, which a program may hold as a mapping or as a data frame."""

from collections.abc import Mapping

from detmap.data.metadata import Grouping, Metadata, NamedGroups
from detmap.formats.table.groups import from_arrow, from_mapping, read_groups


def load_groups(value: object, split: str | None) -> Grouping:
    """Read a path, a mapping or a table, unless that is done. `split` is the one that the user has chosen."""
    if isinstance(value, Metadata | NamedGroups):
        return value
    if isinstance(value, Mapping):
        return from_mapping(value)
    if isinstance(value, str):
        grouping = read_groups(value)
    else:
        from detmap.memory.tables import to_arrow

        grouping = from_arrow(to_arrow(value), "--groups")
    return grouping.replace(split=split) if isinstance(grouping, Metadata) else grouping
