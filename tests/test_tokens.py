"""The kernel that cuts text into tokens, against Python's own `splitlines`, `split` and `float`."""

import random
import shutil

import numpy as np
import pytest
from support import ROOT, python, save

from detmap._base.wrappers.tokens import cut

READ_UNCOMPILED = """
import sys
sys.modules["cython"] = None
import detmap
truth = detmap.read_ground_truth("a.txt", truth_boxes="xyxy")
print(truth.labels.tolist(), truth.boxes.tolist())
"""


def cut_plainly(files, word_position=None):
    """Cut files in which only what `float` takes is a number."""
    return cut(files, first_file=0, word_position=word_position, unusual_number=lambda token: None)


def random_decimal(rng):
    """Return a number of up to 20 digits, with its point anywhere or nowhere."""
    digits = "".join(rng.choices("0123456789", k=rng.randint(1, 20)))
    point = rng.randint(0, len(digits))
    return rng.choice(["", "-", "+"]) + digits[:point] + rng.choice([".", ".", ""]) + digits[point:]


def test_numbers_have_the_bits_that_float_gives():
    rng = random.Random(0)
    texts = [random_decimal(rng) for _ in range(20_000)]
    texts += ["-0", "-0.0", "1e300", "1E-3", "1e999", "-inf", "nan", "9007199254740993", "999999999999999"]
    tokens = cut_plainly([" ".join(texts).encode()])
    assert tokens.is_number.all()
    assert tokens.values.tobytes() == np.array(list(map(float, texts))).tobytes()


def test_a_comma_within_a_token_is_a_decimal_one():
    assert cut_plainly([b"-12,5 ,25 1,234"]).values.tolist() == [-12.5, 0.25, 1.234]


@pytest.mark.parametrize("text", ["-", ".", "-.", "1.2.3", "1,2.3", "--1", "1-2", "e5", "2008_001", "1\0", "猫"])
def test_other_tokens_are_no_numbers(text):
    assert cut_plainly([f"1 {text} 2".encode()]).is_number.tolist() == [True, False, True]


@pytest.mark.parametrize("seed", range(20))
def test_lines_and_tokens_are_those_of_python(seed):
    rng = random.Random(seed)
    pieces = ["a", "7", "é", " ", "\t", "\n", "\r", "\r\n"]
    files = ["".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(30)]
    expected = [
        ([index, number], " ".join(line.split()))
        for index, file in enumerate(files)
        for number, line in enumerate(file.splitlines(), start=1)
        if line.split()
    ]
    tokens = cut_plainly([file.encode() for file in files])
    codes, texts = tokens.spell(tokens.line_starts, tokens.line_ends)
    assert list(zip(tokens.locations.tolist(), [texts[code] for code in codes], strict=True)) == expected


def test_the_densest_text_fits():
    tokens = cut_plainly([b"1\n2", b"3"])
    assert tokens.values.tolist() == [1, 2, 3]
    assert tokens.locations.tolist() == [[0, 1], [0, 2], [1, 1]]


@pytest.mark.parametrize("files", [[], [b""], [b" \r\n", b"\r"]])
def test_blank_files_have_no_lines(files):
    tokens = cut_plainly(files, word_position=0)
    assert tokens.locations.shape == (0, 2)
    assert tokens.spell(tokens.line_starts, tokens.line_ends)[1] == []


def test_a_run_of_numbers_ends_at_a_word_or_at_the_start_of_its_line():
    text = b"1 2 3\n4 5\na 6 b 7\n8 c"
    for word_position, expected in [(None, [3, 2, 1, 0]), (0, [2, 1, 1, 0]), (2, [0, 2, 1, 0])]:
        tokens = cut_plainly([text], word_position)
        assert tokens.count_numbers_before(tokens.line_ends).tolist() == expected


def test_text_is_read_uncompiled_too(tmp_path):
    shutil.copytree(ROOT / "detmap", tmp_path / "detmap", ignore=shutil.ignore_patterns("*.so", "*.pyd", "*.c"))
    save(tmp_path / "a.txt", "polar bear 2_0 cub -1.5 0.30000000000000004 3e1 40,25\r\n")
    run = python(READ_UNCOMPILED, cwd=tmp_path)
    assert "without its compiled kernels" in run.stderr
    assert run.stdout.strip() == "['polar bear 2_0 cub'] [[-1.5, 0.30000000000000004, 30.0, 40.25]]"
