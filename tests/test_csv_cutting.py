"""Cutting CSV text into cells, against Python's own reader."""

import csv
import io
import random
import subprocess
import sys
import threading

import pytest

import detmap
from detmap import InputError
from detmap._base import limits, parallel
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.sheet import Header
from detmap.formats.table import csv_blocks
from detmap.formats.table.csv_chunks import read_chunks

TITLES = ["one", "two", "three"]
HEADER = "filename,class,xmin,ymin,xmax,ymax"
CELLS = ["a", "é", "", " b", '12"', '"a"', ' "a"', '""', '"a""b"', '"a,; b"', '"a\nb"', '"a\r\n""\r\n"', '"a, ""b"""']
BROKEN_CELLS = ['"a"b', '"a']


def cut(text, separator=","):
    """Return the line and the cells of each row."""
    data = text.encode() if isinstance(text, str) else text
    file = OpenFile(path="a.csv", size=len(data), data=data)
    rows = []
    for chunk in read_chunks(file, Header(titles=TITLES, separator=separator)):
        cells = zip(*(column.to_pylist() for column in chunk.cells))
        rows += zip(chunk.locations[:, 1].tolist(), map(list, cells))
    return rows


def cut_by_python(text, separator):
    """Return the line and the cells of each row that is not blank, or None if the text must be refused."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    line = 1
    try:
        for row in reader:
            if "".join(row[3:]).strip():
                return None
            if "".join(row).strip():
                rows.append((line, [cell.lstrip(" ") for cell in [*row, "", ""][:3]]))
            line = reader.line_num + 1
    except csv.Error:
        return None
    return rows


def random_text(rng, separator):
    """Write rows of any width, of which a few are broken."""
    lines = []
    for _ in range(rng.randrange(8)):
        cells = rng.choices(CELLS, k=rng.choice([0, 1, 2, 3, 3, 3]))
        cells += rng.choices(["", " ", '""'], k=rng.choice([0, 0, 2]))
        if rng.random() < 0.05:
            cells.insert(rng.randrange(4), rng.choice([*BROKEN_CELLS, "a"]))
        lines.append(separator.join(cells))
    end = rng.choice(["\n", "\r\n", "\r"])
    return end.join(lines) + rng.choice(["", end])


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("block_bytes", [7, 1000])
def test_rows_are_cut_as_python_cuts_them(monkeypatch, separator, block_bytes):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(csv_blocks, "_USUAL_LINE_BYTES", 3)
    monkeypatch.setattr(csv_blocks, "_COUNTED_AT_ONCE", 5)
    rng = random.Random(block_bytes + ord(separator))
    for _ in range(40):
        text = random_text(rng, separator)
        expected = cut_by_python(text, separator)
        if expected is None:
            with pytest.raises(InputError, match=r"malformed CSV|it has . cells"):
                cut(text, separator)
        else:
            assert cut(text, separator) == expected, text


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("a,b,c,d", "line 4: it has 4 cells, and the table 3 columns"),
        ('a,b,c,"d,"', "line 4: it has 4 cells"),
        ('a,"b"c', "line 4: malformed CSV"),
        ('"a\nb","c', "line 5: malformed CSV"),
    ],
)
def test_a_broken_row_is_named_by_its_line(row, words):
    with pytest.raises(InputError, match=words):
        cut(f'"a\nb"\na,b,c\n{row}\na,b,c\n')


def test_a_short_row_keeps_a_long_cell():
    assert cut("a," + "b" * 5000) == [(1, ["a", "b" * 5000, ""])]


def test_a_short_row_that_is_not_utf8():
    with pytest.raises(UnicodeDecodeError):
        cut("é,b".encode("latin-1"))


@pytest.mark.parametrize(("start", "words"), [("", "it is longer than the limit"), ('"', "malformed CSV")])
def test_a_row_with_no_end_is_refused_at_the_limit(monkeypatch, start, words):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 10)
    monkeypatch.setattr(limits, "SMALL_FILE_BYTES", 100)
    with pytest.raises(InputError, match=f"line 2: {words}"):
        cut(f"a,b,c\n{start}{'a' * 10_000}\n")


@pytest.mark.parametrize(
    "row",
    [
        "b.jpg,dog,1,2,3.5,4",
        'b.jpg,dog,1,2,"3,5",4',
        "b.jpg, dog, 1, 2, 3.5, 4",
        "b.jpg,dog,1,2,3.5,4,",
        ",,,,,\nb.jpg,dog,1,2,3.5,4",
    ],
)
def test_blocks_of_numbers_and_of_text_make_one_table(tmp_path, monkeypatch, row):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 30)
    plain = ["b.jpg,dog,1,2,3.5,4"] * 5
    path = tmp_path / "a.csv"
    path.write_text("\n".join([HEADER, *plain, row, *plain, HEADER, *plain]))
    table = detmap.read_ground_truth(path).to_table()
    boxes = table.select(["file_name", "class_name", "xmin", "ymin", "xmax", "ymax"]).to_pylist()
    assert boxes == [{"file_name": "b.jpg", "class_name": "dog", "xmin": 1, "ymin": 2, "xmax": 3.5, "ymax": 4}] * 16


@pytest.mark.parametrize("row", ["a.jpg,cat,1,2,wide,4", 'a.jpg,"cat"s,1,2,3,4', "a.jpg,cat,1,2,3,4,5"])
def test_no_thread_outlives_an_error(tmp_path, monkeypatch, row):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 30)
    plain = ["a.jpg,cat,1,2,3,4"] * 20
    path = tmp_path / "a.csv"
    path.write_text("\n".join([HEADER, *plain, row, *plain]))
    before = set(threading.enumerate())
    with parallel.using(3), pytest.raises(InputError, match="line 22") as caught:
        detmap.read_ground_truth(path)
    assert set(threading.enumerate()) <= before, caught.value  # the error and its frames are still held


def test_a_plain_table_does_not_import_arrows_functions(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text(f"{HEADER}\na.jpg,tabby cat,1,2,3,4\n")
    code = "import sys, detmap; detmap.read_ground_truth(sys.argv[1]); sys.exit('pyarrow.compute' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, path], check=True)
