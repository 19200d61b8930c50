"""Read CSV and TSV with a box in each row, and the submissions to Kaggle's competitions."""

from contextlib import closing
from itertools import islice

from detmap.errors import Notice
from detmap.formats.support.columns import Columns
from detmap.formats.support.fileset import FileSet
from detmap.formats.support.request import Request
from detmap.formats.support.text_files import head_of
from detmap.formats.table.column_names import FILE, FRAME
from detmap.formats.table.header import Table, choose_header, usual_header

_SAMPLED_FILES = 50  # a data set has few tables, and a folder of thousands is something else
_SHORTEST_ROW = 20  # bytes; a start that is mostly blank lines says nothing of the rest
_SPARE_ROOM = 1.1  # later rows may be shorter, and room that is never written takes no memory


def recognises(fileset: FileSet, request: Request) -> bool:
    """Take a CSV file, other text with the header of a table of boxes, or a folder of CSV files where one has it."""
    if fileset.single:
        return fileset.kind == "csv" or usual_header(fileset.head) is not None
    return fileset.kind == "csv" and any(usual_header(head_of(path)) for path in fileset.files[:_SAMPLED_FILES])


def read(fileset: FileSet, request: Request) -> Columns:
    """Read the table. Only now is pyarrow imported, since any text is offered to `recognises`."""
    from detmap.formats.table.assembly import read_table
    from detmap.formats.table.csv_chunks import read_chunks, usual_types

    if _has_a_table_for_each_image(fileset, request):
        from detmap.formats.table.folder import read_csv_folder

        return read_csv_folder(fileset, request)
    file = fileset.only_file(usual_header)
    head = fileset.head if fileset.single else head_of(file.path)
    header = choose_header(head, request, file.path)
    types = None if request.columns else usual_types(header)
    with closing(read_chunks(file, header, types)) as chunks:
        table = Table(path=file.path, header=header, request=request, files=[file.path])
        columns = read_table(table, chunks, _expected_rows(head, file.size))
    if header.lines or request.columns:
        return columns
    message = f"it has no header, and is read as {', '.join(header.titles)}. If not, state {request.flag('columns')}."
    return columns.with_notices(Notice("columns-inferred", f"{file.path}: {message}"))


def _expected_rows(head: str, n_bytes: int) -> int:
    """Guess generously how many rows a file has, by the lines at its start."""
    lines = head.splitlines()
    mean_length = max(len(head) / max(len(lines), 1), _SHORTEST_ROW)
    return int(_SPARE_ROOM * n_bytes / mean_length)


def _has_a_table_for_each_image(fileset: FileSet, request: Request) -> bool:
    """Tell a folder of tables from a folder with one, beside which other CSV files may lie."""
    if fileset.single:
        return False
    heads = (head_of(path) for path in fileset.files)
    headers = list(islice(filter(None, map(usual_header, heads)), 2))
    if not headers:
        return len(fileset.files) > 1  # their columns are stated
    if len(headers) > 1:
        return True
    names_no_image = not request.columns and set(headers[0].names).isdisjoint((*FILE, *FRAME))
    return names_no_image and not (request.is_truth and len(fileset.files) == 1)
