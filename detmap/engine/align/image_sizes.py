"""Find out how large each image is: as its picture shows, as its masks imply, or as a file states."""

import os
from typing import TypeVar

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap.data import Images, Rows, Side
from detmap.data.boxes import are_impossible, is_normalized
from detmap.engine.align.file_names import match_names
from detmap.errors import Notice, count, quote
from detmap.formats.support.folders import list_pictures

OtherSide = TypeVar("OtherSide", bound=Rows)


def picture_files(images: Images) -> tuple[Ints, list[str]]:
    """Find each image's position among the files of the image folder, or -1. Also return those files."""
    if not images.folder:
        return np.full(len(images.keys), -1), []
    files = list_pictures(images.folder)
    places = match_names(images.titles(), files, images.folder, careful=False)
    if images.aliases and (places < 0).any():
        by_alias = match_names(images.aliases, files, images.folder, careful=False)
        wanted = np.where(places < 0, by_alias, places)
        # An alias that several label files share is stale, and so is one that names another file's picture.
        n_claims = np.bincount(wanted + 1)[wanted + 1]
        places = np.where(n_claims == 1, wanted, places)
    return places, [os.path.join(images.folder, file) for file in files]


def depends_on_sizes(rows: Rows) -> bool:
    """Tell whether the boxes are normalized, or may be, so that they depend on the sizes of their images."""
    return bool(rows.source.readings) or is_normalized(rows.box_format)


def with_measured_sizes(
    truth: Side, detections: OtherSide, *, measured: Floats | None = None
) -> tuple[Side, OtherSide]:
    """Fill in unknown image sizes from masks, and from the image files.

    Stated sizes are checked against the pictures where boxes depend on them, or if the caller has `measured` the
    (I, 2) sizes of the pictures already.
    """
    sides = (truth, detections)
    images = truth.images
    check_stated = measured is not None or any(map(depends_on_sizes, sides))
    if not (np.isnan(images.sizes).any() or (check_stated and images.folder)):
        return truth, detections

    sizes, sized_by_shapes = _sizes_from_shapes(sides, images.sizes)
    if images.folder:
        has_rows = np.zeros(len(sizes), np.bool_)
        has_rows[truth.image] = True
        has_rows[detections.image] = True
        unknown = np.isnan(sizes[:, 0])
        wanted = ~sized_by_shapes if check_stated else unknown
        if measured is None:
            measured = _measure(images, wanted & has_rows, needed=unknown)
        else:
            measured = np.where(wanted[:, None], measured, np.nan)
        sizes[unknown] = measured[unknown]
        sizes, notices = _resolve_contradictions(sides, stated=sizes, measured=measured)
        truth = truth.with_notices(*notices)

    images = images.replace(sizes=sizes)
    return truth.replace(images=images), detections.replace(images=images)


def _sizes_from_shapes(sides: tuple[Rows, Rows], stated: Floats) -> tuple[Floats, Bools]:
    """Fill in unknown (I, 2) sizes from shapes that carry one, as RLE does. Also tell which images have such."""
    sizes = stated.copy()
    sized_by_shapes = np.zeros(len(sizes), np.bool_)
    for side in sides:
        for shapes in side.shapes:
            carried = shapes.image_sizes()
            if carried is None:
                continue
            rows = np.flatnonzero(~np.isnan(carried[:, 0]))
            sized_by_shapes[side.image[rows]] = True
            rows = rows[np.isnan(sizes[side.image[rows], 0])]
            rows = rows[::-1]  # an image's first shape is written last, and so counts
            sizes[side.image[rows]] = carried[rows]
    return sizes, sized_by_shapes


def _measure(images: Images, wanted: Bools, *, needed: Bools) -> Floats:
    """Read the (I, 2) sizes of the wanted images' pictures. An unreadable one is an error only if it is `needed`."""
    measured = np.full((len(images.keys), 2), np.nan)
    if not wanted.any():
        return measured
    from detmap.formats.support.pictures import picture_sizes  # imports Pillow

    places, files = picture_files(images)
    for required in (True, False):
        chosen = wanted & (places >= 0) & (needed == required)
        measured[chosen] = picture_sizes([files[place] for place in places[chosen]], required=required)
    return measured


def _resolve_contradictions(
    sides: tuple[Rows, Rows], *, stated: Floats, measured: Floats
) -> tuple[Floats, list[Notice]]:
    """Let the picture's own size beat a stated one, unless the boxes show the picture to be a resized copy."""
    contradicted = sizes_differ(stated, measured)
    if not contradicted.any():
        return stated, []
    overflows_picture = _overflowing(sides, measured) & contradicted
    overflows_stated = _overflowing(sides, stated) & contradicted
    only_stated_fits = overflows_picture & ~overflows_stated
    only_picture_fits = overflows_stated & ~overflows_picture
    # Images whose boxes fit both sizes go with the majority of those that tell.
    if only_stated_fits.sum() > only_picture_fits.sum():
        keeps_stated = contradicted & ~only_picture_fits
    else:
        keeps_stated = only_stated_fits
    takes_picture = contradicted & ~keeps_stated

    images = sides[0].images
    notices = []
    outcomes = [
        (takes_picture, "The pictures' own sizes are used."),
        (keeps_stated, "The stated sizes are used, since the boxes do not fit the pictures."),
    ]
    for chosen, outcome in outcomes:
        if chosen.any():
            example = describe_sizes(images, int(chosen.argmax()), stated, measured)
            message = (
                f"The stated size of {count(int(chosen.sum()), 'image')} is not that of the picture in "
                f"{images.folder}, as for {example}. {outcome}"
            )
            notices.append(Notice("sizes-differ", message))
    return np.where(takes_picture[:, None], measured, stated), notices


def _overflowing(sides: tuple[Rows, Rows], sizes: Floats) -> Bools:
    """Tell which images have boxes outside these sizes, on the first side that is known to be in pixels."""
    overflowing = np.zeros(len(sizes), np.bool_)
    for side in sides:
        if not depends_on_sizes(side):
            outside = are_impossible(side.boxes, side.box_format, sizes[side.image])
            overflowing[side.image[outside]] = True
            break
    return overflowing


def sizes_differ(first: Floats, second: Floats) -> Bools:
    """Tell which images have another size in one (I, 2) table than in the other. An unknown size differs from none."""
    return np.asarray((np.abs(first - second) > 0).any(axis=1))


def describe_sizes(images: Images, image: int, first: Floats, second: Floats) -> str:
    """Name an image with its size in two (I, 2) tables: ``'a.jpg' (400 x 800 against 800 x 400)``."""
    both = " against ".join(f"{width:g} x {height:g}" for width, height in (first[image], second[image]))
    return f"{quote(images.title(image))} ({both})"
