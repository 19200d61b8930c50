"""Messages speak of flags on the command line, and of keywords in Python."""

import pickle

import pytest
from support import SAMPLES, command

import detmap
from detmap._phrasing import SWITCHES, for_the_caller
from detmap.settings.catalog import ENTRIES
from detmap.settings.kinds import SWITCH


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("--iou: give one.", "iou: give one."),
        ("State --class-offset -1.", "State class_offset=-1."),
        ("State --detections-boxes xywh-normalized.", 'State detections_boxes="xywh-normalized".'),
        ("Add --as-is to score it.", "Add as_is=True to score it."),
        ("Name them with --images to get them.", "Name them with images= to get them."),
        ("State --class-map tv=tvmonitor,couch=sofa.", 'State class_map="tv=tvmonitor,couch=sofa".'),
        ("State --class-map 'a b=c,d='.", 'State class_map="a b=c,d=".'),
        ("State --truth-columns image,_,x,y,w,h.", 'State truth_columns="image,_,x,y,w,h".'),
        ("Use --only-images detected, or --score 0.25.", 'Use only_images="detected", or score=0.25.'),
        ("run--names/a.txt: class '--names' is odd.", "run--names/a.txt: class '--names' is odd."),
    ],
)
def test_flags_become_keywords(written, in_python):
    assert for_the_caller(written) == in_python


def test_every_switch_is_known():
    switches = {name for name, entry in ENTRIES.items() if entry.kind == SWITCH}
    assert {name.replace("-", "_") for name in SWITCHES} == switches


def test_one_fault_through_both_interfaces():
    paths = SAMPLES / "voc", SAMPLES / "model_a.json"
    assert "--names" in command("evaluate", *paths).stderr
    with pytest.raises(detmap.InputError, match="names=") as raised:
        detmap.evaluate(*paths)
    assert "--" not in str(raised.value)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_the_advice_to_give_names_is_a_sentence_in_python_too():
    truth = detmap.GroundTruth([1, 1], ["cat", "dog"], [[0, 0, 9, 9]] * 2)
    with pytest.raises(detmap.InputError, match="Give names= a file with one class name on each line"):
        detmap.evaluate(truth, detmap.Detections([1], [0], [[0, 0, 9, 9]], [0.5]))
