"""Tables as Parquet and in memory, boxes in one cell, and what a table keeps beside its boxes."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import codes, datasets, oracles, save
from support.tables import BOX, HERE, THERE, read_table, score_tables

import detmap
from detmap import InputError
from detmap._base import limits
from detmap.formats.table import csv_blocks

ROW = {"filename": "a.jpg", "class": "cat", "xmin": 10, "ymin": 20, "xmax": 50, "ymax": 80}


def as_parquet(path, rows):
    """Write rows as a Parquet file, in several row groups."""
    pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=7)
    return path


def test_cocos_records_as_parquet(tmp_path):
    truth, detections = datasets.plausible(3, images=12)
    for number, annotation in enumerate(truth["annotations"]):
        annotation["area"] *= 0.3
        annotation["iscrowd"] = int(number % 5 == 0)
    result = detmap.evaluate(
        as_parquet(tmp_path / "truth.parquet", truth["annotations"]), as_parquet(tmp_path / "found.pq", detections)
    )
    expected = oracles.pycocotools(truth, detections).stats
    assert result.metrics["mAP"] == pytest.approx(expected[0], abs=1e-12)
    assert result.metrics["mAP_small"] == pytest.approx(expected[3], abs=1e-12)


def test_nulls_pictures_and_structs_in_parquet(tmp_path):
    box = {"x1": 10.0, "y1": 20.0, "x2": 50.0, "y2": 80.0}
    rows = [
        {"file_name": "a.jpg", "image": b"\xff\xd8", "label": "cat", "box": box, "difficult": False},
        {"file_name": "b.jpg", "image": b"\xff\xd8", "label": None, "box": None, "difficult": None},
    ]
    found = as_parquet(tmp_path / "found.parquet", [ROW | {"filename": "b.jpg", "score": 0.9}, ROW | {"score": 0.8}])
    assert detmap.evaluate(as_parquet(tmp_path / "a.parquet", rows), found).metrics["mAP"] == 0.5


@pytest.mark.parametrize(
    ("rows", "error"),
    [
        ([ROW, ROW | {"ymin": None}], "row 1: ymin: a number is missing"),
        ([ROW, ROW | {"filename": None}], "row 1: it names no image"),
        ([ROW | {"class": 1.0}, ROW | {"class": float("nan")}], "row 1: it has no class"),
        ([{"image_id": 1, "objects": {"category": [1]}}], "no four columns of it"),
        ([ROW | {"class": ["cat", "dog"]}], "'class' has several values in a cell"),
        ([{"image_id": 1, "label": 1, "bbox": [1, 2, 3]}], "row 0: bbox has 3 values"),
    ],
)
def test_faults_in_parquet(tmp_path, rows, error):
    with pytest.raises(InputError, match=error):
        detmap.read_ground_truth(as_parquet(tmp_path / "a.parquet", rows))


def test_the_limit_on_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PARQUET_ROWS", 2)
    with pytest.raises(InputError, match="more rows than the limit of 2"):
        detmap.read_ground_truth(as_parquet(tmp_path / "a.parquet", [ROW] * 3))


def test_a_truncated_parquet_file(tmp_path):
    path = as_parquet(tmp_path / "a.parquet", [ROW])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        detmap.read_ground_truth(path)


@pytest.mark.parametrize("irregular", ["", "a.jpg", f'"a\nb.jpg",cat,{HERE}', f'a.jpg, "cat",{HERE}'])
def test_lines_are_counted_across_blocks(tmp_path, monkeypatch, irregular):
    monkeypatch.setattr(csv_blocks, "_BLOCK_BYTES", 100)
    rows = [f'"a.jpg",cat,{HERE}'] * 10
    line = 23 + irregular.count("\n")
    with pytest.raises(InputError, match=f"line {line}: xmax: 'wide' is not a number"):
        read_table(tmp_path, f"filename,class,{BOX}", *rows, irregular, *rows, "a.jpg,cat,1,1,wide,5")


@pytest.mark.parametrize("row", ['a.jpg,cat,"1"0,10,50,50', f'a.jpg,"cat,{HERE}'])
def test_a_quote_out_of_place(tmp_path, row):
    with pytest.raises(InputError, match="line 2: malformed CSV"):
        read_table(tmp_path, f"filename,class,{BOX}", row)


@pytest.mark.parametrize(
    ("columns", "cell", "stated", "box_format"),
    [
        ("image_id,bbox", "[10.0, 20.0, 50.0, 80.0]", None, "xywh"),
        ("filename,xyxy", "(10,20,50,80)", None, "xyxy"),
        ("image_id,bbox", "[ 10.  20.  50.  80.]", "xyxy", "xyxy"),
        ("filename,box", "{'x1': 10, 'y1': 20, 'x2': 50, 'y2': 80}", None, "xyxy"),
        ("filename,box", '{""y"": 20, ""x"": 10, ""w"": 50, ""h"": 80}', None, "xywh"),
    ],
)
def test_a_box_in_one_cell(tmp_path, columns, cell, stated, box_format):
    rows = ["b,[],640,480", f'a,"{cell}",640,480', "c,,640,480"]
    truth = read_table(tmp_path, f"{columns},width,height", *rows, truth_boxes=stated)
    assert truth.boxes.tolist() == [[10, 20, 50, 80]]
    assert truth.box_format == box_format
    assert truth.images.sizes.tolist() == [[640, 480]] * 3


@pytest.mark.parametrize("name", ["bbox", "xywh"])
def test_a_box_in_one_cell_of_unknown_layout(tmp_path, name):
    with pytest.raises(InputError, match=r"does not say what the numbers are.*truth_boxes"):
        read_table(tmp_path, f"filename,class,{name}", f'a.jpg,cat,"[{HERE}]"')


def test_keys_that_change_are_refused(tmp_path):
    rows = ["a.jpg;{'x1': 1, 'y1': 2, 'x2': 5, 'y2': 8}", "a.jpg;{'x1': 1, 'x2': 5, 'y1': 2, 'y2': 8}"]
    with pytest.raises(InputError, match="line 3"):
        read_table(tmp_path, "filename;box", *rows)


def test_a_submission_without_classes(tmp_path):
    truth = ["image_id,bbox", 'a,"[10, 10, 40, 40]"', 'b,"[10, 10, 40, 40]"']
    detections = ["image_id,PredictionString", "a,0.9 60 60 20 20 0.8 10 10 40 40", "b,"]
    assert score_tables(tmp_path, truth, detections, detections_boxes="xywh").metrics["mAP"] == 0.25
    with pytest.raises(InputError, match=r"a score and four numbers.*detections_boxes"):
        score_tables(tmp_path, truth, detections)


def test_retinanets_table_has_no_header(tmp_path):
    detections = [f"filename,class,score,{BOX}", f"b.jpg,cat,0.9,{HERE}", f"a.jpg,cat,0.8,{HERE}"]
    result = score_tables(tmp_path, [f"a.jpg,{HERE},cat", "b.jpg,,,,,"], detections)
    assert result.metrics["mAP"] == 0.5
    assert codes(result) == ["columns-inferred"]
    with pytest.raises(InputError, match="none of its first lines is a header"):
        read_table(tmp_path, "a.jpg,60,60,20,20,cat")


def test_no_finding_marks_an_empty_image(tmp_path):
    truth = read_table(tmp_path, f"img_id,class_name,class_id,{BOX}", f"a,cat,0,{HERE}", "b,No finding,14,,,,")
    assert truth.images.keys == ["a", "b"]
    assert truth.classes.titles() == ["cat"]


def test_ids_beside_names_are_kept(tmp_path):
    rows = [f"7,a.jpg,3,cat,{HERE}", f"5,b.jpg,1,dog,{THERE}", ",,9,fox,,,,"]
    header = f"image_id,file_name,class_id,class_name,{BOX}"
    assert read_table(tmp_path, header, *rows).classes.titles() == ["dog", "cat", "fox"]
    found = [{"image_id": 7, "category_id": 3, "bbox": [10, 10, 40, 40], "score": 0.9}]
    result = detmap.evaluate(save(tmp_path / "t.csv", "\n".join([header, *rows])), save(tmp_path / "d.json", found))
    assert result.metrics["mAP"] == pytest.approx(0.5)
