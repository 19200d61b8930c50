"""What a user says of the images apart from the ground truth: the value of ``--groups``, once it is read."""

from detmap._base.records import Record
from detmap.data.attributes import Attributes

GROUP = "group"  # the column of a table of images and groups


class Metadata(Record, frozen=True, kw_only=True):
    """A table of R rows, each about one image. The images may be of any split.

    Attributes:
        origin: the path of its file, or else what a message calls it.
        images: each way in which it names the images, file names before ids, with (R,) an id or a file name.
        fields: its other columns.
        splits: (R,) the split of each row, if a column tells.
        split: the split that the user has chosen, if any.
    """

    origin: str
    images: list[list[str]]
    fields: Attributes
    splits: list[str] | None = None
    split: str | None = None


class NamedGroups(Record, frozen=True, kw_only=True):
    """The images of each group, as a user has listed them. `origin` is as in `Metadata`."""

    origin: str
    images: dict[str, list[object]]


Grouping = Metadata | NamedGroups
