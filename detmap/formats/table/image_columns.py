"""Choose the columns of a table that name the image of a row, or that may have to help."""

from collections.abc import Sequence

from detmap._base.records import Record
from detmap.data.tables import IMAGE_SUFFIXES
from detmap.errors import InputError
from detmap.formats.support.folders import suffix_of
from detmap.formats.table import column_names as usual
from detmap.formats.table.column_roles import BOX_ROLES, SAMPLED_ROWS, ColumnPool

_VIDEO_SUFFIXES = frozenset(("avi", "m4v", "mkv", "mov", "mp4", "mpeg", "mpg", "webm", "wmv"))
_NEVER_AN_IMAGE = frozenset((*BOX_ROLES, *usual.SCORE, *usual.ANGLE, *usual.OTHER_SHAPE, *usual.TIME))


class ImageColumns(Record, frozen=True, kw_only=True):
    """The positions of the columns that may name a row's image.

    Attributes:
        certain: those that do, from the widest to the narrowest.
        outer: a folder, a video and their like. They go in front if they tell two images apart.
        inner: a frame or a page. It goes behind if it does.
        unknown: columns of no known meaning, which must not tell images apart.
    """

    certain: tuple[int, ...]
    outer: tuple[int, ...] = ()
    inner: tuple[int, ...] = ()
    unknown: tuple[int, ...] = ()

    @property
    def all_positions(self) -> tuple[int, ...]:
        """The columns of all four kinds."""
        return self.certain + self.outer + self.inner + self.unknown


class _Candidates(Record, frozen=True, kw_only=True):
    """The names of the columns that are not blank and could name an image, the likeliest of each kind first.

    Attributes:
        containers: folders, videos and their like.
        frames: what tells the pictures within one file or container apart.
        files_are_videos: whether the first column of files holds videos.
    """

    files: list[str]
    containers: list[str]
    frames: list[str]
    files_are_videos: bool


def take_image(pool: ColumnPool, split: int | None) -> ImageColumns:
    """Take the columns that name an image, and those that may have to help. The column of splits is among those."""
    if "image" in pool.stated:
        pool.take("image")
        return ImageColumns(certain=tuple(pool.stated["image"]))
    candidates = _candidates(pool)
    names = _certain_names(pool, candidates)
    if not names:
        raise InputError(pool.lacks("image", "filename"))
    certain = [pool.take(name) for name in names]
    outer = [pool.take(name) for name in candidates.containers + candidates.files if name not in names]
    if split is not None:
        outer.insert(0, split)
    inner = [pool.take(name) for name in candidates.frames if name not in names]
    return ImageColumns(certain=tuple(certain), outer=tuple(outer), inner=tuple(inner))


def unknown_columns(pool: ColumnPool) -> tuple[int, ...]:
    """List the columns that are left over, and that could tell images apart for all that their names say."""
    names = [
        name for name in pool.left_over() if name not in _NEVER_AN_IMAGE and not usual.OF_AN_OBJECT.fullmatch(name)
    ]
    return tuple(pool.free[name] for name in names if pool.holds_labels(name))


def _candidates(pool: ColumnPool) -> _Candidates:
    """Sort the columns that could name an image by their kinds."""
    files = pool.filled(usual.FILE)
    if pool.has("name") and _holds_files(pool.cells("name", SAMPLED_ROWS), IMAGE_SUFFIXES):
        files.append("name")
    files_are_videos = bool(files) and _holds_files(pool.cells(files[0], SAMPLED_ROWS), _VIDEO_SUFFIXES)
    frames = pool.filled(usual.FRAME)
    if not frames and (files_are_videos or not files):
        frames = pool.filled(usual.TIME)
    containers = pool.filled(usual.CONTAINER)
    return _Candidates(files=files, containers=containers, frames=frames, files_are_videos=files_are_videos)


def _certain_names(pool: ColumnPool, candidates: _Candidates) -> list[str]:
    """Choose the columns that are always part of an image's name."""
    as_in_truth = _names_in_truth(pool)
    if len(as_in_truth) > 1:
        return as_in_truth
    if candidates.files_are_videos:
        return candidates.files[:1] + candidates.frames[:1]
    if candidates.files:
        return candidates.files[:1]
    if candidates.frames:  # a number alone says little, so what holds the frame is always part of its name
        return candidates.containers + candidates.frames[:1]
    if as_in_truth:
        return as_in_truth
    blank = [name for name in usual.FILE if pool.has(name)]  # its first row will get an error that says so
    return blank[:1]


def _names_in_truth(pool: ColumnPool) -> list[str]:
    """Return the columns that name the ground truth's images, if this table has them all."""
    truth = pool.request.against
    if truth is None or not all(name in pool.free for name in truth.source.image_columns):
        return []
    return list(truth.source.image_columns)


def _holds_files(cells: Sequence[str], suffixes: frozenset[str]) -> bool:
    """Tell whether a column holds only the names of files with these extensions."""
    names = [cell.strip() for cell in cells if cell.strip()]
    return bool(names) and all("." in name and suffix_of(name) in suffixes for name in names)
