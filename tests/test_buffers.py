"""An evaluator appends its batches to buffers that grow. Nothing that a caller does in between may show in a score."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import datasets, oracles

from detmap import Evaluator, InputError

TRUTH, RESULTS = datasets.plausible(5, images=40)
PREDICTIONS, TARGETS = datasets.per_image(TRUTH, RESULTS)
EXPECTED = pytest.approx(oracles.pycocotools(TRUTH, RESULTS).stats[0], abs=1e-12)
BOX = [[10, 10, 20, 20]]


def feed(evaluator, positions):
    for position in positions:
        evaluator.update([PREDICTIONS[position]], [TARGETS[position]])
    return evaluator


def fed(positions):
    return feed(Evaluator(box_format="xywh", quiet=True), positions)


def map_of(evaluator):
    return evaluator.compute().metrics["mAP"]


def with_arrays(entries, convert):
    return [
        {key: convert(value) if isinstance(value, np.ndarray) else value for key, value in entry.items()}
        for entry in entries
    ]


@pytest.mark.parametrize(
    "fault",
    [{"area": [-1]}, {"boxes": [[0, 0, -1, 1]]}, {"boxes": [[0, 0, np.nan, 1]]}, {"area": ["big"]}, {"orig_size": 3}],
)
def test_refused_batches_leave_nothing_behind(fault):
    evaluator = fed([])
    prediction = {"boxes": BOX * 50, "labels": ["stray"] * 50, "scores": [1.0] * 50}
    target = {"image_id": "refused", "boxes": BOX, "labels": ["stray"], "iscrowd": [1], **fault}
    for position in range(40):
        with pytest.raises(InputError):
            evaluator.update([prediction], [target])
        feed(evaluator, [position])
    assert map_of(evaluator) == EXPECTED


@pytest.mark.parametrize("batch_size", [1, 7])
@pytest.mark.parametrize(
    "convert",
    [
        np.copy,
        np.asfortranarray,
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: np.repeat(array, 2, axis=0)[::2],
        lambda array: array.astype(object),
    ],
    ids=["plain", "by columns", "swapped bytes", "strided", "objects"],
)
def test_arrays_of_any_layout_are_copied(convert, batch_size):
    evaluator = fed([])
    for start in range(0, 40, batch_size):
        batch = slice(start, start + batch_size)
        sides = [with_arrays(side[batch], lambda array: convert(array.copy())) for side in (PREDICTIONS, TARGETS)]
        evaluator.update(*sides)
        for side in sides:
            with_arrays(side, lambda array: array.fill(0))
    assert map_of(evaluator) == EXPECTED


def test_a_result_stays_as_it_is_while_more_batches_come():
    evaluator = fed(range(40))
    result = evaluator.compute()
    for image_id in range(200):
        miss = {"boxes": BOX * 20, "labels": [1] * 20, "scores": [1.0] * 20}
        evaluator.update([miss], [{"image_id": f"later {image_id}"}])
    assert result.metrics["mAP"] == EXPECTED
    assert result.to_dict() == fed(range(40)).compute().to_dict()


def test_a_merged_evaluator_and_its_shard_go_on_apart():
    shard = fed(range(10))
    merged = fed(range(10, 20)).merge(shard)
    assert map_of(feed(shard, range(10, 40))) == EXPECTED
    assert map_of(feed(merged, range(20, 40))) == EXPECTED


def test_an_evaluator_goes_on_from_a_pickle_whose_arrays_are_read_only():
    arrays = []
    pickled = pickle.dumps(fed(range(20)), protocol=5, buffer_callback=arrays.append)
    evaluator = pickle.loads(pickled, buffers=[bytes(array) for array in arrays])
    evaluator.update([{}], [{"image_id": "empty"}])
    assert map_of(feed(evaluator, range(20, 40))) == EXPECTED


def test_threads_take_turns():
    evaluator = fed([])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda position: feed(evaluator, [position]), range(40)))
    assert map_of(evaluator) == EXPECTED


def test_repeats_do_not_pile_up():
    evaluator = fed([])
    bytes_held = []
    tracemalloc.start()
    for _ in range(20):
        evaluator.update(PREDICTIONS, TARGETS)
        gc.collect()
        current, _ = tracemalloc.get_traced_memory()
        bytes_held.append(current)
    tracemalloc.stop()
    assert bytes_held[-1] - bytes_held[4] < 32 * len(RESULTS)  # the boxes of one epoch
    assert map_of(evaluator) == EXPECTED
