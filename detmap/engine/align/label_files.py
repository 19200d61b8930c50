"""Leave out label files that stand for no image of their own: those whose picture is gone, and copies of others."""

import re
from collections import Counter
from collections.abc import Container, Sequence

import numpy as np

from detmap._base.arrays import Bools
from detmap._base.grouping import group
from detmap._base.records import Record
from detmap.data import DetectionRows, Images, TruthRows
from detmap.data.tables import image_name
from detmap.engine.align.image_sizes import picture_files
from detmap.engine.align.placement import EXAMPLE_IMAGES, best_placement
from detmap.engine.align.subsets import images_are_listed, on_images
from detmap.errors import InputError, Notice, count, first_few, quote
from detmap.settings.options import JoinOptions

# What file managers, browsers, sync clients and people add to the name of a copy.
_COPY_WORDS = (
    "copy",
    "kopie",
    "copie",
    "copia",
    "cópia",
    "kopia",
    "копия",
    "副本",
    "コピー",
    "복사본",
    "backup",
    "bak",
    "old",
)
# It is compiled on first use, since that is slow and most jobs have no stray file.
_COPY_MARK = (
    "(?i)"
    rf"[ ._(-]+(?:{'|'.join(_COPY_WORDS)})(?:[ _]?\d+)?\)?$"  # a - Copy, a copy 2, a.bak
    r"| ?\(\d+\)$"  # a (1)
    r"| \([^()/]*conflicted copy[^()/]*\)$"
    r"|(?<![^/])copy of "
)

_HABIT = 0.5  # of the label files: if so many name another's image, that is how the set was made


class _Copy(Record, frozen=True, kw_only=True):
    """Describes a label file that seems to be of another one's image.

    Attributes:
        position: its image in the table.
        original: the other one's.
        marked: whether its name is the other's with the mark of a copy.
        declared: whether the file name inside it is that of the other's image.
        namesake: whether it has the other's name in a folder below it, as a backup has.
    """

    position: int
    original: int
    marked: bool = False
    declared: bool = False
    namesake: bool = False


def without_strays(truth: TruthRows, models: Sequence[DetectionRows], options: JoinOptions) -> TruthRows:
    """Leave out the label files that stand for no image, with a notice. One stays if any model saw its image."""
    images = truth.images
    if images.vetted or images_are_listed(options) or truth.source.locations is None:
        return truth
    truth = truth.replace(images=images.replace(vetted=True))
    copies = _possible_copies(images) if len(truth.source.files) > 1 else []
    if not (copies or images.unpictured):
        return truth

    seen = _seen_by(models, images)
    strays = _without_pictures(images) & ~seen
    if strays.any():
        titles = map(images.title, np.flatnonzero(strays).tolist())
        message = (
            f"{truth.source.name}: left out {count(int(strays.sum()), 'label file')} with no picture in the split "
            f"({first_few(titles, EXAMPLE_IMAGES)}). Add the pictures, or remove the label files."
        )
        truth = truth.with_notices(Notice("labels-without-pictures", message))

    copies = [copy for copy in copies if not (strays[copy.position] or strays[copy.original])]
    if copies:
        exists = seen | _has_own_picture(images)
        refuse = bool(models) and not (options.as_is or any(model.source.partial for model in models))
        copied, notices = _judge_copies(truth, _with_telling_signs(copies, exists), refuse=refuse)
        strays |= copied
        truth = truth.with_notices(*notices)
    return _without_images(truth, strays)


def _without_pictures(images: Images) -> Bools:
    """Tell which label files have no picture in the split. A split with no pictures at all is its label files."""
    unpictured = np.array([key in images.unpictured for key in images.keys], np.bool_)
    return np.zeros_like(unpictured) if unpictured.all() else unpictured


def _seen_by(models: Sequence[DetectionRows], images: Images) -> Bools:
    """Tell which images some model names, with or without detections."""
    seen = np.zeros(len(images.keys), np.bool_)
    for model in models:
        places = best_placement(model.images, images, model.source.name, careful=False).places
        seen[places[places >= 0]] = True
    return seen


def _has_own_picture(images: Images) -> Bools:
    """Tell which label files have a picture of their own name."""
    places, _ = picture_files(images.replace(aliases=None))
    return np.asarray(places >= 0)


def _possible_copies(images: Images) -> list[_Copy]:
    """List the label files that are named as a copy of another, or that name another's image inside."""
    names = images.titles()
    position_of = {name: position for position, name in enumerate(names)}
    all_names = "/".join(names).casefold()
    any_marked = any(mark in all_names for mark in ("(", *_COPY_WORDS))  # far quicker than the pattern
    copies = []
    for position, (name, alias) in enumerate(zip(names, images.aliases or names)):
        folder, slash, stem = name.rpartition("/")
        declared_stem = stem
        if alias != name:
            declared_stem = image_name(alias).rpartition("/")[2]
            if declared_stem == stem and not folder:
                continue  # it says that it is of an image of its own
        unmarked = position_of[_without_marks(name, position_of)] if any_marked else position
        declared = position_of.get(folder + slash + declared_stem, position)
        if unmarked != position:
            copies.append(_Copy(position=position, original=unmarked, marked=True, declared=declared == unmarked))
        elif declared != position:
            copies.append(_Copy(position=position, original=declared, declared=True))
        elif folder and stem in position_of:
            copies.append(_Copy(position=position, original=position_of[stem], namesake=True))
    return copies


def _without_marks(name: str, known: Container[str]) -> str:
    """Take the marks of a copy off a name one by one, until it is a known name. Else it stays as it is."""
    shorter = name
    while re.search(_COPY_MARK, shorter):
        shorter = re.sub(_COPY_MARK, "", shorter, count=1)
        if shorter in known:
            return shorter
    return name


def _with_telling_signs(copies: list[_Copy], exists: Bools) -> list[_Copy]:
    """Keep the files whose image is not known to exist, with the signs of a copy that tell something in this set.

    A sign tells nothing if real images have it too: many honest sets are named ``img (1)``, ``img (2)``, or have one
    stale file name in every label file.
    """
    marks_tell = not any(copy.marked and exists[copy.position] for copy in copies)
    names_tell = not any(copy.declared and exists[copy.position] for copy in copies)
    named = Counter(copy.original for copy in copies if copy.declared and not copy.marked)
    if max(named.values(), default=0) >= _HABIT * len(exists):
        names_tell = False

    telling = []
    for copy in copies:
        signs = copy.replace(marked=copy.marked and marks_tell, declared=copy.declared and names_tell)
        if not exists[copy.position] and (signs.marked or signs.declared or copy.namesake):
            telling.append(signs)
    return telling


def _judge_copies(truth: TruthRows, copies: list[_Copy], *, refuse: bool) -> tuple[Bools, list[Notice]]:
    """Tell which images are sure to be copies. Doubtful ones get a notice, and an edited copy is refused."""
    images = truth.images
    by_image = group(truth.image, len(images.keys))

    def objects_of(image: int) -> list[tuple[int, list[float]]]:
        """List the class and the box of each of an image's objects, in one order however they were written."""
        rows = by_image.of(np.array([image]))
        return sorted(zip(truth.label[rows].tolist(), truth.boxes[rows].tolist()))

    # The label files of augmented images keep the name and the objects of the image that they were made from.
    may_be_augmented = sum(copy.declared for copy in copies) >= _HABIT * len(images.keys)
    certain = []
    doubtful = []
    for copy in copies:
        objects = objects_of(copy.position)
        if not objects:
            continue
        identical = objects == objects_of(copy.original)
        if identical and (copy.marked or (copy.declared and not may_be_augmented)):
            certain.append(copy)
        elif copy.marked and copy.declared and refuse:
            raise InputError(
                f"{truth.source.name}: {quote(images.title(copy.position))} and {quote(images.title(copy.original))} "
                "are labels of the same image, with different objects. Remove one of the two files. "
                "To score them as two images, add --as-is."
            )
        elif identical or not copy.namesake:
            doubtful.append(copy)

    copied = np.zeros(len(images.keys), np.bool_)
    copied[[copy.position for copy in certain]] = True
    return copied, _notices_on_copies(truth, certain=certain, doubtful=doubtful)


def _notices_on_copies(truth: TruthRows, *, certain: list[_Copy], doubtful: list[_Copy]) -> list[Notice]:
    """Say which label files were left out as copies, and which may be copies but count."""
    notices = []
    if certain:
        message = (
            f"{truth.source.name}: left out {count(len(certain), 'label file')} with the same image and objects as "
            f"another ({_examples(truth.images, certain)}). Remove the copies."
        )
        notices.append(Notice("copied-label-files", message))
    if doubtful:
        message = (
            f"{truth.source.name}: {count(len(doubtful), 'label file')} may be of another one's image "
            f"({_examples(truth.images, doubtful)}). Each counts as an image of its own. If it is not, remove the file."
        )
        notices.append(Notice("possible-copies", message))
    return notices


def _examples(images: Images, copies: list[_Copy]) -> str:
    """Name the first few copies, each with its original."""
    shown = copies[:EXAMPLE_IMAGES]
    return ", ".join(f"{quote(images.title(copy.position))} of {quote(images.title(copy.original))}" for copy in shown)


def _without_images(truth: TruthRows, strays: Bools) -> TruthRows:
    """Return the ground truth as if some label files had never been read."""
    if not strays.any():
        return truth
    assert truth.source.locations is not None
    rows = np.flatnonzero(~strays[truth.image])
    source = truth.source.replace(
        locations=truth.source.locations[truth.input_rows(rows)],
        readings=tuple(reading.replace(boxes=reading.boxes[rows]) for reading in truth.source.readings),
    )
    return on_images(truth, ~strays).replace(source=source, row=None)
