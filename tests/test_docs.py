"""The documentation's examples run, and its figures and lists are the product's."""

import doctest
import os
import re
import shlex
import shutil

import pytest
from support import ROOT, SAMPLES, command, optional, python, save

import detmap
from detmap import api
from detmap.settings.catalog import ENTRIES, flag
from detmap.streaming import evaluator

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FRAMEWORKS = ("torch", "lightning", "transformers", "ray", "torchmetrics")
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?detmap (.*)\n((?:(?!\$ |detmap ).*\n)*)", re.MULTILINE)


def page(name):
    return (ROOT / "docs" / name).read_text()


def run_commands(block, folder, *, shows_output):
    """Run each detmap command of a block. A console block also shows parts of what it prints, between dots."""
    for line, shown in COMMAND.findall(block.replace("\\\n", "")):
        run = command(*shlex.split(line, comments=True), cwd=folder)
        fails_a_gate = shown.startswith("FAILED")
        assert run.returncode == int(fails_a_gate), run.stderr
        if shows_output:
            assert all(part in run.stdout for part in shown.split("...\n")), run.stdout


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_examples_run(path, tmp_path):
    """A block with a title is a file. A page's Python blocks run as one script."""
    for folder in (SAMPLES, ROOT / "configs"):
        shutil.copytree(folder, tmp_path / folder.name)
    code = []
    for kind, title, body in BLOCK.findall(path.read_text()):
        if title:
            save(tmp_path / title, body)
        elif kind == "python":
            code.append(body)
        elif kind in ("sh", "console"):
            run_commands(body, tmp_path, shows_output=kind == "console")
    for name in FRAMEWORKS:
        if re.search(rf"^(import|from) {name}\b", "".join(code), re.MULTILINE):
            optional(name)
    # Without a cluster config at home, Ray asks the cloud metadata addresses where it is, even with statistics off.
    save(tmp_path / "ray_bootstrap_config.yaml", "{}")
    local = {"RAY_USAGE_STATS_ENABLED": "0", "HOME": str(tmp_path)} if path.name == "ray.md" else {}
    python("".join(code), cwd=tmp_path, env=os.environ | local)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\(([^)#:]+)[)#]", path.read_text())
    assert [link for link in links if not (path.parent / link).exists()] == []
    assert not re.search(r"pip install detmap\b(?!-)", path.read_text())  # that is someone else's package


def test_docstring_examples():
    for module in (api, evaluator):
        failed, tried = doctest.testmod(module)
        assert (failed, tried > 0) == (0, True)


def test_every_option_and_notice_is_documented():
    assert [name for name in ENTRIES if f"`{flag(name)}" not in page("cli.md")] == []
    source = "".join(path.read_text() for path in (ROOT / "detmap").rglob("*.py"))
    codes = set(re.findall(r'Notice\(\s*"([a-z-]+)"', source))
    assert len(codes) > 20
    assert [code for code in codes if f"`{code}`" not in page("my-map-is-zero.md")] == []


def test_the_sample_under_each_protocol():
    rows = re.findall(r"^\| `([\w-]+)` \| (0\.\d+) \| (0\.\d+) \|$", page("protocols.md"), re.MULTILINE)
    assert len(rows) == 7
    for protocol, *shown in rows:
        metrics = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", protocol=protocol).metrics
        assert shown == [f"{metrics[name]:.3f}" for name in ("mAP", "mAP50")]
