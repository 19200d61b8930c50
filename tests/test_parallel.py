"""The spreading of work over threads, and the count of cores."""

import multiprocessing
import sys
import threading
import time
from contextvars import ContextVar

import numpy as np
import pytest
from support import python, save

import detmap
from detmap._base import cores, parallel, progress

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has fork and affinity")


def large_sides(n_classes):
    rng = np.random.default_rng(0)
    n_objects = 20_000
    n_detections = 150_000
    image = rng.integers(0, 900, n_objects)
    label = rng.integers(0, n_classes, n_objects)
    boxes = rng.integers(5, 90, (n_objects, 4))
    aimed_at = rng.integers(0, n_objects, n_detections)
    near = boxes[aimed_at] + rng.integers(-3, 4, (n_detections, 4))
    scores = rng.random(n_detections).round(3)
    truth = detmap.GroundTruth(image, label, boxes, "xywh")
    detections = detmap.Detections(image[aimed_at], label[aimed_at], near, scores, "xywh")
    return truth, detections


@pytest.mark.parametrize("n_classes", [1, 30])
def test_results_do_not_depend_on_threads_or_tasks(n_classes, monkeypatch):
    sides = large_sides(n_classes)
    options = {"explain": True, "interval": True, "resamples": 8}
    one_thread = detmap.evaluate(*sides, threads=1, **options).to_dict()
    many_threads = detmap.evaluate(*sides, threads=7, **options).to_dict()
    monkeypatch.setattr(parallel, "ROWS_A_TASK", 10**9)
    monkeypatch.setattr(parallel.split, "__defaults__", (10**9,))
    one_task = detmap.evaluate(*sides, **options).to_dict()
    assert one_thread == many_threads == one_task


@pytest.fixture(params=[1, 4])
def threads(request):
    with parallel.using(request.param):
        yield


def test_results_come_in_order_and_no_thread_is_left(threads):
    before = threading.active_count()
    assert parallel.thread_map(str, range(500)) == list(map(str, range(500)))
    assert threading.active_count() == before


def test_the_earliest_item_raises_although_a_later_one_fails_sooner(threads):
    def fail(item):
        time.sleep(0.05 if item == 0 else 0)
        raise ValueError(item)

    with pytest.raises(ValueError, match=r"^0$"):
        parallel.thread_map(fail, range(8))


def test_an_item_has_the_callers_context_and_one_core(threads):
    caller = ContextVar("caller")
    caller.set("the test")
    seen = parallel.thread_map(lambda item: (caller.get(), parallel.core_count()), range(8))
    assert set(seen) == {("the test", 1)}


def test_ctrl_c_drops_the_items_that_have_not_begun(threads):
    told = []
    begun = []

    def interrupt_at_the_third(label, done, total):
        told.append((label, done, total))
        if len(told) == 3:
            raise KeyboardInterrupt

    def work(item):
        begun.append(item)
        time.sleep(0.01)

    before = threading.active_count()
    token = progress.listener.set(interrupt_at_the_third)
    with pytest.raises(KeyboardInterrupt):
        parallel.thread_map(work, range(1000), "working")
    progress.listener.reset(token)
    assert {(label, total) for label, _, total in told} == {("working", 1000)}
    assert len(begun) < 1000
    assert threading.active_count() == before


def test_a_thread_that_outlives_the_main_one_can_still_work():
    code = """
import threading
from detmap._base import parallel

def work():
    threading.main_thread().join()
    with parallel.using(2):
        print(parallel.thread_map(abs, [-1, -2]))

threading.Thread(target=work).start()
"""
    assert python(code).stdout == "[1, 2]\n"


def mean_ap(_):
    return detmap.evaluate(*large_sides(30)).metrics["mAP"]


@linux
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_nothing_hangs_after_a_fork():
    here = mean_ap(0)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(mean_ap, [0, 1]).get(120) == [here, here]


@linux
def test_default_threads_follow_affinity():
    code = """
import os
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
from detmap._base import parallel
print(parallel.core_count())
"""
    assert python(code).stdout == "1\n"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, (2,)),
        ("0::/", {"cpu.max": "max 100000\n"}, ()),
        ("0::/pod/job", {"pod/cpu.max": "50000 100000\n", "pod/job/cpu.max": "400000 100000\n"}, (1, 4)),
        (
            "4:memory:/a\n2:cpu,cpuacct:/host/a",
            {"cpu/cpu.cfs_quota_us": "300\n", "cpu/cpu.cfs_period_us": "100\n"},
            (3,),
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, ()),
    ],
)
def test_quotas_are_read_from_both_versions_of_control_groups(tmp_path, membership, files, expected):
    for name, text in files.items():
        save(tmp_path / "groups" / name, text)
    assert cores.quotas(str(save(tmp_path / "cgroup", membership)), str(tmp_path / "groups")) == expected


def test_a_quota_lowers_the_count_of_cores(monkeypatch):
    monkeypatch.setattr(cores, "quotas", lambda membership, groups: (64, 1))
    assert parallel.core_count() == 1
