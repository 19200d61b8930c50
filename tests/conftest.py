"""Fixtures that several test files use."""

import sys

import pytest
from support import save
from support.browser import chromium, open_page, page_faults  # noqa: F401 (fixtures)

import detmap


def pytest_collection_modifyitems(items):
    """Run the browser's tests last. Playwright keeps a thread and an event loop, which would change other tests."""
    items.sort(key=lambda item: "chromium" in item.fixturenames)


@pytest.fixture(autouse=True)
def close_figures():
    """Close the figures that a test's plots leave with pyplot."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def evaluate_json(tmp_path):
    """Give a function that writes both sides to truth.json and detections.json, and evaluates the files."""

    def evaluate(truth, detections, **options):
        truth_path = save(tmp_path / "truth.json", truth)
        detections_path = save(tmp_path / "detections.json", detections)
        return detmap.evaluate(truth_path, detections_path, **options)

    return evaluate
