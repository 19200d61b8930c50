"""A long table is written with the bytes that Python's own CSV writer gives, row by row."""

import io
from contextlib import redirect_stdout

import numpy as np
import pytest
from support import datasets

import detmap
from detmap._base import output
from detmap.reports import long_csv

WORDS = ["", "plain", "a,b", 'say "null"', "two\r\nlines", "=1+1", " -2", "\tx", "猫", "bad\udcff", "[1]", -7, 2**70]
EDGES = [0.0, -0.0, 1.0, np.nan, np.inf, -np.inf, 1e-4, 9.9e-5, -1e-7, 5e-324, 1e15, 9999999999999998.0, 1e16, 1e300]


def columns_of_every_kind():
    rng = np.random.default_rng(0)
    numbers = np.concatenate([EDGES, rng.normal(size=2000) * 10.0 ** rng.integers(-8, 20, 2000)])
    return {
        "=text": rng.integers(0, len(WORDS), len(numbers)),
        "whole, signed": rng.integers(-5, 2**62, len(numbers)),
        "real": numbers,
    }


@pytest.mark.parametrize("names", [["=text", "whole, signed", "real"], ["real", "whole, signed", "=text"]])
def test_cells_of_every_kind(tmp_path, names):
    columns = columns_of_every_kind()
    parts = [{name: column[rows] for name, column in columns.items()} for rows in (slice(1), slice(1, None))]
    long_csv.write(names, parts, {"=text": WORDS}, tmp_path / "long.csv")

    values = {name: column.tolist() for name, column in columns.items()}
    values["=text"] = [WORDS[code] for code in values["=text"]]
    output.write_csv(names, zip(*(values[name] for name in names)), tmp_path / "plain.csv")
    assert (tmp_path / "long.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


@pytest.mark.parametrize("has_detections", [True, False])
def test_the_file_of_outcomes_holds_their_columns(tmp_path, monkeypatch, has_detections):
    monkeypatch.setattr(long_csv, "ROWS_AT_ONCE", 7)
    truth, detections = datasets.plausible(0, images=12)
    for image in truth["images"]:
        image["scene"] = "day, dry" if image["id"] % 2 else "night"
    for annotation in truth["annotations"]:
        annotation["attributes"] = {"pose": "=left" if annotation["id"] % 2 else "right"}
    result = detmap.evaluate(truth, detections if has_detections else [], slice_by=["scene", "pose"], quiet=True)
    result.save_outcomes(tmp_path / "long.csv")

    columns = result.outcomes()
    output.write_csv(columns, zip(*(column.tolist() for column in columns.values())), tmp_path / "plain.csv")
    assert (tmp_path / "long.csv").read_bytes() == (tmp_path / "plain.csv").read_bytes()


def test_standard_output_may_take_only_text():
    with redirect_stdout(io.StringIO()) as shown:
        long_csv.write(["a", "b"], [{"a": np.array([0]), "b": np.array([2.0])}], {"a": ["é"]}, "-")
    assert shown.getvalue() == "a,b\r\né,2.0\r\n"


def test_a_failure_leaves_the_earlier_file(tmp_path):
    def parts():
        yield {"a": np.array([1]), "b": np.array([2])}
        raise KeyboardInterrupt

    path = tmp_path / "long.csv"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt):
        long_csv.write(["a", "b"], parts(), {}, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
