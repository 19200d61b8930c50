"""The compiled kernels, the same source uncompiled, and the checks of their wrappers."""

import importlib
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from support import ROOT, datasets, python, save

import detmap
from detmap._base import parallel
from detmap._base.grouping import group, look_up, sort_within
from detmap._base.wrappers import gather, sorting
from detmap._base.wrappers.checks import ANY_LENGTH, check

KERNELS = [
    f"detmap._base.kernels.{path.stem}"
    for path in sorted((ROOT / "detmap/_base/kernels").glob("*.py"))
    if "COMPILED = cython.compiled" in path.read_text("utf-8")
]

EVALUATE_UNCOMPILED = """
import json, sys, warnings
sys.modules["cython"] = None
warnings.simplefilter("always")
import detmap
print(json.dumps([detmap.evaluate(*paths, **options).to_dict() for paths, options in json.loads(sys.argv[1])]))
"""


@pytest.mark.parametrize("name", KERNELS)
def test_kernel_is_compiled_and_fresh(name):
    kernel = importlib.import_module(name)
    assert kernel.COMPILED, "not compiled: see pip install -v -e ."
    source = ROOT / f"{name.replace('.', '/')}.py"
    assert Path(kernel.__file__).stat().st_mtime >= source.stat().st_mtime, "stale: run pip install -e ."


def test_uncompiled_gives_the_same_bits_and_says_so_once(tmp_path):
    shutil.copytree(ROOT / "detmap", tmp_path / "detmap", ignore=shutil.ignore_patterns("*.so", "*.pyd", "*.c"))
    jobs = []
    for name, sides, options in [
        ("boxes", datasets.awkward(2), {"interval": True, "resamples": 5}),
        ("trapezoid", datasets.awkward(3), {"protocol": "ultralytics"}),
        ("area", datasets.awkward(4), {"protocol": "voc12"}),
        ("masks", datasets.with_masks(0), {"iou_type": "segm"}),
        ("keypoints", datasets.with_keypoints(0), {"iou_type": "keypoints"}),
    ]:
        paths = [str(save(tmp_path / f"{name}{index}.json", side)) for index, side in enumerate(sides)]
        jobs.append([paths, options | {"as_is": True, "quiet": True, "explain": True}])
    run = python(EVALUATE_UNCOMPILED, json.dumps(jobs), cwd=tmp_path)
    assert run.stderr.count("without its compiled kernels") == 1
    assert json.loads(run.stdout) == [detmap.evaluate(*paths, **options).to_dict() for paths, options in jobs]


def test_import_loads_little():
    heavy = [
        "click",
        "rich",
        "tqdm",
        "matplotlib",
        "PIL",
        "jinja2",
        "shapely",
        "pycocotools",
        "yaml",
        "lxml",
        "msgspec",
        "torch",
    ]
    run = python(f"import sys, detmap; print([name for name in {heavy} if name in sys.modules])")
    assert run.stdout == "[]\n"


def test_plain_coco_job_loads_only_what_it_needs(tmp_path):
    truth, detections = datasets.plausible(0)
    paths = [str(save(tmp_path / "truth.json", truth)), str(save(tmp_path / "detections.json", detections))]
    libraries = ["click", "rich", "tqdm", "PIL", "yaml", "lxml", "pyarrow", "numpy.ma", "subprocess", "concurrent"]
    own = [
        "detmap._base.kernels.clipping",
        "detmap._base.kernels.erosion",
        "detmap._base.workers",
        "detmap.analysis",
        "detmap.comparison",
        "detmap.engine.resizing",
        "detmap.formats.support.numbers",
        "detmap.memory.values",
        "detmap.reports",
        "detmap.viewer",
        "detmap.writers",
    ]
    code = f"""
import sys, numpy
with_numpy = set(sys.modules)
import detmap
detmap.evaluate(*{paths}, quiet=True).metrics
print([name for name in {libraries + own} if name in sys.modules.keys() - with_numpy])
"""
    assert python(code).stdout == "[]\n"


FLOATS = {
    "uniform": lambda rng, size: rng.random(size),
    "many ties": lambda rng, size: rng.random(size).round(2),
    "extremes": lambda rng, size: rng.choice([0.0, -0.0, 5e-324, -5e-324, 1e308, -1e308], size),
    "all magnitudes": lambda rng, size: rng.normal(size=size) * 10.0 ** rng.integers(-300, 300, size),
    "last bits": lambda rng, size: 1 + rng.integers(0, 50, size) * 2.0**-52,
    "all equal": lambda rng, size: np.ones(size),
}


@pytest.mark.parametrize("kind", FLOATS)
def test_sorting_is_stable_on_any_floats(kind):
    rng = np.random.default_rng(0)
    size = 20_000
    values = FLOATS[kind](rng, size)
    codes = (rng.random(size) ** 4 * 40).astype(np.int32)  # groups of very different sizes
    groups = group(codes, 41)
    tied = sort_within(groups, values, falling=True)

    expected = np.lexsort((-values, codes))
    assert groups.rows.tolist() == expected.tolist()
    same_group = np.diff(codes[expected]) == 0
    same_value = values[expected][1:] == values[expected][:-1]
    assert tied[1:].tolist() == (same_group & same_value).tolist()


def test_more_ids_than_the_first_table_holds():
    ids = np.arange(5 * sorting.FIRST_ID_CAPACITY, dtype=np.int64)[::-1] << 31
    codes, distinct = sorting.number_ids(np.tile(ids, 2))
    assert distinct.tolist() == ids.tolist()
    assert codes.tolist() == list(range(len(ids))) * 2


@pytest.mark.parametrize("first", [(), None, (7.0,), (7.0,) * 600])
def test_vectors_may_be_shorter_or_longer_than_the_first(first):
    points = [first, (1.0, 2.0), (), None, (3.0, 4.0, 5.0, 6.0)]
    vectors = gather.vectors([SimpleNamespace(point=point) for point in points], "point")
    assert vectors.lengths.tolist() == [len(first or ()), 2, 0, 0, 4]
    assert vectors.numbers.tolist() == [*(first or ()), 1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        (np.zeros((3, 4), np.float32), "boxes must hold float64, not float32"),
        (np.zeros((3, 5)), "boxes must have the shape"),
        (np.zeros(4), "boxes must have the shape"),
        (np.zeros((3, 8))[:, ::2], "boxes must be contiguous"),
    ],
)
def test_an_array_that_a_kernel_would_misread_is_refused(boxes, message):
    with pytest.raises(ValueError, match=message):
        check(np.float64, (ANY_LENGTH, 4), boxes=boxes)


def test_columns_of_unequal_length_never_reach_a_kernel():
    with pytest.raises(ValueError, match="rows must have the shape"):
        group(np.zeros(5, np.int32), 1, rows=np.arange(4, dtype=np.int32))


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_grouping_and_looking_up_in_shares(threads):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 50, 3 * parallel.ROWS_A_PASS + 1, dtype=np.int32)
    table = rng.permutation(51).astype(np.int32)
    with parallel.using(threads):
        groups = group(codes, 51)
        looked_up = look_up(table, codes)
    np.testing.assert_array_equal(groups.rows, np.argsort(codes, kind="stable"))
    np.testing.assert_array_equal(np.diff(groups.bounds), np.bincount(codes, minlength=51))
    np.testing.assert_array_equal(looked_up, table[codes])
