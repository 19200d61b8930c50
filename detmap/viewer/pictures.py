"""Find the picture of each image of a data set, and say why one is not there."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property

import numpy as np
from PIL import Image, UnidentifiedImageError

from detmap._base.arrays import Bools
from detmap._phrasing import for_the_caller
from detmap.data import Images, Rows
from detmap.diagnosis.health.pictures import find_folder
from detmap.engine.align.file_names import FileName
from detmap.engine.align.image_sizes import picture_files
from detmap.errors import InputError, count, quote
from detmap.formats.support.picture_headers import open_picture, shown_size
from detmap.formats.support.pictures import picture_sizes

NO_FOLDER = "Name the image folder with --images to see the pictures."


class NoPicture(InputError):
    """An image has no picture that can be shown. The message says why."""


class Pictures:
    """The pictures of I images, which are asked for by position.

    An image's name only chooses among the files that the folder lists, and is never used as a path.

    Attributes:
        images: the images, with the folder that is searched.
        has_file: (I,) which images have a file that may be opened.
    """

    def __init__(self, images: Images, folder: str | None) -> None:
        """Search the `folder` that the user named, or else the data set's own.

        Links are followed out of a named folder only: a data set from elsewhere could link to private pictures.
        """
        self.images = images.replace(folder=folder or images.folder)
        self._places, self._files = picture_files(self.images)
        self._faults: dict[int, str] = {}
        self._leads_out = np.zeros(len(images.keys), np.bool_)
        if images.folder and not folder:
            self._leads_out = self._find_links_out_of(images.folder)
        self.has_file: Bools = (self._places >= 0) & ~self._leads_out
        for image in np.flatnonzero(self.has_file).tolist():
            self.has_file[image] = not _is_broken_link(self.path(image))

    def path(self, image: int) -> str:
        """Return the path of the file that was found for an image."""
        return self._files[int(self._places[image])]

    @property
    def problem(self) -> str | None:
        """Why pictures are not shown, or None. A damaged one is known only once it has been opened."""
        sentences = [self._describe_missing()]
        if self._faults:
            first = self._faults[min(self._faults)]
            sentences.append(f"{count(len(self._faults), 'picture')} cannot be decoded. {first}")
        return for_the_caller(" ".join(filter(None, sentences))) or None

    def stated_size(self, image: int) -> tuple[float, float] | None:
        """Return the width and height that an image's shapes refer to, if the data set has them."""
        width, height = self.images.sizes[image].tolist()
        return None if np.isnan(width) else (width, height)

    def size(self, image: int) -> tuple[float, float] | None:
        """Return an image's width and height as stated, or else as its picture has them, or else None."""
        if stated := self.stated_size(image):
            return stated
        try:
            with self.open(image) as picture:
                return shown_size(picture)
        except NoPicture:
            return None

    def unstated_sizes(self) -> dict[int, list[float]]:
        """Read the width and height of each picture whose size the data set does not state, from its header."""
        unstated = np.flatnonzero(self.has_file & np.isnan(self.images.sizes[:, 0])).tolist()
        sizes = picture_sizes([self.path(image) for image in unstated], required=False)
        return {image: size.tolist() for image, size in zip(unstated, sizes) if not np.isnan(size[0])}

    @contextmanager
    def open(self, image: int) -> Iterator[Image.Image]:
        """Open an image's picture. Raise `NoPicture` if there is none, or if the block fails to decode it."""
        if not self.has_file[image]:
            raise NoPicture(self._cause(image))
        path = self.path(image)
        try:
            with open_picture(path) as picture:
                yield picture
        except Exception as error:  # Pillow's decoders raise many kinds
            self._faults[image] = f"{path}: {_describe_fault(error)}"
            raise NoPicture(self._faults[image]) from None

    def _find_links_out_of(self, folder: str) -> Bools:
        """Find (I,) the images whose file lies outside the folder, through a link of its own or of a subfolder."""
        inside = os.path.join(os.path.realpath(folder), "")
        real_folder = cache(os.path.realpath)  # many files share a folder, and each step of a path is a system call
        leads_out = np.zeros(len(self._places), np.bool_)
        for image in np.flatnonzero(self._places >= 0).tolist():
            path = self.path(image)
            place = os.path.realpath(path) if os.path.islink(path) else real_folder(os.path.dirname(path))
            leads_out[image] = not os.path.join(place, "").startswith(inside)
        return leads_out

    def _describe_missing(self) -> str | None:
        """Say why some or all of the images have no file, or return None if each has one."""
        missing = np.flatnonzero(~self.has_file)
        if not len(missing):
            return None
        cause = self._cause(int(missing[0]))
        if not self.images.folder:
            return cause
        if self.has_file.any():
            return f"No picture for {len(missing):,} of {count(len(self.has_file), 'image')}. {cause}"
        is_wrong_folder = (self._places < 0).all() and not self._n_namesakes(0)
        if is_wrong_folder:
            return self._describe_wrong_folder()
        return f"No picture can be shown. {cause}"

    def _cause(self, image: int) -> str:
        """Say why an image has no file to open."""
        folder = self.images.folder
        if not folder:
            return NO_FOLDER
        if self._leads_out[image]:
            return (
                f"{self.path(image)} is linked to a file outside its folder. "
                f"Such links are followed only if you name the folder, {folder}, with --images."
            )
        if self._places[image] >= 0:
            path = self.path(image)
            return f"{path} is a link to {os.path.realpath(path)}, which is not there."
        name = quote(self.images.title(image))
        if self._n_namesakes(image) > 1:
            return f"{name} could be any of {self._n_namesakes(image)} pictures in {folder}. Name the right subfolder."
        return f"{name} is not in {folder}."

    def _describe_wrong_folder(self) -> str:
        """Show how the names in the labels differ from those in a folder that has none of the pictures."""
        folder = self.images.folder
        if not self._files:
            return f"{folder} holds no pictures. Check that it is the right folder."
        found = quote(os.path.relpath(self._files[0], folder))
        wanted = quote(self.images.title(0))
        start = f"{folder} holds {count(len(self._files), 'picture')}, such as {found}"
        if not self.images.names:
            return f"{start}, but the labels have only ids, such as {wanted}. Add the images' file names to the labels."
        return f"{start}, but none that the labels name, such as {wanted}. Check that it is the right folder."

    def _n_namesakes(self, image: int) -> int:
        """Count the files that have an image's name, in any subfolder and with any extension."""
        return self._stem_counts[FileName.parse(self.images.title(image)).loose_stem]

    @cached_property
    def _stem_counts(self) -> Counter[str]:
        """How many files have each name."""
        return Counter(FileName.parse(file).loose_stem for file in self._files)


def folder_near(truth: Rows) -> str | None:
    """Look for the pictures of labels that name no folder, where data sets usually keep them.

    A folder with links that lead out of it is passed over, since only the user may choose to follow those.
    """
    if truth.images.folder:
        return None
    folder = find_folder(truth, look_around=True)
    if folder is None or Pictures(truth.images.replace(folder=folder), None)._leads_out.any():
        return None
    return folder


def _describe_fault(error: Exception) -> str:
    """Say why a picture cannot be decoded, and what to do."""
    if isinstance(error, UnidentifiedImageError):
        return "it is damaged, or of a kind that Pillow does not read. Replace or convert it."
    if isinstance(error, Image.DecompressionBombError):
        return "it has more pixels than Pillow's limit, which a program can lift with PIL.Image.MAX_IMAGE_PIXELS."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}. Check the file."
    return f"it cannot be read ({error}). Replace it."


def _is_broken_link(path: str) -> bool:
    """Tell whether a path is a link to nothing, as when the disk that it leads to is not mounted."""
    return os.path.islink(path) and not os.path.exists(path)
