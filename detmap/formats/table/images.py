"""Name the images of a table. Two rows are of one image only if no column tells them apart."""

from collections.abc import Mapping, Sequence

import numpy as np

from detmap._base.arrays import Bools, Floats, Ints
from detmap._base.records import Record
from detmap.data import Images
from detmap.data.attributes import Attributes, value_of_text
from detmap.data.ids import Id, RawIds, canonical, encode, positions
from detmap.data.tables import IMAGE_SUFFIXES
from detmap.errors import InputError, quote
from detmap.formats.support.folders import suffix_of
from detmap.formats.table.cells import Batch
from detmap.formats.table.column_names import FILE, IMAGE_ID
from detmap.formats.table.column_plan import ColumnPlan
from detmap.formats.table.header import Table
from detmap.formats.table.image_columns import ImageColumns

VaryingColumns = tuple[tuple[str, frozenset[str]], ...]  # each one's name and values


class _Coded(Record, frozen=True, kw_only=True):
    """A column as (R,) positions among its distinct values."""

    codes: Ints
    values: list[Id]


class TableImages(Record, frozen=True, kw_only=True):
    """The images of R rows.

    Attributes:
        image: (R,) each row's position in `images`.
        columns: the positions of the columns that name them.
        varying_columns: the columns of unknown meaning that vary within an image.
    """

    images: Images
    image: Ints
    columns: tuple[int, ...]
    varying_columns: VaryingColumns = ()


def find_images(batch: Batch, table: Table, plan: ColumnPlan) -> TableImages:
    """Name the image of every row, and check that no two images have become one. This uses up the batch's cells."""
    coded = {position: _code(batch.image_cells.pop(position), table.path) for position in list(batch.image_cells)}
    named = _name_images(plan.image, coded, table)
    _refuse_stray_lines(named, batch, table)
    named = _with_ids(named, coded, table)
    if batch.image_sizes is not None:
        named = _with_sizes(named, batch.image_sizes, batch.locations, table)
    if table.request.with_attributes:
        named = _with_fields(named, coded, plan.image, batch.has_object, table)
    if not plan.image.unknown:
        return named
    unknown = {position: coded[position] for position in plan.image.unknown}
    label = _label_of_rows(batch, table.path)
    return named.replace(varying_columns=_check_unknown_columns(unknown, named, label, table))


def _code(column: RawIds, path: str) -> _Coded:
    """Number the distinct cells of a column that names images."""
    if "\\" in "".join(column.others):
        column = column.replace(others=[name.replace("\\", "/") for name in column.others])
    codes, values = encode(column, path, str.strip)
    return _Coded(codes=codes, values=values)


def _label_of_rows(batch: Batch, path: str) -> Ints:
    """Number (R,) the class of each row. Rows with no object have a class of their own."""
    of_objects, keys = encode(batch.label, path)
    label = np.full(len(batch.has_object), max(len(keys), 1), np.int32)
    label[batch.has_object] = of_objects
    return label


def _name_images(plan: ImageColumns, coded: Mapping[int, _Coded], table: Table) -> TableImages:
    """Name each row's image by the certain columns, and by each other one that tells two images apart."""
    used = list(plan.certain)
    image = coded[used[0]].codes
    for position in used[1:]:
        image = _pairs(image, coded[position].codes)
    for position in (*plan.inner, *reversed(plan.outer)):
        if _is_constant_within(image, coded[position].codes):
            continue
        image = _pairs(image, coded[position].codes)
        if position in plan.inner:
            used.append(position)
        else:
            used.insert(0, position)
    if len(used) == 1:
        images = _images_of(coded[used[0]].values, table.header.names[used[0]])
        return TableImages(images=images, image=image, columns=tuple(used))

    rows = _row_of_each(image)
    parts = [_values_in(coded[position], rows) for position in used]
    joined = list(map(_joined, zip(*parts)))
    names = list(dict.fromkeys(joined))  # 1 and 1.0 are two cells, and one name
    return TableImages(images=Images.of_names(names), image=positions(joined, names)[image], columns=tuple(used))


def _values_in(column: _Coded, rows: Ints) -> list[Id]:
    """Return the values of a column in some rows."""
    return [column.values[code] for code in column.codes[rows].tolist()]


def _images_of(values: list[Id], column_name: str) -> Images:
    """Make the images of a single column. Whole numbers are ids, unless the column says that it holds files."""
    holds_files = column_name in FILE and column_name not in IMAGE_ID
    ids = None if holds_files else _whole_numbers(values)
    if ids is None or len(set(ids)) < len(ids):
        return Images.of_names(list(map(str, values)))
    return Images.of_ids(ids)


def _whole_numbers(values: list[Id]) -> list[Id] | None:
    """Return the values as whole numbers, or None at the first that is none."""
    numbers: list[Id] = []
    for number in map(canonical, values):
        if isinstance(number, str):
            return None
        numbers.append(number)
    return numbers


def _joined(parts: Sequence[Id]) -> str:
    """Join the cells that name an image as folders are joined. A path that ends in the next cell has it already."""
    name = ""
    for part in parts:
        text = str(canonical(part)).rstrip("/")
        is_in_path = name.endswith(f"/{text}") and not text.isdecimal()
        if not name:
            name = text
        elif text and not is_in_path:
            name = f"{name}/{text}"
    return name


def _pairs(first: Ints, second: Ints) -> Ints:
    """Number the distinct pairs of two columns of codes."""
    pairs = first.astype(np.int64) * _n_distinct(second) + second
    return np.unique(pairs, return_inverse=True)[1].astype(np.int32)


def _is_constant_within(groups: Ints, codes: Ints) -> bool:
    """Tell whether all the rows of each group have the same code."""
    code_of_group = codes[_row_of_each(groups)]
    return np.array_equal(code_of_group[groups], codes)


def _row_of_each(groups: Ints) -> Ints:
    """Return some row of each group, for codes that leave no group out."""
    rows = np.empty(_n_distinct(groups), np.intp)
    rows[groups] = np.arange(len(groups))
    return rows


def _n_distinct(codes: Ints) -> int:
    """Count the values of codes that leave none out."""
    return int(codes.max(initial=-1)) + 1


def _n_runs(codes: Ints) -> int:
    """Count the stretches of equal codes."""
    return int(np.count_nonzero(np.diff(codes, prepend=-1)))


def _with_ids(named: TableImages, coded: Mapping[int, _Coded], table: Table) -> TableImages:
    """Give named images the ids that stand beside their names, if each has a whole number of its own.

    Detections keep to their names, which are the safer join, unless the ground truth has none.
    """
    truth = table.request.against
    if named.images.numbered or (truth is not None and truth.images.names is not None):
        return named
    names = table.header.names
    unused = [position for position in coded if names[position] in IMAGE_ID and position not in named.columns]
    if not unused:
        return named
    column = coded[unused[0]]
    ids = _whole_numbers(_values_in(column, _row_of_each(named.image)))
    if ids is None or len(set(ids)) < len(ids) or not _is_constant_within(named.image, column.codes):
        return named
    return named.replace(images=named.images.replace(keys=ids, numbered=True))


def _with_sizes(named: TableImages, sizes: Floats, locations: Ints, table: Table) -> TableImages:
    """Give the images the (R, 2) sizes in their rows, which must agree. A size of 0 is unknown."""
    is_known = (sizes > 0) & np.isfinite(sizes)
    rows = np.flatnonzero(is_known[:, 0] & is_known[:, 1])
    image = named.image[rows]
    known_sizes = sizes.take(rows, axis=0)
    image_sizes = np.full((len(named.images.keys), 2), np.nan)
    image_sizes[image[::-1]] = known_sizes[::-1]  # backwards, so that an image's first row is written last
    differs = image_sizes.take(image, axis=0) != known_sizes
    if differs.any():
        row = rows[differs.any(axis=1).argmax()]
        index = named.image[row]
        raise InputError(
            f"{table.place(locations[row])}: image {quote(named.images.title(index))} is {_spelt(sizes[row])} here, "
            f"and {_spelt(image_sizes[index])} in an earlier row. If these are two images, name all the columns that "
            f"tell them apart, as in {table.request.flag('columns')} image=folder+filename. "
            "If it is no image's size, leave it out: _=width+height."
        )
    return named.replace(images=named.images.replace(sizes=image_sizes))


def _with_fields(
    named: TableImages, coded: Mapping[int, _Coded], plan: ImageColumns, has_object: Bools, table: Table
) -> TableImages:
    """Give the images the columns that have one value in each, such as a camera or the weather.

    A column of unknown meaning could describe objects, unless some image has several rows or has no object.
    """
    described = {position: column for position, column in coded.items() if table.header.names[position] not in FILE}
    if not described:
        return named
    rows = _row_of_each(named.image)
    has_several_rows = len(rows) < len(named.image)
    columns = {}
    for position, column in described.items():
        if not _is_constant_within(named.image, column.codes):
            continue
        if position in plan.unknown and not (has_several_rows or any(_values_in(column, np.flatnonzero(~has_object)))):
            continue
        columns[table.title_at(position)] = [value_of_text(str(value)) for value in _values_in(column, rows)]
    fields = Attributes.of_columns(columns, len(rows)).to_records()
    return named.replace(images=named.images.with_fields(fields))


def _spelt(size: Floats) -> str:
    """Write a size as ``640 x 480``."""
    return f"{size[0]:g} x {size[1]:g}"


def _refuse_stray_lines(named: TableImages, batch: Batch, table: Table) -> None:
    """Raise for a title or a total, which would pass for an image with no objects but for its name."""
    if batch.has_object.all() or not batch.has_object.any():
        return
    names = named.images.titles()
    if all(_is_usual_name(names[image]) for image in named.image[~batch.has_object].tolist()):
        return
    has_usual_name = np.array(list(map(_is_usual_name, names)))[named.image]
    if has_usual_name[batch.has_object].all():
        row = int(has_usual_name.argmin())
        raise InputError(
            f"{table.place(batch.locations[row])}: it has no box, and {quote(names[named.image[row]])} is not named "
            "as the other images are. Remove the line, or name its image as they are."
        )


def _is_usual_name(name: str) -> bool:
    """Tell whether a name is a number or that of a picture."""
    return name.isdecimal() or suffix_of(name) in IMAGE_SUFFIXES


def _check_unknown_columns(
    unknown: Mapping[int, _Coded], named: TableImages, label: Ints, table: Table
) -> VaryingColumns:
    """Raise if a column of unknown meaning shows signs of telling images apart.

    There are two signs: the image names start again where the column changes, or it varies within the ground truth's
    images and the detections have it too. Returns the columns that vary within an image, for that second test.
    """
    truth = table.request.against
    varying_in_truth = {} if truth is None else dict(truth.source.varying_columns)
    varying = []
    for position, column in unknown.items():
        name = table.header.names[position]
        values = frozenset(str(canonical(value)) for value in column.values if value != "")
        if not values.isdisjoint(varying_in_truth.get(name, ())):
            sign = "varies within the ground truth's images, and the detections have it too"
            raise _in_doubt(table, named, position, sign=sign, flags="--truth-columns and --detections-columns")
        finer = _pairs(named.image, column.codes)
        if not _varies_freely(column, finer=finer, image=named.image, label=label):
            continue
        if _starts_again(column, finer=finer, image=named.image):
            sign = "changes where the image names start again"
            raise _in_doubt(table, named, position, sign=sign, flags=table.request.flag("columns"))
        varying.append((name, values))
    return tuple(varying)


def _varies_freely(column: _Coded, *, finer: Ints, image: Ints, label: Ints) -> bool:
    """Tell whether a column varies within an image, and neither follows the class nor numbers the objects.

    `finer` is (R,) what the images would be if the column were part of their names.
    """
    if _n_distinct(finer) == _n_distinct(image):
        return False
    if _n_distinct(_pairs(label, column.codes)) == _n_distinct(label):
        return False
    is_numeric = all(isinstance(canonical(value), int) for value in column.values if value != "")
    numbers_the_objects = is_numeric and _n_distinct(finer) == len(finer)
    return not numbers_the_objects


def _starts_again(column: _Coded, *, finer: Ints, image: Ints) -> bool:
    """Tell whether the table is several lists of images, one after the other, with a value of the column for each."""
    in_blocks = _n_runs(column.codes) == _n_distinct(column.codes) and _n_runs(finer) == _n_distinct(finer)
    blocks_are_lists = _n_distinct(finer) >= 2 * _n_distinct(column.codes)
    images_come_back = _n_runs(image) > _n_distinct(image)
    return in_blocks and blocks_are_lists and images_come_back


def _in_doubt(table: Table, named: TableImages, position: int, *, sign: str, flags: str) -> InputError:
    """Make the error for a column that may tell images apart, with the options that settle it."""
    title = table.title_at(position)
    others = "+".join(map(table.title_at, named.columns))
    return InputError(
        f"{table.path}: the column {quote(title)} {sign}, so it may tell images apart. State which columns name an "
        f"image with {flags}: image={title}+{others} if it does, and image={others} if not."
    )
