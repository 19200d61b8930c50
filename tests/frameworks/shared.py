"""What the programs in this folder share. test_frameworks.py runs each of them in a folder of its own."""

import json
from pathlib import Path

from support import datasets

N_IMAGES = 11
FIRST_SHIFT = 4.0  # pixels, added to the four numbers of each box in an epoch that is to score lower
TRUTH, RESULTS = datasets.plausible(2, images=N_IMAGES)
PREDICTIONS, TARGETS = datasets.per_image(TRUTH, RESULTS)


def report(value, rank=0):
    """Leave one rank's answer for the test."""
    Path(f"rank{rank}.json").write_text(json.dumps(value))
