"""What the text of a summary says, and how it is laid out in a terminal."""

import pytest
from rich.cells import cell_len
from support import SAMPLES

import detmap
from detmap._phrasing import on_command_line
from detmap.reports import findings
from detmap.reports.layout import Heading, Table
from detmap.reports.terminal import to_terminal

BOX = [0, 0, 9, 9]


def test_words_align_left_and_figures_right():
    rows = [["cat", "7", "worse"], ["elephant", "1,200", ""]]
    table = Table(header=["class", "TP", "verdict"], rows=rows, word_columns=(0, 2))
    assert to_terminal([table]).splitlines() == [
        "class        TP  verdict",
        "cat           7  worse",
        "elephant  1,200",
    ]


@pytest.mark.parametrize("filler", ["x", "猫", "[bold]", ":smile:"])
def test_a_long_name_is_cut_in_the_middle(filler):
    table = Table(header=["class", "AP"], rows=[[f"start{filler * 100}end", "0.500"]])
    row = to_terminal([table]).splitlines()[1]
    assert cell_len(row) == 80
    assert row.startswith(f"start{filler}")
    assert "..." in row
    assert row.split()[0].endswith(f"{filler}end")
    assert row.endswith("  0.500")


def test_figures_are_never_cut_and_a_name_keeps_ten_columns():
    figures = ["1,000,000,000"] * 6
    table = Table(header=["class", "a", "b", "c", "d", "e", "f"], rows=[["hippopotamus", *figures]])
    assert to_terminal([table]).splitlines()[1].split() == ["hippo...us", *figures]


def test_a_long_signature_stays_on_one_line():
    name = "a class with spaces in its name"
    truth = detmap.GroundTruth([1], [name], [BOX])
    models = [detmap.Detections([1], [name], [BOX], [score]) for score in (0.5, 0.9)]
    result = detmap.evaluate(truth, models[0], only_classes=[name], quiet=True)
    comparison = detmap.compare(truth, models, only_classes=[name], resamples=0, quiet=True)
    assert len(result.signature) > 80
    for report in (result, comparison, comparison.table()):
        assert result.signature in str(report).splitlines()


def test_only_the_color_option_decides_the_style_and_width(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    monkeypatch.setenv("COLUMNS", "5")
    blocks = [Heading(text="Classes"), Table(header=["class", "TP"], rows=[["cat", "7"]])]
    assert to_terminal(blocks) == "Classes\nclass  TP\ncat     7"
    assert to_terminal(blocks, color=True) == "\x1b[1mClasses\x1b[0m\n\x1b[4mclass  TP\x1b[0m\ncat     7"


@pytest.mark.parametrize(
    ("iou", "headline"),
    [
        ("0.5", "mAP 1.000 at IoU 0.5"),
        ("0.3,0.4,0.6", "mAP 1.000 over IoU 0.3,0.4,0.6   mAP30 1.000   mAP40 1.000   mAP60 1.000"),
        ("0.5:0.95", "mAP 1.000 over IoU 0.50:0.95   mAP50 1.000   mAP75 1.000"),
        ("0.3,0.4,0.5,0.6", "mAP 1.000 over IoU 0.30:0.60:0.10   mAP50 1.000"),
        ("0.3,0.4,0.6,0.7", "mAP 1.000 over IoU 0.3,0.4,0.6,0.7   mAP30 1.000"),
        ("0.125:0.275", "mAP 1.000 over IoU 0.125:0.275   mAP12.5 1.000"),
    ],
)
def test_the_headline_names_the_thresholds_that_people_quote(iou, headline):
    result = detmap.evaluate(detmap.GroundTruth([0], [0], [BOX]), detmap.Detections([0], [0], [BOX], [1]), iou=iou)
    assert str(result).splitlines()[0] == headline


def with_unlabelled_classes(**options):
    """Find both cats loosely (IoU 0.81), beside one false cat, two dogs and a fox."""
    truth = detmap.GroundTruth([0, 1], ["cat", "cat"], [[0, 0, 10, 10]] * 2)
    labels = ["cat", "cat", "cat", "fox", "dog", "dog"]
    detections = detmap.Detections([0, 1, 0, 0, 0, 1], labels, [BOX] * 6, [0.9, 0.8, 0.7, 0.6, 0.6, 0.6])
    return detmap.evaluate(truth, detections, score=0.5, **options)


@pytest.mark.parametrize(
    ("iou", "columns", "figures"),
    [
        ("0.5:0.95", ["AP", "AP50"], ["0.700", "1.000"]),  # 7 of the 10 thresholds are below 0.81
        ("0.6,0.9", ["AP", "AP60"], ["0.500", "1.000"]),
        ("0.5", ["AP"], ["1.000"]),
    ],
)
def test_the_class_table_has_ap_at_the_operating_iou(iou, columns, figures):
    lines = str(with_unlabelled_classes(iou=iou)).splitlines()
    header, row = lines[lines.index("Classes") + 1 :][:2]
    assert header.split() == ["class", "objects", *columns, "TP", "FP", "FN", "precision", "recall", "F1"]
    assert row.split() == ["cat", "2", *figures, "2", "1", "0", "0.667", "1.000", "0.800"]


def test_classes_that_the_labels_lack_fold_into_a_sentence():
    markdown = with_unlabelled_classes().to_markdown()
    assert "| dog |" not in markdown
    # Precision is 2 / 3 without them, and 2 / 6 with them.
    assert (
        "Not listed: 2 classes that the labels lack, with 3 FP (dog 2, fox 1). "
        "That lowers precision from 0.667 to 0.333, and not mAP."
    ) in markdown


def test_without_scores_such_classes_fold_too():
    truth = detmap.GroundTruth([0], ["cat"], [BOX])
    answers = detmap.GroundTruth([0, 0], ["cat", "dog"], [BOX, [20, 20, 30, 30]])
    markdown = detmap.evaluate(truth, answers, no_scores=True).to_markdown()
    assert "| dog |" not in markdown
    assert "with 1 FP (dog 1). That lowers precision from 1.000 to 0.500.\n" in markdown


def test_only_one_figure_is_called_accuracy():
    lines = str(with_unlabelled_classes()).splitlines()
    assert sum("accuracy" in line for line in lines) == 1
    assert any(line.endswith("Accuracy here is TP / (TP + FP + FN).") for line in lines)
    # Of 2 images times 3 classes, both cats are right, and so is the fox that is not reported.
    assert "TP 2, FP 3, FN 0, TN 1. The share of right answers is 0.500." in lines


def test_the_summary_says_if_its_score_was_fitted_to_the_images():
    sides = SAMPLES / "truth.json", SAMPLES / "model_a.json"
    assert "The score was chosen on these same images (goal: best F1)." in str(detmap.evaluate(*sides))
    assert "was chosen" not in str(detmap.evaluate(*sides, score=0.5))
    assert "was chosen" not in str(detmap.evaluate(*sides, score={"*": 0.5, "star": 0.2}))


@pytest.mark.parametrize(
    ("options", "objects"),
    [
        ({"only_area": "1024:inf", "ignore": "occluded=true"}, "under 1,024 square pixels or with occluded=true"),
        ({"only_area": "0:900", "only_region": "0,0 480,0 0,360"}, "over 900 square pixels or outside the region"),
    ],
)
def test_the_summary_says_what_is_ignored(options, objects):
    truth = SAMPLES / "truth.json"
    models = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    line = f"Ignored in every figure: objects {objects}\n"
    assert line in detmap.evaluate(truth, models[0], **options).to_markdown()
    assert line in detmap.compare(truth, models, resamples=0, **options).to_markdown()


def test_a_failed_gate_is_the_first_line():
    result = with_unlabelled_classes(fail_under={"recall": 0.9, "precision": 0.5, "mAP": 0.8})
    first, second = str(result).splitlines()[:2]
    assert first.startswith("FAILED: precision is 0.3333")
    assert second.startswith("FAILED: mAP is 0.7000")
    assert result.to_markdown().startswith("## FAILED: precision is 0.3333")
    assert str(with_unlabelled_classes(fail_under={"recall": 0.9})).startswith("mAP 0.700")


def test_a_failed_gate_is_the_first_line_of_a_comparison():
    models = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    comparison = detmap.compare(SAMPLES / "truth.json", models, resamples=0, max_drop={"star:AP": 0.01})
    assert str(comparison).startswith("FAILED: model_b: star:AP fell")
    assert comparison.to_markdown().startswith("## FAILED: model_b: star:AP fell")


def test_many_failed_gates_leave_room_for_the_scores():
    result = with_unlabelled_classes(fail_under=dict.fromkeys(["mAP", "mAP85", "mAP90", "mAP95", "F1", "precision"], 1))
    lines = str(result).splitlines()
    assert lines[5] == "In all, 6 gates failed. They are listed under Gates."
    assert lines[7].startswith("mAP 0.700")


def test_the_summary_speaks_of_keywords_in_python_and_of_flags_in_the_command():
    names = [f"--class-{number}" for number in range(101)]
    truth = detmap.GroundTruth(range(101), names, [BOX] * 101)
    result = detmap.evaluate(truth, detmap.Detections([0], names[:1], [BOX], [1]), explain=True)
    assert "(csv= has all)" in str(result)
    assert "\njson= has the thresholds of each class." in str(result)
    assert "The weakest class is --class-1:" in str(result)  # a user's name is no flag
    with on_command_line():
        assert "(--csv has all)" in str(result)
        assert "\n--json has the thresholds of each class." in str(result)


def test_a_comparison_speaks_of_keywords_in_python():
    models = [SAMPLES / "model_a.json", SAMPLES / "model_b.json"]
    comparison = detmap.compare(SAMPLES / "truth.json", models, resamples=0)
    assert "and resamples= above 0." in comparison.to_markdown()


@pytest.mark.parametrize(
    ("classes", "sentence"),
    [
        # One class is not the weakest of anything.
        ({"cat": (50, 0.2)}, None),
        ({"cat": (50, 0.2), "dog": (0, None)}, None),
        # A class with fewer than 10 objects is passed over, unless all are so small.
        (
            {"cat": (10, 0.6), "dog": (9, 0.1)},
            "The weakest class with 10 or more objects is cat: AP 0.600 on 10 objects.",
        ),
        ({"cat": (10, 0.6), "dog": (9, 0.7)}, "The weakest class is cat: AP 0.600 on 10 objects."),
        ({"cat": (9, 0.6), "dog": (1, 0.1)}, "The weakest class is dog: AP 0.100 on 1 object."),
        # A nearly perfect class is not weak.
        ({"cat": (50, 0.99), "dog": (50, 1.0)}, None),
        # The class that it is most often taken for is named.
        (
            {"fox": (50, 0.2), "dog": (50, 0.5)},
            "The weakest class is fox: AP 0.200 on 50 objects, 7 of them taken for dog.",
        ),
    ],
)
def test_the_weakest_class(classes, sentence):
    rows = [{"name": name, "objects": n_objects, "AP": ap} for name, (n_objects, ap) in classes.items()]
    pairs = [{"truth": "fox", "detected": "dog", "count": 7}, {"truth": "fox", "detected": "cat", "count": 2}]
    assert findings.weakest_class({"per_class": rows, "confusion": {"most_confused": pairs}}) == sentence


@pytest.mark.parametrize(
    ("sizes", "sentence"),
    [
        ({}, None),
        ({"small": (5, 0.2), "large": (0, None)}, None),
        ({"small": (5, 0.5), "large": (5, 0.505)}, None),
        (
            {"small": (5, 0.4), "medium": (5, 0.7), "large": (5, 0.2)},
            "Size matters: mAP is 0.200 on large objects and 0.700 on medium ones.",
        ),
    ],
)
def test_the_gap_between_sizes(sizes, sentence):
    rows = [{"name": name, "objects": n_objects, "metrics": {"mAP": ap}} for name, (n_objects, ap) in sizes.items()]
    assert findings.size_gap({"slices": {"size": rows}}) == sentence


def test_a_model_with_no_detections_has_one_finding():
    result = detmap.evaluate(detmap.GroundTruth([0], [0], [BOX]), detmap.Detections([], [], [], []), explain=True)
    assert findings.findings(result.to_dict()) == ["No detection hits an object."]
