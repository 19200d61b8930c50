"""torch.distributed, Lightning, Transformers and torchmetrics, each the real package in a process of its own."""

import json
import os
import socket
import subprocess
import sys

import pytest
from frameworks.shared import FIRST_SHIFT, RESULTS, TRUTH
from support import ROOT, optional, oracles, save

EXPECTED = oracles.pycocotools(TRUTH, RESULTS).stats[0]
SINGLE_PRECISION = 1e-6  # Lightning logs float32


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_program(name, *arguments, folder):
    """Run one of the programs in frameworks/, and return what each rank reports."""
    search_path = [str(ROOT / "tests"), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(free_port()),
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONPATH": os.pathsep.join(filter(None, search_path)),
    }
    words = [sys.executable, ROOT / "tests" / "frameworks" / name, *map(str, arguments)]
    run = subprocess.run(words, capture_output=True, text=True, timeout=300, cwd=folder, env=environment)
    assert run.returncode == 0, run.stderr[-3000:]
    return [json.loads(path.read_text()) for path in sorted(folder.glob("rank*.json"))]


def test_gather_on_two_gloo_ranks(tmp_path):
    optional("torch")
    both_shardings = pytest.approx([EXPECTED, EXPECTED], abs=1e-12)
    assert run_program("gather_on_two_ranks.py", folder=tmp_path) == [both_shardings, both_shardings]


@pytest.mark.parametrize(
    ("module", "devices"), [("lightning.pytorch", 1), ("lightning.pytorch", 2), ("pytorch_lightning", 1)]
)
def test_lightning_checkpoint_monitors_map(module, devices, tmp_path):
    optional(module)
    ranks = run_program("lightning_checkpoint.py", module, devices, folder=tmp_path)
    assert [best["score"] for best in ranks] == pytest.approx([EXPECTED] * devices, abs=SINGLE_PRECISION)
    assert "epoch=1" in ranks[0]["path"]


def test_lightning_with_a_class_map_and_the_ground_truth_given_once(tmp_path):
    optional("lightning")
    save(tmp_path / "truth.json", TRUTH)
    objects = [row | {"category_id": 1} for row in TRUTH["annotations"]]
    results = [row | {"category_id": 1} for row in RESULTS]
    expected = oracles.pycocotools(TRUTH | {"annotations": objects}, results).stats[0]
    assert run_program("lightning_with_truth.py", folder=tmp_path) == [pytest.approx(expected, abs=SINGLE_PRECISION)]


def test_lightning_passes_attributes_and_fields_on(tmp_path):
    optional("lightning")
    expected = {"ignoring": 1, "whole": 0.5, "occluded": {"0": 1, "1": 0}, "light": {"day": 0.5}}
    assert run_program("lightning_with_attributes.py", folder=tmp_path) == [expected]


@pytest.mark.parametrize("devices", [1, 2])
def test_lightning_logs_the_metric_for_torchmetrics_in_each_epoch(devices, tmp_path):
    optional("lightning")
    shifted = [row | {"bbox": [number + FIRST_SHIFT for number in row["bbox"]]} for row in RESULTS]
    first_epoch = oracles.pycocotools(TRUTH, shifted).stats[0]
    assert 0 < first_epoch < EXPECTED - 0.05
    (reported,) = run_program("lightning_with_the_metric.py", devices, folder=tmp_path)
    assert reported["logged"] == pytest.approx([first_epoch, EXPECTED], abs=SINGLE_PRECISION)
    assert "epoch=1" in reported["path"]


def test_transformers_trainer(tmp_path):
    optional("transformers")
    (reported,) = run_program("transformers_trainer.py", folder=tmp_path)
    assert 0.05 < reported["expected"] < 0.95
    assert reported["scores"] == pytest.approx([reported["expected"]] * 4, abs=1e-12)


def test_install_puts_torchmetrics_on_the_engine(tmp_path):
    optional("torchmetrics")
    optional("torchvision")
    (reported,) = run_program("torchmetrics_on_the_engine.py", folder=tmp_path)
    assert reported == {"unchanged": True, "mAP": pytest.approx(EXPECTED, abs=1e-3)}
