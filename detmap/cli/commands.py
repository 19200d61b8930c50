"""The ``detmap`` command and its subcommands."""

import signal
import sys
import warnings

import click

import detmap
from detmap._phrasing import on_command_line
from detmap.cli import exits, flags
from detmap.cli.models import by_name, split
from detmap.cli.terminal import prepare_streams, progress_bar, say, show
from detmap.errors import InputError
from detmap.settings.catalog import flag, parse_options
from detmap.settings.options import BrowsingOptions, Options


@click.group(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="""\b
Examples:
  detmap evaluate instances_val.json predictions.json
  detmap compare instances_val.json old.json new.json --report report.html
  detmap browse instances_val.json predictions.json --images val/
  detmap inspect labels/
  detmap convert Annotations/ instances.json

Exit status: 0 done, 1 a gate failed, 2 bad input, bad usage or any other error.""",
)
@click.version_option(detmap.__version__, message="detmap %(version)s")
def command() -> None:
    """Score object detectors: the benchmark's own number, from the files you already have."""


@command.command(
    cls=flags.Sectioned,
    params=flags.for_command("evaluate"),
    epilog="""\b
Examples:
  detmap evaluate instances_val.json predictions.json
  detmap evaluate data.yaml runs/detect/val/predictions.json --explain
  detmap evaluate Annotations/ results/ --protocol voc12 --names voc.names
  detmap evaluate truth.json found.json --iou 0.3,0.5 --fail-under mAP50=0.6""",
)
@click.argument("truth")
@click.argument("detections")
def evaluate(truth: str, detections: str, **options: object) -> None:
    """Score DETECTIONS against TRUTH. Each is a file or folder in any format."""
    from detmap import pipeline

    checked = parse_options(options)
    _finish(pipeline.evaluate(truth, detections, checked), checked)


@command.command(
    cls=flags.Sectioned,
    short_help="Rank models, and say how surely and where they differ.",
    params=flags.for_command("compare"),
    epilog="""\b
Examples:
  detmap compare truth.json old.json new.json
  detmap compare truth.json base=a1.json base=a2.json ours=b1.json ours=b2.json
  detmap compare truth.json a.json b/ c.csv --baseline b --markdown table.md
  detmap compare truth.json saved_result.json new.json --max-drop mAP=0.01""",
)
@click.argument("truth")
@click.argument("models", nargs=-1, required=True, metavar="A B [C ...]")
def compare(truth: str, models: tuple[str, ...], **options: object) -> None:
    """Rank models, and say how surely and where they differ. Paths given as NAME=PATH with one name are its runs."""
    from detmap import pipeline

    checked = parse_options(options, "compare")
    _finish(pipeline.compare(truth, by_name(models), checked), checked)


@command.command(
    cls=flags.Sectioned,
    short_help="Look at every error in a browser, with the images at full size.",
    params=flags.for_command("evaluate", "compare"),
    epilog="""\b
Examples:
  detmap browse instances_val.json predictions.json --images val/
  detmap browse data.yaml old.json new.json --port 8000 --no-open""",
)
@click.argument("truth")
@click.argument("models", nargs=-1, required=True, metavar="DETECTIONS...")
@click.option("--port", type=int, metavar="N", help="The port on 127.0.0.1. By default any free one.")
@click.option("--no-open", is_flag=True, help="Only print the URL, and open no browser.")
def browse(truth: str, models: tuple[str, ...], port: int | None, no_open: bool, **options: object) -> None:
    """Serve the report's page with every image at full size, on this machine only, until Ctrl-C.

    With one model it takes the options of evaluate, and with several those of compare. NAME=PATH names a model.
    """
    from detmap import pipeline
    from detmap.viewer import server

    is_comparison = len(models) > 1 or options["baseline"] is not None
    checked = BrowsingOptions.of(parse_options(options, "compare" if is_comparison else "evaluate"))
    for name, path in checked.outputs.paths().items():
        if _takes_standard_output(path):
            raise InputError(f"{flag(name)}: browse prints its URL on standard output. Give the path of a file.")
    server.listen(port).close()  # a busy port is reported before the work, not after it

    result: detmap.Result | detmap.Comparison
    if is_comparison:
        result = pipeline.compare(truth, by_name(models), checked)
    else:
        _, path = split(models[0])
        result = pipeline.evaluate(truth, path, checked)
    _say_notices_and_failures(result, checked)
    if not checked.run.quiet and sys.stdout.isatty():
        say("serving", "open the URL below. Ctrl-C stops the viewer.")
    # Either ends the viewer as Ctrl-C does, also in a script's background job, which starts with SIGINT ignored.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    result.browse(port=port, no_open=no_open, block=True)
    _exit_by_gates(result)


@command.command(
    cls=flags.Sectioned,
    short_help="Say what a file or folder holds, and what looks wrong in it.",
    params=flags.for_command("inspect"),
    epilog="""\b
Examples:
  detmap inspect instances_val.json
  detmap inspect labels/ --names classes.txt --images images/""",
)
@click.argument("path")
def inspect(path: str, **options: object) -> None:
    """Say what PATH is read as, what it holds, and what looks wrong in it."""
    from detmap import pipeline
    from detmap.reports import inspection, terminal

    checked = parse_options(options, "inspect")
    report = pipeline.inspect(path, checked)
    if not _takes_standard_output(checked.outputs.json):
        show(lambda color: terminal.to_terminal(inspection.blocks(report), color=color))


@command.command(
    cls=flags.Sectioned,
    short_help="Write labels or detections in another format.",
    params=flags.for_command("convert"),
    epilog="""\b
Examples:
  detmap convert Annotations/ instances.json
  detmap convert instances.json dataset/ --to yolo
  detmap convert instances.json people.parquet --only-classes person
  detmap convert runs/detect/predict/labels results.json --truth instances.json""",
)
@click.argument("source")
@click.argument("target")
@click.option("--to", metavar="FORMAT", help="coco, yolo, voc, cvat, dota, csv or parquet. By default by extension.")
@click.option("--truth", metavar="PATH", help="For detections, the ground truth whose ids and image sizes they take.")
def convert(source: str, target: str, to: str | None, truth: str | None, **options: object) -> None:
    """Write the labels or detections in SOURCE to TARGET, in another format."""
    from detmap import converting

    checked = parse_options(options, "convert")
    conversion = converting.convert(source, target, checked, to=to, truth=truth)
    if not _takes_standard_output(target):
        show(lambda color: str(conversion))
    if not checked.run.quiet:
        for notice in conversion.notices:
            say("notice", notice.message)


def _takes_standard_output(path: str | None) -> bool:
    """Tell whether an output goes to standard output, where it takes the summary's place."""
    if path is None:
        return False
    from detmap._base.output import STANDARD_OUTPUT, descriptor_of

    return descriptor_of(path) == STANDARD_OUTPUT


def _finish(result: detmap.Result | detmap.Comparison, options: Options) -> None:
    """Print the summary, the notices and the gates that failed."""
    if not any(map(_takes_standard_output, options.outputs.paths().values())):
        show(lambda color: result.to_text(color=color))
    _say_notices_and_failures(result, options)
    _exit_by_gates(result)


def _say_notices_and_failures(result: detmap.Result | detmap.Comparison, options: Options) -> None:
    """Print the notices and the gates that failed, on standard error."""
    if not options.run.quiet:
        for notice in result.notices:
            say("notice", notice.message)
        if options.outputs.save_thresholds:
            say("saved", "a threshold for each class. For a summary at those thresholds, give the file to --score.")
    for gate in result.gates:
        if not gate.passed:
            say("gate failed", gate.message)


def _exit_by_gates(result: detmap.Result | detmap.Comparison) -> None:
    """End with the status of a failed gate, if there is one."""
    if not result.passed:
        raise click.exceptions.Exit(exits.GATE_FAILED)


def run() -> int:
    """Run the command that the arguments name, and return its exit status."""
    warnings.showwarning = lambda message, *_, **__: say("warning", str(message))
    prepare_streams()
    with on_command_line():
        return exits.status_of(_invoke)


def _invoke() -> None:
    """Run the command without click's own handling of errors and exits."""
    with progress_bar(), command.make_context("detmap", sys.argv[1:]) as context:
        command.invoke(context)
