"""Install detmap into a fresh environment, and run its main jobs from outside the checkout.

    python scripts/check_install.py WHAT [REQUIREMENT ...] [--no-compiler]
    python scripts/check_install.py --installed [--no-compiler]

WHAT is anything that pip takes: a wheel, a source archive or a git URL. The environment has the Python that runs this
script. With --no-compiler the build finds no C compiler, and the kernels must run uncompiled.
"""

import argparse
import contextlib
import importlib
import importlib.resources
import io
import json
import os
import pkgutil
import platform
import subprocess
import sys
import sysconfig
import tempfile
import urllib.request
import venv
from pathlib import Path
from unittest import mock

CHECKOUT = Path(__file__).resolve().parents[1]
SAMPLES = CHECKOUT / "data_samples"
TRUTH = SAMPLES / "truth.json"
DETECTIONS = SAMPLES / "model_a.json"
IMAGES = SAMPLES / "images"
SAME_SCORE = 1e-12
LARGE_BYTES = 60 << 20  # enough to start a worker, and to leave it work once it has started
ANSWER_SECONDS = 60


def install_and_check(requirements: list[str], *, no_compiler: bool) -> None:
    """Make an environment that holds the requirements, and run this script's checks in it."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    flags = ["--installed"]
    if no_compiler:
        variables["CC"] = "no-such-compiler"
        flags.append("--no-compiler")
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True, symlinks=sys.platform != "win32")
        python = Path(folder, "Scripts" if sys.platform == "win32" else "bin", "python")
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], env=variables, check=True)
        subprocess.run([python, __file__, *flags], env=variables, check=True)


def check_installed(*, compiled: bool) -> None:
    """Run every check on this interpreter's detmap, in a folder that is removed afterwards."""
    import numpy

    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        check_package(compiled=compiled)
        check_evaluate()
        check_workers()
        check_convert()
        check_browse()
    kernels = "compiled" if compiled else "uncompiled"
    print(f"All checks hold: kernels {kernels}, Python {platform.python_version()}, NumPy {numpy.__version__}.")


def check_package(*, compiled: bool) -> None:
    """Check that the package is not the checkout's, has its types, and that all kernels are compiled or none is."""
    from detmap._base import kernels

    package = importlib.resources.files("detmap")
    assert Path(str(package)).resolve() != CHECKOUT / "detmap", "this is the checkout, not an install"
    assert (package / "py.typed").is_file()
    names = [found.name for found in pkgutil.iter_modules(kernels.__path__, prefix=f"{kernels.__name__}.")]
    modules = [importlib.import_module(name) for name in names]
    is_compiled = {module.__name__: module.COMPILED for module in modules if "COMPILED" in vars(module)}
    assert set(is_compiled.values()) == {compiled}, is_compiled


def check_evaluate() -> None:
    """Check that the command's mAP is pycocotools' own, and that its report holds pictures."""
    outputs = ["--json", "-", "--report", "report.html", "--plots", "plots"]
    result = output_of("evaluate", TRUTH, DETECTIONS, "--images", IMAGES, "--interval", "--resamples", "20", *outputs)
    check_score(json.loads(result)["metrics"]["mAP"], DETECTIONS)
    assert "data:image/jpeg" in Path("report.html").read_text("utf-8")


def check_workers() -> None:
    """Score a large file, and check that a worker parsed some of it. One that failed would cost only time."""
    import detmap
    from detmap._base.worker_process import WorkerProcess

    records = json.loads(DETECTIONS.read_text("utf-8"))
    large = Path("large.json")
    large.write_text(json.dumps(records * (LARGE_BYTES // DETECTIONS.stat().st_size)), "utf-8")
    answers: list[list[object]] = []
    receive = WorkerProcess.receive

    def receive_and_note(worker: WorkerProcess) -> list[object]:
        """Note a worker's answer, which is empty unless it holds a result."""
        answers.append(receive(worker))
        return answers[-1]

    with mock.patch.object(WorkerProcess, "receive", receive_and_note):
        result = detmap.evaluate(TRUTH, large, threads=2, quiet=True)
    check_score(result.metrics["mAP"], large)
    assert any(answers), "no worker gave a result"


def check_convert() -> None:
    """Check that the labels give the same score as Parquet, and that VOC gets a file for each image."""
    output_of("convert", TRUTH, "truth.parquet")
    result = output_of("evaluate", "truth.parquet", DETECTIONS, "--json", "-")
    check_score(json.loads(result)["metrics"]["mAP"], DETECTIONS)
    output_of("convert", TRUTH, "voc", "--to", "voc", "--quiet")
    assert len(list(Path("voc").rglob("*.xml"))) == len(json.loads(TRUTH.read_text("utf-8"))["images"])


def check_browse() -> None:
    """Check that the viewer serves its page and a picture."""
    arguments = command("browse", TRUTH, DETECTIONS, "--images", IMAGES, "--no-open")
    no_proxy = urllib.request.ProxyHandler({})
    browser = urllib.request.build_opener(no_proxy, urllib.request.HTTPCookieProcessor())
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as viewer:
        try:
            url = viewer.stdout.readline().strip()
            with browser.open(url, timeout=ANSWER_SECONDS) as page:
                assert b"<script" in page.read()
            with browser.open(url.replace("/?", "/picture/0?"), timeout=ANSWER_SECONDS) as picture:
                assert picture.read() in [path.read_bytes() for path in IMAGES.iterdir()]
        finally:
            viewer.terminate()


def check_score(score: float, detections: Path) -> None:
    """Check an mAP against that of pycocotools."""
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(str(TRUTH))
        run = COCOeval(truth, truth.loadRes(str(detections)), "bbox")
        run.evaluate()
        run.accumulate()
        run.summarize()
    assert abs(score - run.stats[0]) < SAME_SCORE, f"mAP is {score}, and pycocotools gives {run.stats[0]}"


def command(*arguments: str | Path) -> list[str | Path]:
    """Put the installed ``detmap`` program before its arguments."""
    return [Path(sysconfig.get_path("scripts"), "detmap"), *arguments]


def output_of(*arguments: str | Path) -> str:
    """Run the command, and return what it prints."""
    return subprocess.run(command(*arguments), check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main() -> None:
    """Check what the command line names."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("requirements", nargs="*")
    parser.add_argument("--installed", action="store_true")
    parser.add_argument("--no-compiler", action="store_true")
    arguments = parser.parse_args()
    if arguments.installed == bool(arguments.requirements):
        parser.error("give either something to install, or --installed")
    if arguments.installed:
        check_installed(compiled=not arguments.no_compiler)
    else:
        install_and_check(arguments.requirements, no_compiler=arguments.no_compiler)


if __name__ == "__main__":
    main()
