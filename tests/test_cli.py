"""The command, as a process."""

import csv
import json
import os
import signal
import subprocess
import sys

import pytest
from support import ROOT, SAMPLES, command, datasets, oracles, python, save

import detmap
from detmap._base.output import writing
from detmap.settings.catalog import ENTRIES, flag

TRUTH = SAMPLES / "truth.json"
A = SAMPLES / "model_a.json"
B = SAMPLES / "model_b.json"
REFERENCE = oracles.pycocotools(json.loads(TRUTH.read_text()), json.loads(A.read_text()))
EXPECTED = oracles.figures(REFERENCE.stats)

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def test_summary_has_the_headline_first_and_fits_a_log():
    run = command("evaluate", TRUTH, A, "--explain", "--interval")
    assert run.returncode == 0
    assert run.stderr == ""
    assert run.stdout.startswith(f"mAP {EXPECTED['mAP']:.3f}")
    assert max(map(len, run.stdout.splitlines())) <= 80
    assert run.stdout.isascii()
    assert "\x1b" not in run.stdout


def test_a_thousand_long_names_stay_usable():
    names = [f"a very long class name of the kind that LVIS has, number {number}" for number in range(1203)]
    boxes = [[0, 0, 9, 9]] * len(names)
    truth = detmap.GroundTruth(range(1203), names, boxes)
    detections = detmap.Detections([0], names[:1], boxes[:1], [1])
    lines = str(detmap.evaluate(truth, detections)).splitlines()
    assert len(lines) < 60
    assert max(map(len, lines)) <= 80


def test_outputs(tmp_path):
    table = tmp_path / "new" / "a.csv"
    markdown = tmp_path / "a.md"
    run = command("evaluate", TRUTH, A, "--json", "-", "--csv", table, "--markdown", markdown)
    result = json.loads(run.stdout)
    assert {name: result["metrics"][name] for name in EXPECTED} == pytest.approx(EXPECTED, abs=1e-12)

    rows = csv.DictReader(table.read_text().splitlines())
    ap_in_table = [(row["name"], float(row["AP"])) for row in rows]
    ap_in_json = [(row["name"], row["AP"]) for row in result["per_class"]]
    assert ap_in_table == ap_in_json
    assert "| circle | 84 |" in markdown.read_text()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.csv", "a.md", "new"]


def test_an_input_is_never_overwritten(tmp_path):
    detections = save(tmp_path / "detections.json", A.read_text())
    run = command("evaluate", TRUTH, detections, "--json", detections)
    assert run.returncode == 2
    assert detections.read_text() == A.read_text()


def test_a_failed_write_keeps_the_old_file(tmp_path):
    old = save(tmp_path / "a.json", "old")
    with pytest.raises(KeyboardInterrupt), writing(old) as file:
        file.write("half")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(tmp_path.iterdir()) == [old]


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.toml")), ids=lambda path: path.name)
def test_each_example_config(config, tmp_path):
    run = command("evaluate", TRUTH, B, "--config", config, "--json", "-", cwd=tmp_path)
    assert run.returncode == 0
    assert json.loads(run.stdout) != detmap.evaluate(TRUTH, B).to_dict()


def test_options_win_over_the_config(tmp_path):
    save(tmp_path / "ids.txt", "1\n002.png\n")
    settings = 'protocol = "voc12"\niou = [0.3]\nclass-agnostic = true\nonly_images = "ids.txt"\n'
    config = save(tmp_path / "c.toml", settings)
    run = command("evaluate", TRUTH, A, "--config", config, "--iou", "0.6", "--json", "-")
    result = json.loads(run.stdout)
    assert result["signature"].startswith("voc12|bbox|iou:0.6|all-point|class-agnostic|images:1,2|")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["evaluate", "missing.json", A], "missing.json: No such file"),
        (["evaluate", TRUTH], "DETECTIONS"),
        (["evaluate", TRUTH, SAMPLES / "images"], "holds no labels or detections"),
        (["evaluate", TRUTH, A, "--protocol", "cocoo"], "Did you mean 'coco'"),
        (["evaluate", TRUTH, A, "--iou", "0.9:0.5"], "--iou"),
        (["evaluate", TRUTH, A, "--threads", "0"], "--threads"),
        (["evaluate", TRUTH, A, "--only-classes", "cirlce"], "Did you mean 'circle'"),
        (["evaluate", TRUTH, A, "--config", TRUTH], "TOML"),
        (["evaluate", TRUTH, A, "--images", "nowhere"], "nowhere"),
        (["evaluate", TRUTH, A, "--json", SAMPLES], "is a folder"),
        (["evaluate", TRUTH, A, "--fail-under", "mAP51=0.5"], "unknown metric"),
        (["evaluate", TRUTH, A, "--fail-under", "mAP=50"], "between 0 and 1"),
        (["evaluate", TRUTH, A, "--area-ranges", "huge=1e8:1e9", "--fail-under", "mAP_huge=0"], "undefined"),
        (["compare", TRUTH, A], "two models"),
        (["compare", TRUTH, A, B, "--max-drop", "dog:AP=0.1"], "no class 'dog'"),
    ],
)
def test_bad_usage_exits_with_2(arguments, words):
    run = command(*arguments)
    assert run.returncode == 2
    assert run.stdout == ""
    assert words in run.stderr
    assert "Traceback" not in run.stderr


def test_a_failed_gate_says_by_how_much_and_still_writes(tmp_path):
    gates = ["--fail-under", "mAP50=0.9", "--fail-under", "circle:AP=0.1"]
    saved = tmp_path / "a.json"
    run = command("evaluate", TRUTH, A, *gates, "--json", saved, "--quiet")
    assert run.returncode == 1
    assert f"{0.9 - EXPECTED['mAP50']:.4f} below 0.9" in run.stderr
    assert [gate["passed"] for gate in json.loads(saved.read_text())["gates"]] == [False, True]

    assert command("compare", TRUTH, saved, B, "--max-drop", "mAP=0").returncode == 0
    run = command("compare", TRUTH, B, "--baseline", saved, "--max-drop", "star:AP=0.01")
    assert run.returncode == 1
    assert "star:AP fell by" in run.stderr


def test_notices_go_to_standard_error(tmp_path):
    few = save(tmp_path / "few.json", json.loads(A.read_text())[:20])
    run = command("evaluate", TRUTH, few)
    assert run.stderr.startswith("notice: ")
    assert "no detections" not in run.stdout
    assert command("evaluate", TRUTH, few, "--quiet").stderr == ""


def test_help_and_version():
    assert command("--version").stdout == f"detmap {detmap.__version__}\n"
    assert "Examples:" in command("evaluate", "--help").stdout
    shown = command("evaluate", "--help").stdout + command("compare", "--help").stdout
    assert [name for name in ENTRIES if flag(name) not in shown] == []


@pytest.mark.parametrize(
    ("name", "needed"),
    [("evaluate", "--explain"), ("compare", "--max-drop"), ("inspect", "--images"), ("convert", "--to")],
)
def test_help_leads_with_examples_and_a_few_options(name, needed):
    _, _, examples, most_needed, *groups = command(name, "--help").stdout.split("\n\n")
    assert f"detmap {name} " in examples
    assert most_needed.startswith("Most needed:")
    assert f"\n  {needed} " in most_needed
    assert most_needed.count("\n  --") <= 7
    assert f"\n  {needed} " not in "".join(groups)


def test_an_option_of_another_command_says_whose_it_is():
    assert "--max-drop. It applies to compare only." in command("evaluate", TRUTH, A, "--max-drop", "mAP=0.1").stderr


@posix
def test_input_from_a_pipe():
    run = command("evaluate", TRUTH, "/dev/stdin", "--json", "-", input=A.read_text())
    result = json.loads(run.stdout)
    assert result["metrics"]["mAP"] == pytest.approx(EXPECTED["mAP"], abs=1e-12)


@posix
def test_a_closed_pipe_ends_quietly():
    read_end, write_end = os.pipe()
    os.close(read_end)
    words = [sys.executable, "-m", "detmap", "evaluate", TRUTH, A]
    run = subprocess.run(words, stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert run.returncode == 141
    assert run.stderr == b""


def test_a_bar_starts_no_thread():
    code = """
import sys, threading
from detmap._base import progress
from detmap.cli import terminal

sys.stderr.isatty = lambda: True
terminal.BAR_DELAY = 0
with terminal.progress_bar():
    for _ in progress.track(range(3), "reading", total=3):
        assert "tqdm" in sys.modules
        assert threading.active_count() == 1
"""
    python(code)


@posix
def test_long_work_shows_a_bar_on_a_terminal_and_stops_at_ctrl_c(tmp_path):
    import fcntl
    import pty
    import struct
    import termios

    screen, terminal = pty.openpty()
    window_size = struct.pack("HHHH", 24, 80, 0, 0)  # rows, columns, and their size in pixels
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, window_size)

    truth, detections = datasets.plausible(0, images=1500)
    paths = [save(tmp_path / "truth.json", truth), save(tmp_path / "detections.json", detections)]
    words = ["evaluate", *paths, "--interval", "--resamples", "100000", "--json", tmp_path / "out.json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "detmap", *words],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)

    shown = b""
    while b"resampling" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=60) == 130
    assert b"Traceback" not in os.read(screen, 1 << 16)
    assert not (tmp_path / "out.json").exists()
