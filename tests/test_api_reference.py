"""docs/python.md has every public name, with its true signature, its arguments and its members.

A name's section has it as a heading, its signature in a block of text, and its members in tables headed "Member".
"""

import inspect
import pkgutil
import re

import pytest
from support import ROOT, SAMPLES, optional

import detmap
import detmap.compat
import detmap.integrations
from detmap._base.records import Record
from detmap.settings.catalog import ENTRIES, taken_by

REFERENCE = (ROOT / "docs" / "python.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^#+ `?([^`\n]+)`?\n(.*?)(?=^#|\Z)", REFERENCE, re.MULTILINE | re.DOTALL))

# A class's section links to one of these for what it shares with others.
SHARED_SECTIONS = {"(#every-result)": "Every result", "(#both-sides)": "Both sides"}

# Each module of detmap.integrations that users import is named after its framework. The others are helpers.
HOOKS = {"lightning": "DetmapCallback", "transformers": "ComputeMetrics", "torchmetrics": "MeanAveragePrecision"}
HELPERS = {"canvases", "frames", "seen_images"}

PYCOCOTOOLS_OWN = {"Params", "mask"}
FUNCTIONS = [name for name in detmap.__all__ if inspect.isfunction(getattr(detmap, name))]
CALLED_BY_USERS = [
    *(f"detmap.{name}" for name in [*FUNCTIONS, "GroundTruth", "Detections", "Evaluator"]),
    *(f"detmap.compat.{name}" for name in detmap.compat.__all__ if name not in PYCOCOTOOLS_OWN),
    *(f"detmap.integrations.{framework}.{name}" for framework, name in HOOKS.items()),
]


def section(name):
    """Return the text under a name's heading, with that of the shared section that it links to."""
    own = SECTIONS[name]
    shared = [SECTIONS[heading] for link, heading in SHARED_SECTIONS.items() if link in own]
    return "\n".join([own, *shared])


def first_cells(text, title):
    """List what stands in backticks in the first column of every table with that title."""
    tables = re.findall(rf"^\| {title} \|.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    return re.findall(r"`([^`]+)`", "".join(cells))


def plain_signature(function):
    """Write a signature as the reference does, without its types."""
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def spelling(holder, name):
    """Write a member as the reference does: a method with its signature, and anything else by its name."""
    member = getattr(holder, name)
    if inspect.ismethod(member):
        return name + plain_signature(member)
    return name


def public_members(holder, inherited_from=object):
    """List the spelling of an object's public members, without those that its base class has too."""
    return [spelling(holder, name) for name in dir(holder) if name[0] != "_" and not hasattr(inherited_from, name)]


def documented_members(name):
    return first_cells(section(name), "Member")


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    """Give an object of each class that users hold, by the name of the class."""
    folder = tmp_path_factory.mktemp("reference")
    truth = detmap.read_ground_truth(SAMPLES / "truth.json")
    detections = detmap.read_detections(SAMPLES / "model_a.json")
    result = detmap.evaluate(truth, detections, fail_under="mAP=0.1", json=folder / "result.json")
    models = {"a": detections, "b": SAMPLES / "model_b.json"}
    comparison = detmap.compare(truth, models, resamples=0, json=folder / "comparison.json")
    with result.browse(SAMPLES / "images", no_open=True, block=False) as viewer:
        pass
    objects = [
        truth,
        detections,
        result,
        comparison,
        viewer,
        detmap.Evaluator(),
        detmap.Notice("code", "message"),
        detmap.load(folder / "result.json"),
        detmap.load(folder / "comparison.json"),
        detmap.convert(truth, folder / "labels.json"),
        result.table(),
        result.curve("star"),
        result.mean_curve(),
        result.false_alarms(),
        result.confusion(),
        result.gates[0],
    ]
    return {type(holder).__name__: holder for holder in objects}


def test_every_public_name_has_a_section():
    names = [*detmap.__all__, *detmap.compat.__all__, *HOOKS.values()]
    assert [name for name in names if name not in SECTIONS and name not in PYCOCOTOOLS_OWN] == []
    assert [name for name in PYCOCOTOOLS_OWN if f"`detmap.compat.{name}`" not in REFERENCE] == []


def test_no_integration_is_left_out():
    modules = {module.name for module in pkgutil.iter_modules(detmap.integrations.__path__)}
    assert {name for name in modules - HELPERS if name[0] != "_"} == set(HOOKS)


def test_no_section_is_about_a_name_that_is_gone(held):
    headings = set(re.findall(r"^#+ `(\w+)`$", REFERENCE, re.MULTILINE))
    assert headings - {*detmap.__all__, *detmap.compat.__all__, *HOOKS.values(), *held} == set()


@pytest.mark.parametrize("path", CALLED_BY_USERS)
def test_the_signature_is_true_and_each_argument_is_described(path):
    module, _, name = path.rpartition(".")
    if module.startswith("detmap.integrations."):
        optional(module.rpartition(".")[2])
    function = pkgutil.resolve_name(path)
    shown, words = re.match(r"\s*```text\n(.*?)```(.*)", section(name), re.DOTALL).groups()
    assert " ".join(shown.split()) == path + plain_signature(function)

    arguments = set(inspect.signature(function).parameters) - {"options"}
    assert [argument for argument in arguments if f"`{argument}`" not in words] == []
    assert set(first_cells(words, "Argument")) <= arguments


def test_every_class_is_checked_for_its_members(held):
    classes = [name for name in detmap.__all__ if inspect.isclass(getattr(detmap, name))]
    assert [name for name in classes if name not in held] == ["DetmapWarning", "InputError"]


def test_the_members_of_what_users_hold_are_those_listed(held):
    for name, holder in held.items():
        base = next(kind for kind in (tuple, Record, object) if isinstance(holder, kind))
        assert sorted(documented_members(name)) == sorted(public_members(holder, base)), name


def test_the_members_of_the_lightning_callback():
    lightning = optional("lightning")
    from detmap.integrations.lightning import DetmapCallback

    assert documented_members("DetmapCallback") == public_members(DetmapCallback(), lightning.Callback)


def test_the_members_of_the_transformers_hook():
    transformers = optional("transformers")
    from detmap.integrations.transformers import ComputeMetrics

    hook = ComputeMetrics(transformers.YolosImageProcessorPil())
    assert sorted(documented_members("ComputeMetrics")) == public_members(hook)


def test_the_listed_members_of_the_torchmetrics_metric_exist():
    """Its other members are those of torchmetrics' Metric, which that project documents."""
    optional("torchmetrics")
    from detmap.integrations.torchmetrics import MeanAveragePrecision

    metric = MeanAveragePrecision()
    listed = documented_members("MeanAveragePrecision")
    assert len(listed) > 2
    for member in listed:
        name, bracket, _ = member.partition("(")
        value = getattr(metric, name)
        if bracket:  # torchmetrics wraps the methods, so they are no longer bound ones
            assert member == name + plain_signature(value)


def test_each_function_takes_the_options_that_are_listed():
    rows = re.findall(r"^\| `(\w+)` \| (all but|only) \| (.*) \|$", SECTIONS["Options"], re.MULTILINE)
    entry_points = {entry_point for entry in ENTRIES.values() for entry_point in entry.entry_points}
    assert {function for function, _, _ in rows} == entry_points
    for function, takes, cell in rows:
        listed = set(re.findall(r"`(\w+)`", cell))
        taken = {entry.name for entry in taken_by(function)}
        assert listed == (taken if takes == "only" else set(ENTRIES) - taken), function
