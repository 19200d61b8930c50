"""Which image is which: by name where both sides have names, else by id."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TypeVar

import numpy as np

from detmap.arrays import Ints
from detmap.data import Detections, GroundTruth, Images, Rows, Side
from detmap.data.ids import Id, canonical, positions
from detmap.data.tables import image_name
from detmap.errors import InputError, Notice, count, quote, some
from detmap.formats.files import list_pictures
from detmap.options import Options

Other = TypeVar("Other", bound=Rows)


def locate(wanted: Images, table: Images, origin: str) -> Ints:
    """Each wanted image's position in the table, or -1."""
    best: Ints = np.full(len(wanted.keys), -1, np.int32)
    for attempt in _attempts(wanted, table, origin):
        if (attempt >= 0).sum() > (best >= 0).sum():
            best = attempt
        if (best >= 0).all():
            break
    return best


def _attempts(wanted: Images, table: Images, origin: str) -> Iterator[Ints]:
    repeated = wanted.numbered and wanted.names and table.names and len(set(table.names)) < len(table.names)
    names = None if repeated else table.names
    both_named = bool(wanted.names and names)
    if table.numbered and wanted.numbered and not both_named:
        yield (by_id := positions(wanted.keys, table.keys))
        if not wanted.names and 0 < (by_id >= 0).sum() >= len(by_id) / 2:
            return  # these are ids, and the others are wrong
    titles = wanted.names or list(map(str, wanted.keys))
    # A list of results numbers its images as the ground truth does, unless their names say otherwise.
    listed = table.numbered and wanted.numbered and both_named and not wanted.complete
    by_id = positions(wanted.keys, table.keys) if listed else np.empty(0, np.int32)
    if (
        listed
        and names
        and all(_parts(title)[-1] == _parts(names[at])[-1] for title, at in zip(titles, by_id.tolist()))
    ):
        yield by_id
    if names:  # an id may be a file's stem, as in Ultralytics' predictions.json
        yield (by_name := match_names(titles, names, origin))
        if listed and (by_name < 0).all():
            yield by_id
    if table.aliases:
        yield match_names(titles, table.aliases, origin, careful=False)
    if table.numbered and not (wanted.numbered and (both_named or not wanted.names)):  # and a stem may be an id
        yield match_names(titles, list(map(str, table.keys)), origin)


def _parts(name: str) -> list[str]:
    return [part for part in image_name(name).split("/") if part not in ("", ".")] or [""]


def _loose(stem: str) -> str:
    return stem.lstrip("0") if stem.isdecimal() else stem.casefold()


def match_names(wanted: Sequence[str], known: Sequence[str], origin: str, *, careful: bool = True) -> Ints:
    """Match file names by as much of their folders as tells them apart."""
    plain = list(map(image_name, known))
    found = positions(map(image_name, wanted), plain)
    if (found >= 0).all() and len(set(plain)) == len(plain):
        return found
    found[:] = -1
    # Every ending of every known path, so that a name finds its longest at once.
    endings: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, name in enumerate(known):
        *folders, stem = _parts(name)
        for depth in range(len(folders) + 1):
            endings[_loose(stem), *folders[len(folders) - depth :]].append(index)
    claims: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for index, name in enumerate(wanted):
        *folders, stem = _parts(name)
        depths = range(len(folders), -1, -1)
        depth = next((d for d in depths if (_loose(stem), *folders[len(folders) - d :]) in endings), -1)
        if depth < 0:
            continue
        fits = endings[_loose(stem), *folders[len(folders) - depth :]]
        if len(fits) > 1:  # the spelling, the extension or the lack of further folders may still tell
            ending = os.path.splitext(name)[1].lower()
            marks = [
                (
                    known[i] == name,
                    _parts(known[i])[-1] == stem,
                    known[i].lower().endswith(ending),
                    len(_parts(known[i])) == depth + 1,
                )
                for i in fits
            ]
            fits = [i for i, mark in zip(fits, marks) if mark == max(marks)]
        if len(fits) > 1 and careful:
            rivals = some(known[i] for i in fits)
            raise InputError(f"{origin}: image {quote(name)} could be {rivals}. Give it the folder that tells which.")
        found[index] = fits[0] if len(fits) == 1 else -1
        claims[fits[0]].append((depth + (_parts(known[fits[0]])[-1] == stem) * 0.5, index))
    for target, claimants in claims.items():
        if len(claimants) > 1:
            _settle_claims(sorted(claimants, reverse=True), wanted, known[target], found, origin)
    return found


def _settle_claims(
    claimants: list[tuple[float, int]], wanted: Sequence[str], target: str, found: Ints, origin: str
) -> None:
    """Of several names for one image, keep the closest and its shorter spellings. The others are other images."""
    (best_fit, best), closest = claimants[0], _parts(wanted[claimants[0][1]])
    for fit, index in claimants[1:]:
        if all(mine == other for mine, other in zip(_parts(wanted[index])[::-1], closest[::-1])):
            continue
        if fit == best_fit:
            rivals = f"{quote(wanted[best])} and {quote(wanted[index])}"
            raise InputError(
                f"{origin}: both {rivals} could be image {quote(target)}. Use the same folders on both sides."
            )
        found[index] = -1


class Register:
    """The ground truth's own key for each image that comes in a batch, so that two spellings are one image."""

    def __init__(self, truth: GroundTruth, options: Options) -> None:
        self.images, self.origin = truth.images, truth.source.name
        self.closed = truth.images.complete and options.only_images in (None, "detected")
        names = self.images.names or []
        own: dict[Id, Id] = dict(zip(names, self.images.keys)) if len(set(names)) == len(names) else {}
        self.own = own | {key: key for key in self.images.keys}

    def resolve(self, keys: list[Id]) -> list[Id]:
        new = list({key: None for key in keys if key not in self.own})
        for key, place in zip(new, locate(Images.of_ids(new), self.images, "image_id").tolist() if new else ()):
            if place < 0 and self.closed:
                raise InputError(f"Image {quote(key)} is not in {self.origin}. Use its image ids.")
            # Whether numbers are ids or file stems shows only in all of them together.
            open_question = place < 0 or (isinstance(key, int) and self.images.numbered)
            self.own[key] = key if open_question else self.images.keys[place]
        return [self.own[key] for key in keys]


def join_images(truth: GroundTruth, found: Detections, options: Options) -> tuple[GroundTruth, Detections]:
    """Both sides over one table: the ground truth's, with the images that only detections can tell of."""
    moved = locate(found.images, truth.images, found.source.name)
    if (moved < 0).any():
        truth, moved = _with_missing(truth, found, moved, options)
    sizes = truth.images.sizes
    if np.isnan(sizes).any() and not np.isnan(found.images.sizes).all():
        sizes = sizes.copy()
        sizes[moved[moved >= 0]] = found.images.sizes[moved >= 0]
        sizes = np.where(np.isnan(truth.images.sizes), sizes, truth.images.sizes)
    images = truth.images._replace(sizes=sizes, folder=options.images or truth.images.folder)
    return truth.but(images=images), found.reindexed(images, moved)


def _with_missing(truth: GroundTruth, found: Detections, moved: Ints, options: Options) -> tuple[GroundTruth, Ints]:
    missing = np.flatnonzero((moved < 0) & (np.bincount(found.image, minlength=len(moved)) > 0))
    if not len(missing):
        return truth, moved
    strangers = found.images.take(missing.tolist())
    titles = [strangers.title(index) for index in range(len(missing))]
    ours = some(truth.images.keys if strangers.names is None else truth.images.names or truth.images.keys, 3)
    if not (moved >= 0).any() and len(truth.images.keys):
        raise InputError(
            f"{found.source.name}: none of its images ({some(strangers.names or strangers.keys, 3)}) is in the ground "
            f"truth ({ours}). Check that both are of the same split, and name or number their images alike."
        )
    chosen = options.only_images not in (None, "detected")
    if truth.images.complete and not chosen:
        lacking = np.ones(len(missing), np.bool_)
        if options.images and not truth.images.numbered:
            lacking = picture_files(strangers._replace(folder=options.images))[0] < 0
        way_out = (
            "list the images to score with --only-images" if truth.images.numbered else "name its folder with --images"
        )
        found.refuse(
            np.isin(found.image, missing[lacking]),
            f"this image is not in the ground truth ({ours}). Check that both are of the same split. "
            f"If the image has no objects, add it to the ground truth, or {way_out}.",
        )
    added: list[Id] = strangers.keys if strangers.names is None else [canonical(title) for title in titles]
    if set(added) & set(truth.images.keys) or not truth.images.numbered:
        added = list(titles)
    moved[missing] = len(truth.images.keys) + np.arange(len(missing))
    wider = truth.but(images=truth.images.plus(added))
    # A caller's columns have no row for an empty image, and nothing is amiss in that.
    if not chosen and truth.source.format != "columns":
        message = (
            f"{count(len(missing), 'image')} with detections ({some(titles, 3)}) had no labels in {truth.source.name}. "
            "They count as images with no objects, so their detections are false positives."
        )
        wider = wider.noting(Notice("unlabelled-images", message))
    return wider.sorted(), np.where(moved < 0, -1, wider.images.sorted()[1][moved]).astype(np.int32)


def picture_files(images: Images) -> tuple[Ints, list[str]]:
    """Each image's position among the files of the image folder (or -1), and those files."""
    if not images.folder:
        return np.full(len(images.keys), -1), []
    files = list_pictures(images.folder)
    titles = [images.title(index) for index in range(len(images.keys))]
    where = match_names(titles, files, images.folder, careful=False)
    if images.aliases and (where < 0).any():
        where = np.where(where < 0, match_names(images.aliases, files, images.folder, careful=False), where)
    return where, [os.path.join(images.folder, file) for file in files]


def with_measured_sizes(truth: Side, found: Other) -> tuple[Side, Other]:
    """Fill in unknown image sizes from masks, and from the image files."""
    images, sizes = truth.images, truth.images.sizes.copy()
    if not np.isnan(sizes).any():
        return truth, found
    for side in (truth, found):
        if side.masks:
            rows = np.flatnonzero((side.masks.polygon == 0) & np.isnan(sizes[side.image, 0]))[::-1]
            sizes[side.image[rows]] = side.masks.size[rows]
    needed = np.zeros(len(sizes), np.bool_)
    needed[truth.image] = needed[found.image] = True
    if (needed := needed & np.isnan(sizes[:, 0])).any() and images.folder:
        from detmap.formats.pictures import picture_sizes

        where, files = picture_files(images)
        needed &= where >= 0
        sizes[needed] = picture_sizes([files[index] for index in where[needed]])
    images = images._replace(sizes=sizes)
    return truth.but(images=images), found.but(images=images)
