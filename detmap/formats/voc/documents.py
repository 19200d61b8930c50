"""Parse VOC files, and read what they say of their images."""

import numpy as np

from detmap._base.arrays import Floats
from detmap.data.attributes import Fields, value_of_text
from detmap.errors import InputError
from detmap.formats.support import xml
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.numbers import to_numbers
from detmap.formats.support.stated_images import StatedImages
from detmap.formats.support.xml_pieces import parse_forest

# Those with another root, and those that would pass for an image with no objects, though they have some further down.
_OTHER_DOCUMENTS = "*[not(self::annotation)] | annotation[not(object[1])][.//object or .//bndbox]"


def parse_files(fileset: FileSet, files: range) -> xml.Element:
    """Parse the files with these indices, check that they are VOC, and return a forest: the parent of their roots."""
    paths = [fileset.files[file] for file in files]
    forest = parse_forest([fileset.content(file) for file in files], paths)
    others = xml.select(forest, _OTHER_DOCUMENTS)
    if others:
        root = others[0]
        raise InputError(
            f"{paths[forest.index(root)]}: it has no such objects in <{xml.tag_of(root)}>. "
            "VOC XML has each <object> directly in <annotation>. Correct the file, or move it away."
        )
    return forest


def stated_images(forest: xml.Element, fileset: FileSet, files: range, *, with_fields: bool) -> StatedImages:
    """Read the name and the size of each file's image, and its other fields if they are wanted."""

    def read_size(name: str) -> Floats:
        """Read the width or the height of all images."""
        texts = [text.strip() or "0" for text in xml.texts_of_each(forest, "*", len(files), f"size/{name}")]
        return to_numbers(texts, lambda index: f"{fileset.files[files[index]]}: <size>")

    sizes = np.column_stack([read_size("width"), read_size("height")])
    fields = list(map(_image_fields, forest)) if with_fields else None
    return StatedImages(names=xml.texts_of_each(forest, "*", len(files), "filename"), sizes=sizes, fields=fields)


def _image_fields(root: xml.Element) -> Fields:
    """Read the elements of a file that are only text, but for those that name the image."""
    children = (child for child in root if child.text and not len(child) and child.tag not in ("filename", "path"))
    return {xml.tag_of(child): value_of_text(child.text or "") for child in children}
