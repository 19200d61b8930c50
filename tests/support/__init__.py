"""What the tests share: random data sets, writers for every format, and the reference evaluators."""

import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "data_samples"
PUBLIC = ROOT.parent / "shared" / "cases" / "public"

needs_public_data = pytest.mark.skipif(not PUBLIC.exists(), reason="the public cases are not beside the checkout")


def optional(module):
    """An oracle or a framework. CI sets DETMAP_TEST_ALL, so that a missing one fails there instead of skipping."""
    return importlib.import_module(module) if os.environ.get("DETMAP_TEST_ALL") else pytest.importorskip(module)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def command(*arguments, **options):
    words = [sys.executable, "-m", "detmap", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, **options)


def python(code, *arguments, **options):
    words = [sys.executable, "-c", code, *map(str, arguments)]
    run = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert run.returncode == 0, run.stderr[-3000:]
    return run


def codes(result):
    return [notice.code for notice in result.notices]
