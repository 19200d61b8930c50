"""Make the table of images for a format whose label files each state their image's name and size."""

from detmap._base.arrays import Floats
from detmap._base.records import Record
from detmap.data import Images
from detmap.data.attributes import Fields
from detmap.formats.support.fileset import FileSet


class StatedImages(Record, frozen=True, kw_only=True):
    """What F label files say of their images.

    Attributes:
        names: the file name of each image, or "".
        sizes: (F, 2) width and height in pixels; 0 where unknown.
        fields: what else each says of its image, if that is asked for.
    """

    names: list[str]
    sizes: Floats
    fields: list[Fields] | None = None

    def to_images(self, fileset: FileSet) -> Images:
        """Name the images after their label files. The stated names are often out of date, and only a second try."""
        stems = fileset.stems()
        aliases = [name or stem for name, stem in zip(self.names, stems)]
        images = Images.of_names(stems, self.sizes).replace(aliases=aliases)
        return images if self.fields is None else images.with_fields(self.fields)
