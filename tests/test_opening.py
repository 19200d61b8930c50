"""How files, pipes and folders are opened: once, whole, and without detmap's own outputs."""

import gzip
import io
import json
import os
import pickle
import sqlite3
import sys
import threading
import zipfile

import numpy as np
import pytest
from PIL import Image
from support import command, datasets, optional, oracles, save, writers

import detmap
from detmap import InputError
from detmap.formats.support import json_blocks, own_outputs
from detmap.formats.support.folders import list_pictures
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.probing import probe_path
from detmap.formats.support.split_folders import of_split

TRUTH, DETECTIONS = datasets.plausible(5, images=6)
EXPECTED = oracles.figures(oracles.pycocotools(TRUTH, DETECTIONS).stats)["mAP"]

needs_pipes = pytest.mark.skipif(sys.platform == "win32", reason="it needs named pipes")


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """Make a folder with everything that evaluate, compare and inspect write."""
    inputs = tmp_path_factory.mktemp("inputs")
    folder = tmp_path_factory.mktemp("outputs")
    truth = save(inputs / "truth.json", TRUTH)
    detections = save(inputs / "found.json", DETECTIONS)
    result = detmap.evaluate(truth, detections, outcomes=folder / "outcomes.csv")
    comparison = detmap.compare(truth, {"a": detections, "b": detections}, resamples=20)
    for name, written in [("evaluate", result), ("compare", comparison)]:
        written.save_json(folder / f"{name}.json")
        written.save_csv(folder / f"{name}.csv")
        written.save_markdown(folder / f"{name}.md")
        written.save_markdown(folder / f"{name}_markdown.txt")
        written.save_report(folder / f"{name}.html")
        written.save_plots(folder)
        save(folder / f"{name}.txt", str(written))
    inspection = command("inspect", truth, "--json", folder / "inspect.json")
    save(folder / "inspect.txt", inspection.stdout)
    return folder


@pytest.mark.parametrize("length", range(1, 81, 4))
def test_the_summary_of_inspect_is_known_wherever_its_first_line_wraps(tmp_path, length):
    truth = save(tmp_path / ("x" * length) / "truth.json", TRUTH)
    assert own_outputs.is_output(command("inspect", truth).stdout.encode())


def scatter(outputs, root):
    """Copy the outputs into a folder and into each one below it."""
    for folder in [root, *(path for path in root.rglob("*") if path.is_dir())]:
        for output in outputs.iterdir():
            save(folder / output.name, output.read_bytes())


@pytest.mark.parametrize("write", writers.TRUTHS)
def test_outputs_beside_the_labels_change_nothing(write, outputs, tmp_path):
    truth, options = write(tmp_path / "truth", TRUTH)
    detections, _ = writers.full_coco(tmp_path, TRUTH, DETECTIONS)
    scatter(outputs, tmp_path / "truth")
    result = detmap.evaluate(truth, detections, **options)
    assert result.metrics["mAP"] == pytest.approx(EXPECTED, abs=1e-12)
    assert result.counts["images"] == 6


@pytest.mark.parametrize("write", writers.DETECTIONS)
def test_outputs_beside_the_detections_change_nothing(write, outputs, tmp_path):
    _, options = write(tmp_path / "found", TRUTH, DETECTIONS)
    scatter(outputs, tmp_path / "found")
    result = detmap.evaluate(save(tmp_path / "truth.json", TRUTH), tmp_path / "found", **options)
    assert result.metrics["mAP"] == pytest.approx(EXPECTED, abs=1e-12)


def test_a_folder_with_only_outputs_is_empty(outputs, tmp_path):
    assert detmap.evaluate(save(tmp_path / "truth.json", TRUTH), outputs).counts["detections"] == 0


def test_an_output_is_found_among_many_labels(outputs, tmp_path):
    images = 3 * own_outputs.MOST_SUSPECTS
    shapes = {"shapes": [{"label": "cat", "shape_type": "rectangle", "points": [[0, 0], [9, 9]]}]}
    for number in range(images):
        save(tmp_path / f"{number * 7919:08x}.json", shapes)
    save(tmp_path / "run_0001.json", (outputs / "evaluate.json").read_bytes())
    assert len(detmap.read_ground_truth(tmp_path)) == images


def test_a_photo_with_the_name_of_a_plot_is_an_image(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "errors.png")
    assert list_pictures(str(tmp_path)) == ["errors.png"]


def test_a_result_given_as_input_is_called_one(outputs):
    with pytest.raises(InputError, match="detmap wrote this"):
        detmap.read_detections(outputs / "evaluate.json")


@needs_pipes
def test_broken_files_that_no_reader_needs_are_left_alone(tmp_path):
    for name in "abcd":
        save(tmp_path / f"{name}.txt", "0 0.5 0.5 0.2 0.2\n")
    save(tmp_path / "args.yaml", "")
    (tmp_path / "hyp.yaml").symlink_to("gone")
    (tmp_path / "latest.json").symlink_to("gone")
    os.mkfifo(tmp_path / "log.csv")
    assert len(detmap.read_ground_truth(tmp_path)) == 4
    save(tmp_path / "data.yaml", "")
    with pytest.raises(InputError, match=r"data\.yaml: the file is empty"):
        detmap.read_ground_truth(tmp_path)


def replace(path, text):
    os.replace(save(path.with_name("draft"), text), path)


def rewrite(path, text):
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns + 10**9))  # whatever the clock's resolution


def truncate(path, text):
    path.write_text(text[:700])


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")
@pytest.mark.parametrize("in_folder", [False, True])
@pytest.mark.parametrize("change", [replace, rewrite, truncate])
def test_a_file_that_changes_while_it_is_read_is_refused(change, in_folder, tmp_path, monkeypatch):
    def results(score):
        return json.dumps([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": score}] * 500)

    path = save(tmp_path / "found.json", results(0.1))
    window = OpenFile.window

    def change_in_mid_read(file, start, end):
        if 5000 <= start < 6000:
            change(path, results(0.9))
        return window(file, start, end)

    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(OpenFile, "window", change_in_mid_read)
    with pytest.raises(InputError, match=r"found\.json: it changed while it was read"):
        detmap.read_detections(tmp_path if in_folder else path)


def pipe_with(path, text):
    os.mkfifo(path)
    threading.Thread(target=path.write_text, args=[text], daemon=True).start()
    return path


@needs_pipes
def test_a_pipe_can_be_probed_many_times(tmp_path):
    with probe_path(str(pipe_with(tmp_path / "pipe", "[1]"))) as filesets:
        for _ in range(2):
            assert [fileset.content(0) for fileset in filesets] == [b"[1]"]


@needs_pipes
def test_an_empty_pipe_is_an_error(tmp_path):
    with pytest.raises(InputError, match="the pipe is empty"):
        detmap.read_detections(pipe_with(tmp_path / "pipe", ""))
    assert len(detmap.read_detections(pipe_with(tmp_path / "list", "[]"))) == 0


@pytest.mark.parametrize("name", ["found.jsonl", "found.ndjson", "found.json", "found"])
@pytest.mark.parametrize("blank", ["", "\n \n"])
def test_an_empty_file_is_an_error(name, blank, tmp_path):
    with pytest.raises(InputError, match="the file is empty"):
        detmap.read_detections(save(tmp_path / name, blank))
    with pytest.raises(InputError):
        detmap.read_detections(tmp_path)
    assert len(detmap.read_detections(save(tmp_path / name, "[]"))) == 0


def written_by(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def zipped(buffer):
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("content.xml", "<a/>")


FOREIGN = {
    "results.pkl": (pickle.dumps(DETECTIONS), "a Python pickle"),
    "old.pkl": (pickle.dumps(DETECTIONS, protocol=2), "a Python pickle"),
    "boxes.npy": (written_by(lambda buffer: np.save(buffer, np.ones(4))), "a NumPy array"),
    "boxes.npz": (written_by(lambda buffer: np.savez(buffer, np.ones(4))), "a NumPy array"),
    "a.jpg": (written_by(lambda buffer: Image.new("RGB", (8, 8)).save(buffer, "JPEG")), "an image"),
    "a.json": (written_by(lambda buffer: Image.new("RGB", (8, 8)).save(buffer, "PNG")), "an image"),
    "results.pkl.gz": (gzip.compress(pickle.dumps(DETECTIONS)), "a Python pickle"),
    "labels.download": (written_by(zipped), "a zip archive"),
    "labels.xlsx": (written_by(zipped), "a workbook"),
    "lfs.json": (b"version https://git-lfs.github.com/spec/v1\nsize 9\n", "a Git LFS pointer"),
    "download.json": (b"\n<!DOCTYPE html>\n<html></html>", "a web page"),
    "noise.bin": (bytes(range(256)), "binary data"),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_a_file_that_is_not_read_is_described(name, tmp_path):
    content, what = FOREIGN[name]
    with pytest.raises(InputError, match=f"{name}: this looks like {what}"):
        detmap.read_detections(save(tmp_path / name, content))


def test_a_database_is_described(tmp_path):
    database = sqlite3.connect(tmp_path / "labels.db")
    database.execute("create table boxes (x)")
    database.close()
    with pytest.raises(InputError, match="an SQLite database"):
        detmap.read_ground_truth(tmp_path / "labels.db")


def test_a_checkpoint_is_described_also_in_a_folder_and_as_names(tmp_path):
    torch = optional("torch")
    checkpoint = tmp_path / "weights" / "best.pt"
    checkpoint.parent.mkdir()
    torch.save({"weight": torch.ones(3)}, checkpoint)
    for path in (checkpoint, checkpoint.parent):
        with pytest.raises(InputError, match=r"best\.pt: this looks like a PyTorch checkpoint"):
            detmap.read_detections(path)
    with pytest.raises(InputError, match="a PyTorch checkpoint"):
        detmap.read_detections(save(tmp_path / "found.json", DETECTIONS), names=checkpoint)


@pytest.mark.parametrize(
    ("name", "text", "kind"),
    [
        ("a.txt", "cat 0 0 9 9", "text"),
        ("a.labels", "cat 0 0 9 9", "text"),
        ("a.TSV", "image\tclass", "csv"),
        ("a.txt", "\n [{}]", "json"),
        ("a.csv", "\ufeff{}", "json"),
        ("a.json", "<annotation/>", "xml"),
        ("a.yml", "{names: [cat]}", "yaml"),
    ],
)
def test_the_first_character_tells_a_files_kind_before_its_extension(name, text, kind, tmp_path):
    with probe_path(str(save(tmp_path / name, text))) as filesets:
        assert [fileset.kind for fileset in filesets] == [kind]


@pytest.mark.parametrize(
    ("name", "text", "is_read"),
    [
        ("classes.txt", "cat\ndog", False),
        ("README.md.txt", "Labelled in 2024", False),
        ("train.txt", "images/1.jpg", False),
        ("test.txt", "", False),
        ("test.txt", "0 0.5 0.5 0.2 0.2", True),  # the labels of test.jpg
        ("cat.txt", "", True),
    ],
)
def test_a_stray_file_has_a_usual_name_and_no_box(name, text, is_read, tmp_path):
    save(tmp_path / "1.txt", "0 0.5 0.5 0.2 0.2")
    path = save(tmp_path / name, text)
    with probe_path(str(tmp_path)) as filesets:
        (fileset,) = filesets
    assert (str(path) in fileset.files) == is_read


@pytest.mark.parametrize(
    ("files", "wanted", "split", "chosen"),
    [
        (["train/a.txt", "val/b.txt"], None, "train + val", ["train/a.txt", "val/b.txt"]),
        (["val/b.txt"], None, None, ["val/b.txt"]),
        (["train/a.txt", "Valid/b.txt"], "val", "Valid", ["Valid/b.txt"]),
        (["val/a.txt", "valid/b.txt"], "valid", "valid", ["valid/b.txt"]),
        (["x/train2017/a.txt", "x/val2017/b.txt"], "val", "val2017", ["x/val2017/b.txt"]),
        (["day/a.txt", "night/b.txt"], "night", "night", ["night/b.txt"]),
        (["a_train.json", "a_val.json"], "val", "val", ["a_val.json"]),
        (["a_train.txt", "a_val.txt"], "val", None, ["a_train.txt", "a_val.txt"]),  # these are images
    ],
)
def test_the_files_of_a_split(files, wanted, split, chosen, tmp_path):
    for name in files:
        save(tmp_path / name, "1")
    with probe_path(str(tmp_path)) as filesets:
        (fileset,) = filesets
        part = of_split(fileset, wanted, required=True)
    assert part.split == split
    assert part.fileset.files == [str(tmp_path / name) for name in chosen]
