"""Which images or objects are in each slice. `slices.py` scores them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from detmap._base.arrays import Array, Ints
from detmap._base.records import Record
from detmap.analysis import ranges
from detmap.data.attributes import Attributes
from detmap.data.ids import positions
from detmap.data.metadata import GROUP, Grouping, Metadata, NamedGroups
from detmap.engine.align import Aligned
from detmap.engine.align.metadata import place_rows
from detmap.engine.align.subsets import find_images
from detmap.errors import InputError, first_few, quote, suggestion

MOST_SLICES = 1000  # a field with more values is an id, not a kind
NOT_IN_TABLE = "(not in table)"
BY_GROUPS = "groups"  # the key of the slices by named groups
BY_SIZE = "size"  # and of those by object size

_MOST_SLICES_UNASKED = 30  # of a column that the user has not named, which may hold notes or dates
_FIELDS_IN_MESSAGE = 30

# Where a field can be. Each is also what stands before a field's name to say which is meant, as in image.weather.
Place = Literal["image", "object", "groups"]
_PLACE_TITLES: dict[Place, str] = {
    "image": "a field of the images",
    "object": "an attribute of the objects",
    "groups": "a column of --groups",
}


class Slicing(Record, frozen=True, kw_only=True):
    """The slices by one field. An image or an object with a list of values is in several.

    Attributes:
        field: the key of these slices in a result.
        of: what the members are.
        members: by each slice's name, the rising positions of its images, or rows of its objects, in the aligned truth.
    """

    field: str
    of: Literal["images", "objects"]
    members: dict[str, Ints]

    def names_by_member(self, n_members: int) -> Array:
        """Return the name of the slice of each image or object. Those of several are joined by semicolons."""
        names = np.full(n_members, "", object)
        for name, members in self.members.items():
            names[members] = np.where(names[members] == "", name, names[members] + f"; {name}")
        return names


class Slicer:
    """Finds a field among those of the images, of the objects and of a metadata table, and slices by it."""

    def __init__(self, aligned: Aligned, groups: Grouping | None = None, *, attributes_read: bool = True) -> None:
        """Prepare to slice what is scored. `attributes_read` is whether the readers were asked for attributes."""
        self._attributes_read = attributes_read
        self._truth = aligned.truth
        self._all_images = aligned.joined.truth.images  # before --only-images
        self._groups = groups
        self._row_images: Ints | None = None  # the image of each row of the table, once they are found

    def asked_for(self, fields: Sequence[str]) -> list[Slicing]:
        """Slice by the fields of ``--slice-by``, and by what ``--groups`` gives without being asked."""
        slicings = [self.by(field) for field in fields]
        if isinstance(self._groups, Metadata):
            self._table_rows(self._groups)  # a table of other images is an error, even if no field needs it
        if self._has_named_groups():
            slicings.append(self.by_named_groups())
        elif isinstance(self._groups, Metadata) and not fields:
            slicings = self._by_every_column(self._groups)
        return list({slicing.field: slicing for slicing in slicings}.values())

    def by(self, field: str) -> Slicing:
        """Slice by one field, or with "groups" by the named groups."""
        if field == BY_GROUPS and self._has_named_groups() and not self._places_of(field):
            return self.by_named_groups()
        slicing = self._by_field(*self._find(field), key=field)
        if len(slicing.members) > MOST_SLICES:
            raise InputError(
                f"--slice-by: {quote(field)} has {len(slicing.members):,} values, more than the limit of "
                f"{MOST_SLICES:,} slices. Choose a field with fewer."
            )
        return slicing

    def _by_field(self, place: Place, field: str, *, key: str) -> Slicing:
        """Slice by a field of one place. `key` is what the user has called it."""
        if key == BY_SIZE or (key == BY_GROUPS and self._has_named_groups()):
            key = f"{place}.{field}"
        if place == "groups":
            assert isinstance(self._groups, Metadata)
            return Slicing(field=key, of="images", members=self._by_column(self._groups, field))
        members = ranges.arrange(field, self._fields[place].rows_by_name(field))
        return Slicing(field=key, of="objects" if place == "object" else "images", members=members)

    # Finding a field.

    @cached_property
    def _fields(self) -> dict[Place, Attributes]:
        """The fields that each place has."""
        none = Attributes(n_rows=0, columns={})
        return {
            "image": self._image_fields(),
            "object": self._truth.attributes or none,
            "groups": self._groups.fields if isinstance(self._groups, Metadata) else none,
        }

    def _image_fields(self) -> Attributes:
        """Return the fields of the images, among which are their sizes where those are known."""
        images = self._truth.images
        sizes = {} if np.isnan(images.sizes).all() else dict(zip(("width", "height"), images.sizes.T.tolist()))
        fields = images.fields()
        return fields.replace(columns=Attributes.of_columns(sizes, len(images.keys)).columns | fields.columns)

    def _places_of(self, field: str) -> list[Place]:
        """List the places that have a field of this name."""
        return [place for place, fields in self._fields.items() if field in fields.columns]

    def _find(self, name: str) -> tuple[Place, str]:
        """Find the one field that a name stands for."""
        places = self._places_of(name)
        if places == ["image", "object"] and self._objects_repeat_their_images(name):
            return "image", name
        if len(places) == 1:
            return places[0], name
        if places:
            titles = " and ".join(_PLACE_TITLES[place] for place in places)
            choices = " or ".join(quote(f"{place}.{name}") for place in places)
            raise InputError(f"--slice-by: {quote(name)} is {titles}. Say which, as {choices}.")
        prefix, _, field = name.partition(".")
        for place in self._places_of(field):
            if place == prefix:
                return place, field
        raise self._unknown_field(name)

    def _objects_repeat_their_images(self, field: str) -> bool:
        """Tell whether each object only has its image's value, as it does where a table has a column of weather."""
        return self._fields["image"].take(self._truth.image).names(field) == self._fields["object"].names(field)

    def _unknown_field(self, name: str) -> InputError:
        """Make the error for a field that nothing has."""
        listed = {place: first_few(fields.columns, _FIELDS_IN_MESSAGE) for place, fields in self._fields.items()}
        if not self._attributes_read and not listed["object"]:
            listed["object"] = "they were not read, so name the field in --slice-by when you evaluate"
        message = f"--slice-by: nothing has the field {quote(name)}."
        hint = suggestion(name, [field for fields in self._fields.values() for field in fields.columns])
        if hint.endswith("?"):
            message += f" {hint}"
        return InputError(
            f"{message} Fields of the images: {listed['image'] or 'none'}. "
            f"Attributes of the objects: {listed['object'] or 'none'}. "
            f"Columns of --groups: {listed['groups'] or 'none'}."
        )

    # What --groups gives.

    def _has_named_groups(self) -> bool:
        """Tell whether ``--groups`` is a mapping, or a table with a column of groups."""
        if isinstance(self._groups, Metadata):
            return GROUP in self._groups.fields.columns
        return self._groups is not None

    def by_named_groups(self) -> Slicing:
        """Slice by the groups, in their own order. An image need not be in any."""
        assert self._groups is not None
        if isinstance(self._groups, NamedGroups):
            members = self._listed_members(self._groups)
        else:
            members = self._members_by_value(self._groups, GROUP)
        if len(members) > MOST_SLICES:
            raise InputError(
                f"{self._groups.origin}: {len(members):,} slices are more than the limit of {MOST_SLICES:,}. Use fewer."
            )
        return Slicing(field=BY_GROUPS, of="images", members=members)

    def _listed_members(self, groups: NamedGroups) -> dict[str, Ints]:
        """Find the images of each group. All must be in the ground truth."""
        listed = [image for images in groups.images.values() for image in images]
        scored = self._scored_positions[find_images(self._all_images, listed, groups.origin)]
        ends = np.cumsum([len(images) for images in groups.images.values()], dtype=np.int64)
        return {name: np.unique(part[part >= 0]) for name, part in zip(groups.images, np.split(scored, ends[:-1]))}

    def _by_every_column(self, table: Metadata) -> list[Slicing]:
        """Slice by each column that gives few slices."""
        slicings = []
        for field in table.fields.columns:
            key = field if len(self._places_of(field)) == 1 else f"groups.{field}"
            slicings.append(self._by_field("groups", field, key=key))
        short = [slicing for slicing in slicings if len(slicing.members) <= _MOST_SLICES_UNASKED]
        if not short:
            raise InputError(
                f"{table.origin}: each of its columns ({first_few(table.fields.columns)}) has more than "
                f"{_MOST_SLICES_UNASKED} values. Name the one to slice by with --slice-by."
            )
        return short

    def _by_column(self, table: Metadata, field: str) -> dict[str, Ints]:
        """Return the images of each value of a column, and those that the table lacks."""
        if field != GROUP and len(table.fields.columns) > 1:  # a table of images and tags has a row for each tag
            self._check_rows_agree(table, field)
        members = ranges.arrange(field, self._members_by_value(table, field))
        _, images = self._table_rows(table)
        lacking = np.setdiff1d(np.arange(len(self._truth.images.keys)), images)
        if len(lacking):
            members[NOT_IN_TABLE] = lacking
        return members

    def _check_rows_agree(self, table: Metadata, field: str) -> None:
        """Raise if an image has two rows that differ in a column, as they may be about two images."""
        rows, images = self._table_rows(table)
        first_names: dict[int, tuple[str, ...]] = {}
        for image, names in zip(images.tolist(), table.fields.take(rows).names(field)):
            if first_names.setdefault(image, names) != names:
                raise InputError(
                    f"{table.origin}: image {quote(self._truth.images.title(image))} has two rows, in which "
                    f"{quote(field)} is {first_few(first_names[image])} and {first_few(names)}. Keep one of them. "
                    "If one is of another split, add a column named split."
                )

    def _members_by_value(self, table: Metadata, field: str) -> dict[str, Ints]:
        """Return the scored images of each value of a column, in the order of the table."""
        rows, images = self._table_rows(table)
        rows_by_name = table.fields.take(rows).rows_by_name(field)
        return {name: np.unique(images[own]) for name, own in rows_by_name.items()}

    def _table_rows(self, table: Metadata) -> tuple[Ints, Ints]:
        """Return the rows of the table that are about scored images, and the position of each one's image."""
        if self._row_images is None:
            places = place_rows(table, self._all_images)
            self._row_images = np.where(places >= 0, self._scored_positions[places], -1)
        rows = np.flatnonzero(self._row_images >= 0)
        return rows, self._row_images[rows]

    @cached_property
    def _scored_positions(self) -> Ints:
        """Each image's position among those that are scored. One that --only-images leaves out has -1."""
        return positions(self._all_images.keys, self._truth.images.keys)
