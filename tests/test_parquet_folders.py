"""Folders of Parquet shards, and the Parquet files of Hugging Face data sets."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import optional

import detmap
from detmap import InputError

ROW = {"filename": "a.jpg", "class": "cat", "xmin": 10, "ymin": 20, "xmax": 50, "ymax": 80}
OBJECTS = [
    {"bbox": [[10.0, 20.0, 40.0, 60.0]], "category": [1]},
    {"bbox": [], "category": []},
    {"bbox": [[10.0, 20.0, 40.0, 60.0]], "category": [1]},
]
# A false positive on the empty image, and then one of the two dogs: precision 1/2 at recall 1/2.
FOUND = [ROW | {"filename": "b.jpg", "class": "dog", "score": 0.9}, ROW | {"class": "dog", "score": 0.8}]
FOUND_AP = 0.25


def write(path, rows, **options):
    """Write rows as a Parquet file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def mean_ap(truth, detections=FOUND, **options):
    """Score detections by the area under the curve."""
    return detmap.evaluate(truth, pa.Table.from_pylist(detections), protocol="voc12", **options).metrics["mAP"]


@pytest.mark.parametrize("name", ["val-0000{}-of-00002-1a2b", "part-0000{}-9f.c000.snappy", "data_{}", "000{}"])
def test_shards_are_one_table(tmp_path, name):
    write(tmp_path / f"{name.format(0)}.parquet", [ROW])
    write(tmp_path / f"{name.format(1)}.parquet", [ROW | {"filename": "b.jpg"}])
    assert mean_ap(tmp_path, [ROW | {"score": 0.9}]) == 0.5


@pytest.mark.parametrize(
    ("names", "error"),
    [
        (["model1", "model2"], "not named as the shards"),
        (["part-0", "other"], "not named as the shards"),
        (["a/part-0", "b/part-1"], "not named as the shards"),
        (["part-0-first", "part-0-second"], "not named as the shards"),
        (["test-00000-of-00003", "test-00002-of-00003"], "2 of the 3 shards"),
        (["test-00000-of-00001", "train-00000-of-00001"], "splits test, train. Choose one with"),
    ],
)
def test_other_files_are_not_joined(tmp_path, names, error):
    for name in names:
        write(tmp_path / f"{name}.parquet", [ROW])
    with pytest.raises(InputError, match=error):
        detmap.read_ground_truth(tmp_path)


@pytest.mark.parametrize(
    ("rows", "error"),
    [([ROW, ROW | {"ymin": None}], "row 1: ymin: a number is missing"), ([ROW | {"frame": 1}], "its columns")],
)
def test_a_fault_names_its_shard(tmp_path, rows, error):
    write(tmp_path / "part-0.parquet", [ROW])
    write(tmp_path / "part-1.parquet", rows)
    with pytest.raises(InputError, match=f"part-1.parquet: {error}"):
        detmap.read_ground_truth(tmp_path)


def test_a_data_set_as_the_hub_holds_it(tmp_path):
    datasets = optional("datasets")
    pictures = [{"bytes": b"no picture", "path": name} for name in ("a.jpg", "b.jpg", "c.jpg")]
    plain = datasets.Dataset.from_dict({"image": pictures, "objects": OBJECTS})
    features = plain.features.copy()
    features["image"] = datasets.Image()
    features["objects"]["category"] = datasets.Sequence(datasets.ClassLabel(names=["cat", "dog"]))
    data_set = plain.cast(features)
    data_set.to_parquet(tmp_path / "data" / "train-00000-of-00001.parquet")
    for index in range(2):
        data_set.shard(2, index).to_parquet(tmp_path / "data" / f"validation-0000{index}-of-00002.parquet")
    assert mean_ap(tmp_path, split="val") == FOUND_AP


def test_pictures_are_never_read(tmp_path):
    rows = [{"image": {"path": f"{name}.jpg", "bytes": b"picture"}, "objects": OBJECTS[0]} for name in "ab"]
    path = write(tmp_path / "a.parquet", rows, use_dictionary=False)
    row_group = pq.read_metadata(path).row_group(0)
    columns = map(row_group.column, range(row_group.num_columns))
    (pictures,) = [column for column in columns if column.path_in_schema == "image.bytes"]
    with open(path, "r+b") as file:
        file.seek(pictures.data_page_offset + 1)  # the page may be the first, whose first byte marks the file
        file.write(b"\xff" * (pictures.total_compressed_size - 1))
    assert len(detmap.read_ground_truth(path)) == 2


def test_class_names_as_older_releases_store_them(tmp_path):
    label = {"names": ["cat", "dog"], "_type": "ClassLabel"}
    features = {"objects": {"feature": {"category": label}, "_type": "Sequence"}}
    table = pa.table({"file_name": ["a.jpg", "b.jpg", "c.jpg"], "objects": OBJECTS})
    table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    pq.write_table(table, tmp_path / "a.parquet")
    assert mean_ap(tmp_path / "a.parquet") == FOUND_AP


@pytest.mark.parametrize(
    ("columns", "error"),
    [
        ({"objects": OBJECTS}, "neither an image_id nor a file_name"),
        ({"image_id": [1, 2, 1], "objects": OBJECTS}, "duplicate image id 1"),
        ({"id": [1, 2], "objects": [OBJECTS[0], {"bbox": [], "category": [1]}]}, "row 1: its objects have 0 of bbox"),
        ({"id": [1, 2], "objects": [OBJECTS[1], {"bbox": [[1, 2, 3]], "category": [1]}]}, "row 1: bbox has 3 values"),
    ],
)
def test_faults_in_a_data_set(tmp_path, columns, error):
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=error):
        detmap.read_ground_truth(tmp_path / "a.parquet")
