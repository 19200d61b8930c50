"""Find the pictures of some labels, and check the labels against them. Only the pictures' headers are read."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from detmap._base.arrays import Floats
from detmap.data import Images, Rows, Source
from detmap.data.tables import IMAGE_SUFFIXES, image_name
from detmap.diagnosis.health.findings import Outcome, finding, place_of_image, place_of_row, with_detail
from detmap.engine.align.image_sizes import picture_files, sizes_differ
from detmap.errors import InputError, count
from detmap.formats.support import paths
from detmap.formats.support.dataset_places import images_beside
from detmap.formats.support.folders import suffix_of
from detmap.formats.support.split_folders import split_in_file_name
from detmap.metrics.schema import FindingPlace

_PICTURE_FOLDERS = ("images", "JPEGImages")
_NAMES_TRIED = 20  # of the images' file names, as paths from the folder of the labels


def find_folder(rows: Rows, *, look_around: bool) -> str | None:
    """Return the folder that holds some of the rows' pictures: the known one, or with `look_around` a usual one."""
    images = rows.images
    if images.folder and _holds_some(images.folder, images):
        return images.folder
    if look_around and not rows.source.traits.from_caller and paths.exists(rows.source.name):
        for folder in _usual_folders(rows.source, images):
            with suppress(InputError):  # a folder that the user did not name need not be open to them
                if paths.is_folder(folder) and _holds_some(folder, images):
                    return os.path.normpath(folder)
    return None


def _holds_some(folder: str, images: Images) -> bool:
    """Tell whether a folder holds the picture of any of the images."""
    places, _ = picture_files(images.replace(folder=folder))
    return bool((places >= 0).any())


def _usual_folders(source: Source, images: Images) -> Iterator[str]:
    """Yield the folders in which labelling tools and data sets keep the pictures of an input, the nearest first."""
    is_one_file = not paths.is_folder(source.name)
    own = os.path.dirname(source.name) if is_one_file else source.name
    if source.files and not is_one_file:
        own = os.path.commonpath(list({os.path.dirname(file) for file in source.files}))
    own = own or os.curdir
    above = os.path.normpath(os.path.join(own, os.pardir))

    split = source.split or split_in_file_name(source.name)
    if split:
        for parent in (own, above):
            yield os.path.join(parent, split)
            yield os.path.join(parent, "images", split)
    # A lone file may lie anywhere, so all that is below its folder is searched only if pictures are seen there.
    if not is_one_file or _shows_pictures(own, images):
        yield own
    if os.path.abspath(images_beside(own)) != os.path.abspath(own):
        yield images_beside(own)
    for parent in (own, above):
        for name in _PICTURE_FOLDERS:
            yield os.path.join(parent, name)


def _shows_pictures(folder: str, images: Images) -> bool:
    """Tell whether one of the first images has a file of its name in a folder."""
    names = images.titles()[:_NAMES_TRIED]
    return any(suffix_of(name) in IMAGE_SUFFIXES and paths.is_file(os.path.join(folder, name)) for name in names)


def missing_pictures(rows: Rows) -> list[Outcome]:
    """Find the images that have labels, or are listed, and have no picture in their folder."""
    images = rows.images
    places, files = picture_files(images)
    stems = {_stem(file) for file in files}
    titles = images.titles()
    is_missing = np.array([key in images.unpictured for key in images.keys], np.bool_)
    for image in np.flatnonzero(places < 0).tolist():
        is_missing[image] |= _stem(titles[image]) not in stems  # a name that fits several pictures has no place either
    missing = np.flatnonzero(is_missing)

    message = f"{count(len(missing), 'image')} of the labels with no picture in {images.folder}."
    if images.unpictured:
        message += " Such label files are left out of the counts."
    n_rows = np.bincount(rows.image, minlength=len(titles))
    locate = _image_locator(rows, lambda image: count(int(n_rows[image]), "object"))
    return finding("labels-without-pictures", message, missing, locate)


def measure_pictures(images: Images) -> tuple[Floats, list[Outcome]]:
    """Read the (I, 2) size of each image's picture as it is shown, or NaN. Also report those that cannot be read."""
    from detmap.formats.support.pictures import picture_sizes  # imports Pillow

    places, files = picture_files(images)
    has_file = places >= 0
    measured = np.full((len(images.keys), 2), np.nan)
    measured[has_file] = picture_sizes([files[place] for place in places[has_file]], required=False)
    unreadable = np.flatnonzero(has_file & np.isnan(measured[:, 0]))

    def locate(image: int) -> FindingPlace:
        """Give the picture's own file."""
        return with_detail(place_of_image(files[places[image]], images.title(image)), "its size cannot be read")

    message = f"{count(len(unreadable), 'picture')} that cannot be opened."
    return measured, finding("unreadable-pictures", message, unreadable, locate)


def contradicted_sizes(rows: Rows, measured: Floats) -> list[Outcome]:
    """Find the images whose stated size is not that of their picture after its EXIF turn."""
    stated = rows.images.sizes
    contradicted = np.flatnonzero(sizes_differ(stated, measured))

    def describe(image: int) -> str:
        """Give both sizes, and the usual cause if they are each other's reverse."""
        width, height = stated[image]
        true_width, true_height = measured[image]
        detail = f"stated {width:g} x {height:g}, but the picture is {true_width:g} x {true_height:g}"
        if (width, height) == (true_height, true_width):
            detail += " (swapped, as when a tool ignores the EXIF turn)"
        return detail

    message = f"The stated size of {count(len(contradicted), 'image')} is not that of the picture."
    return finding("sizes-differ", message, contradicted, _image_locator(rows, describe))


def _image_locator(rows: Rows, describe: Callable[[int], str]) -> Callable[[int], FindingPlace]:
    """Make the function that places an image in the file of its labels, with what `describe` says of it."""
    row_of_image = np.full(len(rows.images.keys), -1)
    row_of_image[rows.image] = np.arange(len(rows))
    file_of_stem = {_stem(os.path.splitext(file)[0]): file for file in rows.source.files}

    def locate(image: int) -> FindingPlace:
        """Give the file of one of the image's rows, or else a file of its name, or else the input."""
        title = rows.images.title(image)
        row = int(row_of_image[image])
        file = place_of_row(rows, row)["file"] if row >= 0 else file_of_stem.get(_stem(title), rows.source.name)
        return with_detail(place_of_image(file, title), describe(image))

    return locate


def _stem(file: str) -> str:
    """Return the name of a picture without its folders and its extension."""
    return image_name(file).rpartition("/")[2]
