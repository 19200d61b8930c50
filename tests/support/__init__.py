"""What the tests share: random data sets, writers for every format, and the reference evaluators."""

import atexit
import functools
import importlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "data_samples"
PUBLIC = ROOT.parent / "shared" / "cases" / "public"

needs_public_data = pytest.mark.skipif(not PUBLIC.exists(), reason="the public cases are not beside the checkout")


def optional(module):
    """Import an oracle or a framework, or skip the test. Under DETMAP_TEST_ALL, as in CI, a missing one fails."""
    if module.partition(".")[0] == "ultralytics":
        _import_ultralytics_offline()
    return _import_or_skip(module)


@functools.cache
def _import_ultralytics_offline():
    """Import Ultralytics so that it reaches no host, and changes nothing for the tests that follow."""
    from PIL import Image

    config_folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, config_folder, ignore_errors=True)
    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=config_folder)
    pillows_open = Image.open
    _import_or_skip("ultralytics").settings.update(sync=False)
    Image.open = pillows_open  # its replacement tries to install a plugin whenever a picture is damaged


def _import_or_skip(module):
    if os.environ.get("DETMAP_TEST_ALL"):
        return importlib.import_module(module)
    return pytest.importorskip(module)


def save(path, content):
    """Write bytes or text as they are, and anything else as JSON. Returns the path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content)
    if isinstance(content, str):
        content = content.encode()
    path.write_bytes(content)
    return path


def command(*arguments, **options):
    """Run the detmap command in a process of its own."""
    words = [sys.executable, "-m", "detmap", *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=120, **options)


def python(code, *arguments, **options):
    """Run code in a process of its own, which must succeed."""
    words = [sys.executable, "-c", code, *map(str, arguments)]
    run = subprocess.run(words, capture_output=True, text=True, timeout=300, **options)
    assert run.returncode == 0, run.stderr[-3000:]
    return run


def codes(result):
    """List the codes of a result's notices."""
    return [notice.code for notice in result.notices]
