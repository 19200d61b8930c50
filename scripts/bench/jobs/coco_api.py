"""The steps of the COCO API, which the peers and detmap's drop-in share."""

import importlib
from types import ModuleType
from typing import Any

CocoEval = Any  # the COCOeval of any of the libraries below

MODULES = {"hotcoco": "hotcoco", "ultrafast": "ultrafast_pycocotools", "detmap.compat": "detmap.compat"}


def library_of(tool: str) -> ModuleType:
    """Import the module that has a tool's ``COCO`` and ``COCOeval``."""
    return importlib.import_module(MODULES[tool])


def summarize(run: CocoEval) -> float:
    """Return the mAP of a ``COCOeval`` that has matched its images."""
    run.accumulate()
    run.summarize()
    return run.stats[0]


def score(run: CocoEval) -> float:
    """Take a ``COCOeval`` through all its steps, and return its mAP."""
    run.evaluate()
    return summarize(run)
