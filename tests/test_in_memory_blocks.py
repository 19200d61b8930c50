"""COCO's dicts in memory are read in blocks, and only those that are not plain go through JSON."""

import enum
from types import MappingProxyType

import numpy as np
import pytest

import detmap
from detmap.errors import InputError
from detmap.formats.coco import held

N_OBJECTS = 5


class Animal(str, enum.Enum):  # noqa: UP042  # unlike a StrEnum's, its members print as "Animal.CAT"
    CAT = "cat"


@pytest.fixture(autouse=True)
def blocks_of_two(monkeypatch):
    monkeypatch.setattr(held, "BLOCK_RECORDS", 2)


def perfect_sides(category_id=1):
    """Return five objects in a row, and a result on each."""
    records = [{"image_id": 1, "category_id": category_id, "bbox": [20 * n, 0, 10, 10]} for n in range(N_OBJECTS)]
    truth = {"images": [{"id": 1}], "annotations": records, "categories": [{"id": category_id, "name": "cat"}]}
    return truth, [record | {"score": 0.9 - n / 10} for n, record in enumerate(records)]


def mean_ap(truth, results):
    return detmap.evaluate(truth, results, quiet=True).metrics["mAP"]


def test_plain_records_are_never_written_as_json(monkeypatch):
    monkeypatch.delattr(held.HeldBlock, "text")
    assert mean_ap(*perfect_sides()) == pytest.approx(1)


@pytest.mark.parametrize(
    "change",
    [{"bbox": np.array([60, 0, 10, 10])}, {"score": np.float32(0.6)}, {"score": "0.6"}, {"image_id": 1.0}, {"x": [1]}],
)
def test_one_record_of_another_form_among_plain_ones(change):
    truth, results = perfect_sides()
    results[3] |= change
    assert mean_ap(truth, results) == pytest.approx(1)


def test_member_of_an_enum_stands_for_its_value():
    truth, _ = perfect_sides("cat")
    _, results = perfect_sides(Animal.CAT)
    assert mean_ap(truth, results) == pytest.approx(1)


def test_key_is_noticed_in_a_mapping_that_is_no_dict():
    # The fourth object is not found, but it does not count.
    truth, results = perfect_sides()
    truth["annotations"][3] = MappingProxyType(truth["annotations"][3] | {"difficult": 1})
    del results[3]
    assert detmap.evaluate(truth, results, protocol="voc12", quiet=True).metrics["mAP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": [1, 2]}, "detection 4: Expected `float`, got `array`"),
        ({"score": 10**400}, "detection 4: Number out of range"),
        ({"bbox": [0, 0, 9]}, "detection 4: "),
        ({"score": "\ud800"}, "it holds what COCO's JSON cannot"),
        ({"image_id": "\ud800"}, "it holds what COCO's JSON cannot"),
    ],
)
def test_fault_in_a_later_block(change, message):
    truth, results = perfect_sides()
    results[3] |= change
    with pytest.raises(InputError, match=message):
        mean_ap(truth, results)
