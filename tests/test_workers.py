"""Worker processes give what one process gives, and leave nothing behind."""

import gzip
import json
import os
import pickle
import subprocess
import sys
import time
from functools import partial

import pytest
import worker_tasks
from PIL import Image
from support import datasets, python, save, writers

import detmap
from detmap._base import parallel, worker_process, workers
from detmap._base.worker_process import WorkerProcess
from detmap.formats.coco.gathering import Gatherer
from detmap.formats.coco.wanted import wanted_for
from detmap.formats.support import json_blocks, json_cutting
from detmap.formats.support.open_files import OpenFile
from detmap.formats.support.picture_headers import readable_sizes
from detmap.formats.support.request import Request

MUCH_WORK = 1 << 40
PATIENCE = 60  # seconds after which a test stops waiting for the workers


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """Allow two workers, list those that start, and check afterwards that all have gone."""
    processes = []

    class Listed(WorkerProcess):
        def __init__(self):
            super().__init__()
            processes.append(self.popen)

    monkeypatch.setattr(workers, "WorkerProcess", Listed)
    with parallel.using(3):
        yield processes
    assert all(process.returncode is not None for process in processes)


@pytest.fixture
def only_workers(monkeypatch):
    """Give even tiny inputs to the workers, and list the items that the caller had to do after them."""
    redone = []
    result = workers.Job.result

    def wait_for_workers(job, index, helping):
        deadline = time.monotonic() + PATIENCE
        while index not in job._done and index not in job._failed:
            assert time.monotonic() < deadline
            time.sleep(0.001)
            for worker in helping:
                worker.exchange(job)
        if index in job._failed:
            redone.append(index)
        return result(job, index, helping)

    monkeypatch.setattr(workers.Job, "result", wait_for_workers)
    monkeypatch.setattr(parallel, "BYTES_A_WORKER", 1)
    monkeypatch.setattr(json_blocks, "BLOCK_BYTES", 2000)
    return redone


def run(task, items):
    return list(parallel.process_map(partial(task, os.getpid()), items, MUCH_WORK))


def squares(n_numbers):
    return [number * number for number in range(n_numbers)]


def test_results_come_in_order_from_other_processes(started):
    values, processes = zip(*run(worker_tasks.slow_in_caller, range(3000)))
    assert list(values) == squares(3000)
    assert len(started) == 2
    assert set(processes) & {process.pid for process in started}


@pytest.mark.parametrize("pipe_bytes", [4096, 1 << 20])
def test_items_and_results_may_be_larger_than_a_pipe(only_workers, monkeypatch, pipe_bytes):
    monkeypatch.setattr(worker_process, "_WIDE_PIPE_BYTES", pipe_bytes)
    shares = [3, 0.001, 0.7, 0.7, 0.2, 0.2, 0.2, 0.2, 3, 0.01, 1, 0.3, 0.3, 0.3, 0.1] * 2
    items = [bytes([number]) * int(share * pipe_bytes) for number, share in enumerate(shares)]
    assert [data for data, _ in run(worker_tasks.echo, items)] == items
    assert not only_workers


@pytest.mark.parametrize("task", [worker_tasks.die_in_worker, worker_tasks.hang_in_worker])
def test_work_that_a_worker_does_not_deliver_is_done_again(task):
    assert run(task, range(300)) == squares(300)


def test_the_first_error_is_raised_in_its_turn():
    seen = []
    with pytest.raises(ValueError, match="bad 200"):
        seen.extend(parallel.process_map(partial(worker_tasks.fail_from, 200), range(300), MUCH_WORK))
    assert seen == list(range(200))


def test_jobs_inside_one_call_share_their_workers(started):
    with parallel.keeping_workers():
        unfinished = parallel.process_map(partial(worker_tasks.slow_in_caller, 0), range(100_000), MUCH_WORK)
        next(unfinished)
        unfinished.close()
        values, processes = zip(*run(worker_tasks.slow_in_caller, range(3000)))
    assert list(values) == squares(3000)
    assert set(processes) != {os.getpid()}
    assert len(started) == 2


def test_small_work_and_one_core_start_no_worker(started):
    assert list(parallel.process_map(abs, [-1, -2], 2 * parallel.BYTES_A_WORKER - 1)) == [1, 2]
    with parallel.using(1):
        assert list(parallel.process_map(abs, [-1, -2], MUCH_WORK)) == [1, 2]
    assert not started


@pytest.mark.parametrize(
    ("attribute", "value"),
    [("frozen", True), ("executable", "/usr/bin/uwsgi"), ("executable", None), ("executable", "/nowhere/python")],
)
def test_a_program_that_is_not_python_is_never_started(started, monkeypatch, attribute, value):
    monkeypatch.setattr(sys, attribute, value, raising=False)
    assert list(parallel.process_map(abs, [-1, -2], MUCH_WORK)) == [1, 2]
    assert not started


def test_a_script_without_a_main_guard_runs_once(tmp_path):
    save(tmp_path / "pickle.py", "open('shadowed', 'w')")
    script = save(
        tmp_path / "scripts" / "train.py",
        f"""
import functools, os, sys
sys.path.append({os.path.dirname(worker_tasks.__file__)!r})
import worker_tasks
from detmap._base import parallel
sys.path.insert(0, "")
print("ran", file=open("runs", "a"))
with parallel.using(2):
    task = functools.partial(worker_tasks.slow_in_caller, os.getpid())
    print(any(process != os.getpid() for _, process in parallel.process_map(task, range(3000), 1 << 40)))
""",
    )
    finished = subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (finished.stdout, finished.stderr) == ("True\n", "")
    assert (tmp_path / "runs").read_text() == "ran\n"
    assert not (tmp_path / "shadowed").exists()


def test_a_worker_ends_when_its_caller_has_gone():
    worker = WorkerProcess()
    worker.popen.stdin.close()
    assert worker.popen.wait(PATIENCE) == 1
    worker.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGPIPE")
def test_a_worker_that_ends_does_not_kill_a_caller_that_dies_of_broken_pipes():
    code = """
import signal
from detmap._base import workers
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
worker = workers.Worker()
worker.process.popen.kill()
worker.process.wait()
assert workers.Job(abs, [-1]).result(0, [worker]) == 1
print("alive")
"""
    assert python(code).stdout == "alive\n"


@pytest.mark.parametrize("kind", ["json", "pictures"])
def test_workers_do_without_numpy(tmp_path, only_workers, kind):
    if kind == "json":
        file = OpenFile.open(str(save(tmp_path / "found.json", datasets.plausible(0)[1])))
        gatherer = Gatherer(wanted_for(Request(is_truth=False, geometry="bbox"), literal=False))
        function = json_cutting.Cutter(file, 1, gatherer, is_json_lines=False).attempt
        item = json_cutting.Stretch(file, 1, 500)
    else:
        Image.new("L", (3, 2)).save(tmp_path / "a.jpg")
        function = readable_sizes
        item = [str(tmp_path / "a.jpg")]
    task = partial(worker_tasks.modules_after, os.getpid(), function)
    results = list(parallel.process_map(task, [item] * 4, MUCH_WORK))
    assert [has_numpy for _, has_numpy in results] == [False] * 4


@pytest.mark.parametrize(
    ("sides", "iou_type"),
    [(datasets.awkward, "bbox"), (datasets.with_masks, "segm"), (datasets.with_keypoints, "keypoints")],
)
@pytest.mark.parametrize("packed", [False, True])
def test_workers_read_the_same_json(tmp_path, only_workers, started, sides, iou_type, packed):
    paths = []
    for name, side in zip(["truth", "found"], sides(0)):
        text = json.dumps(side).encode()
        paths.append(
            save(tmp_path / f"{name}.json.gz", gzip.compress(text)) if packed else save(tmp_path / f"{name}.json", text)
        )
    alone = detmap.evaluate(*paths, iou_type=iou_type, as_is=True, threads=1).to_dict()
    assert detmap.evaluate(*paths, iou_type=iou_type, as_is=True).to_dict() == alone
    assert len(started) == 2
    assert not only_workers


def test_a_record_that_reaches_past_what_a_worker_is_sent_is_read_by_the_caller(tmp_path, only_workers):
    truth, detections = datasets.plausible(0)
    detections[20]["note"] = "x" * (2 * json_cutting._SENT_BEYOND)
    packed = save(tmp_path / "found.json.gz", gzip.compress(json.dumps(detections).encode()))  # unpacked into memory
    alone = detmap.evaluate(truth, packed, threads=1).to_dict()
    assert detmap.evaluate(truth, packed).to_dict() == alone
    assert only_workers


def test_a_worker_does_not_read_a_file_that_has_been_replaced(tmp_path):
    sent = pickle.dumps(OpenFile.open(str(save(tmp_path / "found.json", "[1]"))))
    assert pickle.loads(sent).read(0, 3) == b"[1]"
    os.replace(save(tmp_path / "new.json", "[2]"), tmp_path / "found.json")
    with pytest.raises(detmap.InputError, match="changed while it was read"):
        pickle.loads(sent)


def test_errors_name_the_first_faulty_record_and_file(tmp_path, only_workers):
    truth, detections = datasets.plausible(0, images=600)
    truth_folder = writers.voc(tmp_path, truth)[0]
    detections_file = writers.full_coco(tmp_path, truth, detections)[0]
    alone = detmap.evaluate(truth_folder, detections_file, threads=1).to_dict()
    assert detmap.evaluate(truth_folder, detections_file).to_dict() == alone
    assert not only_workers

    for name in ("img_0300.xml", "img_0590.xml"):
        save(truth_folder / name, "<annotation>")
    with pytest.raises(detmap.InputError, match="img_0300"):
        detmap.evaluate(truth_folder, detections_file)

    detections[400]["bbox"] = [1, 2, 3]
    detections[900]["score"] = "high"
    with pytest.raises(detmap.InputError, match="detection 401: its bbox has 3 numbers"):
        detmap.read_detections(save(tmp_path / "found.json", detections))


def test_workers_read_the_same_text_files(tmp_path, only_workers, started):
    for index in range(600):
        save(tmp_path / f"{index:03}.txt", f"\ncat {index} 0 700 10\n")
    assert detmap.read_ground_truth(tmp_path, truth_boxes="xyxy").boxes[:, 0].tolist() == list(range(600))
    assert started
    assert not only_workers

    for name in ("300.txt", "590.txt"):
        save(tmp_path / name, "\ncat #N/A 0 700 10\n")
    with pytest.raises(detmap.InputError, match=r"300\.txt: line 2: #N/A"):
        detmap.read_ground_truth(tmp_path, truth_boxes="xyxy")
