"""Where rows came from, and what their input says beside them."""

from collections.abc import Sequence

from detmap._base.arrays import Floats, Ints
from detmap._base.records import Record
from detmap.data.ids import Id, RawIds
from detmap.data.traits import FROM_CALLER, FormatTraits
from detmap.errors import Notice, quote


class Reading(Record, frozen=True, kw_only=True):
    """One way to read the numbers of a text file.

    Attributes:
        box_format: how the boxes are laid out in it.
        boxes: (N, 4) the numbers that it takes for boxes.
        scores: (N,) those that it takes for scores; None for ground truth.
        score_last: whether the score follows the box.
    """

    box_format: str
    boxes: Floats
    scores: Floats | None
    score_last: bool = False


class Source(Record, frozen=True, kw_only=True):
    """Where N rows came from.

    Attributes:
        name: the path, or what to call a caller's columns.
        traits: what holds for every input of its format.
        in_memory: whether it was read from a caller's value, such as a list of results, and not from a file.
        notices: what was assumed in reading it.
        split: the split that was read, if the input has several.
        also_read: other files that were read, or that the input points to. No output may replace them.
        unlabelled_images: the names of images that the input lists and nobody has labelled, which are left out.
        partial: whether more rows may come, so that a missing class or object is no fault.

        noun: what the format calls a row, such as "annotation" or "line".
        files: the files that hold the rows.
        locations: (N, 2) each row's file, as an index into `files`, and its number there.
        row_ids: (N,) the id that the input gives each row, or None for it; read only with the attributes.

        box_format_stated: whether the user said how the boxes are laid out.
        readings: the ways to read text whose box format or score column is still open.

        holds: every geometry, beside boxes, that the input has shapes of its own for.
        also_holds: a geometry that the input holds beside the one that was read.
        native: the geometry of a task whose files hold no upright boxes. If both sides have one, it is the default.
        box_areas: (N,) the area of the box that came with each mask, which pycocotools sizes the mask by.
        keypoint_shape: the number of keypoints and of numbers for each, as the input declares them.
        sigmas: the OKS constants that the input declares.
        limbs: the pairs of keypoints that it says to draw a line between, by their positions from 0.

        names_from: the file that named the classes, or what to call the list that did.
        spellings_merged: whether class names that are spelt alike have been merged or kept apart already.
        has_ancestor_copies: whether an object may stand once under each class above it in a hierarchy.

        image_columns: the columns of a table that name its images.
        varying_columns: a table's unused columns that vary within an image, with their values.
    """

    name: str
    traits: FormatTraits = FROM_CALLER
    in_memory: bool = False
    notices: tuple[Notice, ...] = ()
    split: str | None = None
    also_read: Sequence[str] = ()
    unlabelled_images: Sequence[str] = ()
    partial: bool = False

    # The place of each row, for messages.
    noun: str = "row"
    files: Sequence[str] = ()
    locations: Ints | None = None
    row_ids: RawIds | None = None

    # Boxes.
    box_format_stated: bool = False
    readings: tuple[Reading, ...] = ()

    # Other geometries.
    holds: tuple[str, ...] = ()
    also_holds: str | None = None
    native: str | None = None
    box_areas: Floats | None = None
    keypoint_shape: tuple[int, int] | None = None
    sigmas: tuple[float, ...] = ()
    limbs: tuple[tuple[int, int], ...] = ()

    # Classes.
    names_from: str | None = None
    spellings_merged: bool = False
    has_ancestor_copies: bool = False

    # Tables.
    image_columns: tuple[str, ...] = ()
    varying_columns: tuple[tuple[str, frozenset[str]], ...] = ()

    @property
    def path(self) -> str | None:
        """The file or folder, or None for anything that a program handed over."""
        return None if self.in_memory or self.traits.from_caller else self.name

    def place(self, row: int, image: Id) -> str:
        """Say where a row of the input stands: by file and number if those are known, else by number and image."""
        if self.locations is None:
            return f"{self.name}: {self.noun} {row + 1} (image {quote(image)})"
        file, number = self.locations[row]
        return f"{self.files[file]}: {self.noun} {number}"
