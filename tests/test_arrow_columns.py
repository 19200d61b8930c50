"""Typed columns on their way from Arrow to NumPy: slices, nulls, coded text and large integers."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import detmap
from detmap._base.records import Record
from detmap.data.builder import ColumnBuilder
from detmap.formats.support import arrow


def test_a_slice_keeps_its_nulls_and_truth_values():
    column = pa.array([True] * 9 + [False, None, True])[9:]
    assert arrow.is_null(column).tolist() == [False, True, False]
    assert arrow.to_mask(column)[[0, 2]].tolist() == [False, True]


def test_coded_text_gives_only_the_entries_in_use():
    column = pa.DictionaryArray.from_arrays([0, 3, None, 1, 3, 2], ["unused", "cat", " ", "dog"])[1:]
    codes, texts = arrow.distinct_texts(column)
    assert texts == ["dog", "", "cat", " "]
    assert codes.tolist() == [0, 1, 2, 0, 3]
    assert arrow.is_blank(column).tolist() == [False, True, False, False, True]


@pytest.mark.parametrize(
    ("values", "kind"),
    [([0, None, -7], pa.int8()), ([2**64 - 1, 1], pa.uint64()), ([-(2**63), None, 2**53 + 1], pa.int64())],
)
def test_integer_ids_stay_exact(values, kind):
    ids = arrow.to_ids(pa.array(values, kind)).to_list()
    assert list(map(str, ids)) == ["" if value is None else str(value) for value in values]


def test_rows_out_of_order_are_no_stretch():
    assert arrow.take(pa.array([5, 6, 7, 8]), np.array([0, 2, 1, 3])).to_pylist() == [5, 7, 6, 8]


class Numbers(Record, frozen=True, kw_only=True):
    """A batch of one column."""

    values: np.ndarray


@pytest.mark.parametrize("expected_rows", [0, 1, 5, 100])
def test_the_builder_takes_any_number_of_rows(expected_rows):
    builder = ColumnBuilder[Numbers](expected_rows)
    for values in ([[1, 2]], [[3, 4], [5, 6]], [[7, 8], [9, 10]]):
        builder.add(Numbers(values=np.array(values)))
    assert builder.finish().values.tolist() == np.arange(1, 11).reshape(5, 2).tolist()


def test_what_convert_writes_is_read_without_pyarrow_compute(tmp_path):
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [1, 2, 30, 40], "area": 9, "iscrowd": 0}],
    }
    path = str(tmp_path / "truth.parquet")
    detmap.convert(truth, path)
    code = f"import sys, detmap; detmap.read_ground_truth({path!r}); assert 'pyarrow.compute' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
