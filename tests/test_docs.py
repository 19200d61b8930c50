"""The manual's examples run, its links resolve, and its figures and lists are the product's."""

import doctest
import json
import os
import re
import shlex
import shutil
from collections import Counter

import pytest
from support import ROOT, SAMPLES, command, optional, python, save

import detmap
from detmap import api
from detmap.formats.registry import FORMATS
from detmap.settings.catalog import ENTRIES, flag
from detmap.streaming import evaluator

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", SAMPLES / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FRAMEWORKS = ("torch", "lightning", "transformers", "ray", "torchmetrics")
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?detmap (.*)\n((?:(?!\$ |detmap ).*\n)*)", re.MULTILINE)


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def prose(path):
    """Return a page without its blocks of code."""
    return BLOCK.sub("", path.read_text(encoding="utf-8"))


def anchors(path):
    """List the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)$", prose(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(path):
    """List the file and the anchor, which may be empty, of each link on a page that stays in the repository."""
    found = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(path))
    return [((path.parent / file).resolve() if file else path.resolve(), anchor) for file, anchor in found]


def examples():
    """Yield each text whose examples run together: a page, or one framework's section, which needs only that one."""
    for path in PAGES:
        text = path.read_text(encoding="utf-8")
        if path.name == "frameworks.md":
            for section in text.split("\n## ")[1:]:
                yield pytest.param(section, id=section.partition("\n")[0])
        elif BLOCK.search(text):
            yield pytest.param(text, id=path.name)


def run_commands(block, folder, *, shows_output):
    """Run each detmap command of a block. A console block also shows parts of what it prints, between dots."""
    for line, shown in COMMAND.findall(block.replace("\\\n", "")):
        run = command(*shlex.split(line, comments=True), cwd=folder)
        fails_a_gate = shown.startswith("FAILED")
        assert run.returncode == int(fails_a_gate), run.stderr
        if shows_output:
            assert all(part in run.stdout for part in shown.split("...\n")), run.stdout


@pytest.mark.parametrize("text", list(examples()))
def test_examples_run(text, tmp_path):
    """A block with a title is a file. The Python blocks run as one script."""
    for folder in (SAMPLES, ROOT / "configs"):
        shutil.copytree(folder, tmp_path / folder.name)
    code = []
    for kind, title, body in BLOCK.findall(text):
        if title:
            save(tmp_path / title, body)
        elif kind == "python":
            code.append(body)
        elif kind in ("sh", "console"):
            run_commands(body, tmp_path, shows_output=kind == "console")
    script = "".join(code)
    imported = set(re.findall(r"^(?:import|from) (\w+)", script, re.MULTILINE))
    for name in FRAMEWORKS:
        if name in imported:
            optional(name)
    # Without a cluster config at home, Ray asks the cloud metadata addresses where it is, even with statistics off.
    save(tmp_path / "ray_bootstrap_config.yaml", "{}")
    local = {"RAY_USAGE_STATS_ENABLED": "0", "HOME": str(tmp_path)} if "ray" in imported else {}
    python(script, cwd=tmp_path, env=os.environ | local)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_and_their_anchors_resolve(path):
    assert [file for file, _ in links(path) if not file.exists()] == []
    assert [(file.name, anchor) for file, anchor in links(path) if anchor and anchor not in anchors(file)] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_no_two_headings_share_an_anchor(path):
    assert [anchor for anchor, times in Counter(anchors(path)).items() if times > 1] == []


def test_the_readme_leads_to_every_page():
    linked = {file for file, _ in links(ROOT / "README.md")}
    assert [path.name for path in (ROOT / "docs").glob("*.md") if path.resolve() not in linked] == []


def test_pages_that_the_code_names_exist():
    sources = [path for path in (ROOT / "detmap").rglob("*") if path.suffix in (".py", ".js", ".html")]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    named = set(re.findall(r"docs/[\w-]+\.md", text))
    assert len(named) > 3
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_no_page_installs_someone_elses_package(path):
    assert not re.search(r"pip install detmap\b(?!-)", path.read_text(encoding="utf-8"))


def test_the_readme_quotes_the_real_error(tmp_path):
    results = json.loads((SAMPLES / "model_a.json").read_text())
    save(tmp_path / "model_a.json", [row | {"category_id": row["category_id"] - 1} for row in results])
    run = command("evaluate", SAMPLES / "truth.json", "model_a.json", cwd=tmp_path)
    assert run.returncode == 2
    assert " ".join(run.stderr.split()) in " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())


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


def test_every_format_is_documented():
    listed = re.findall(r"^\| `([\w-]+)` \|", page("formats.md").partition("\n## ")[0], re.MULTILINE)
    assert set(listed) == {entry.name for entry in FORMATS}


def test_the_sample_under_each_protocol():
    rows = re.findall(r"^\| `([\w-]+)` \| (0\.\d+) \| (0\.\d+) \|$", page("protocols.md"), re.MULTILINE)
    assert len(rows) == 7
    for protocol, *shown in rows:
        metrics = detmap.evaluate(SAMPLES / "truth.json", SAMPLES / "model_a.json", protocol=protocol).metrics
        assert shown == [f"{metrics[name]:.3f}" for name in ("mAP", "mAP50")]
