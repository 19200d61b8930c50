"""Recognise what detmap itself writes. An output left in an input folder is passed over, whatever it is called."""

import os
import re
from collections import Counter
from collections.abc import Sequence

from detmap.formats.support.open_files import peek

SIGNATURE_BYTES = 2048  # holds a long headline, and the line after it

# Temporary files need no pattern: their names start with a dot, and hidden files are never read.
_SIGNATURES = (
    rb'\s*\{\s*"format":\s*\d+,\s*"(?:signature|path)":',  # the JSON of evaluate and compare, and of inspect
    rb"name(?:,objects,AP[,\r\n]|\r\n\Z)",  # the table of classes, and what is left of it with no class
    rb'\{\r?\n  "\*": -?\d',  # the thresholds by class
    rb"model,rank,class,metric,",  # the table of compare
    rb"model,(?:AP|.*,mean AP)[,\r]|\| model \| (?:AP|.* \| mean AP) \|",  # a paper's table, as CSV or Markdown
    rb"kind,row,image_id,image,class,score,outcome,",  # the outcomes
    # A line of text may be wrapped at any space, and an older signature after any bar.
    rb"(?:.*\n){1,20}.*\|\s*detmap:\d",  # a summary, with its signature under the failed gates and the headline
    rb"(?:.*\n){0,6}.*:\s+(?:ground\s+truth|detections),\s+read\s+as\s",  # the summary of inspect
    rb"(?s:<!doctype html>.*<title>[^<]* detmap</title>)",  # the report
)
_OUTPUT = b"|".join(_SIGNATURES)

PLOT_FILES = {
    "changes.png",
    "class_ap.png",
    "confusion.png",
    "errors.png",
    "false_alarms.png",
    "map_by_iou.png",
    "pr_curves.png",
    "reliability.png",
    "score_curves.png",
}

PICTURE_PREFIX = "worst_"  # of the files of --pictures
PICTURE_MARK = b"Drawn by detmap"  # their JPEG comment

MOST_SUSPECTS = 256  # opening this many files takes a few milliseconds
_NUMBERING = str.maketrans("123456789abcdef", "0" * 15)  # counters, dates and hashes


def is_own_output(path: str) -> bool:
    """Tell by its content whether a file is a result, a table, a report, a plot or a picture that detmap wrote."""
    start = peek(path, SIGNATURE_BYTES)
    return is_plot(os.path.basename(path), start) or is_output(start) or is_own_picture(path)


def is_own_picture(path: str) -> bool:
    """Tell whether a file is one of the worst images as detmap drew it, and not a photo with such a name."""
    return os.path.basename(path).startswith(PICTURE_PREFIX) and PICTURE_MARK in peek(path, SIGNATURE_BYTES)


def is_named_as_drawing(name: str) -> bool:
    """Tell whether a file has the name of a plot or of a drawn picture."""
    return name in PLOT_FILES or name.startswith(PICTURE_PREFIX)


def without_own_outputs(files: Sequence[str]) -> list[str]:
    """Leave out the files that detmap wrote."""
    outputs = set(filter(is_own_output, suspects(files)))
    if not outputs:
        return list(files)
    return [file for file in files if file not in outputs]


def is_output(start: bytes) -> bool:
    """Tell whether the first bytes of a file are those of a result, a table or a report."""
    return re.match(_OUTPUT, start[:SIGNATURE_BYTES]) is not None


def is_plot(name: str, start: bytes) -> bool:
    """Tell whether a file is a plot, and not a photo that happens to have the name of one."""
    return name in PLOT_FILES and start.startswith(b"\x89PNG") and b"Software\0Matplotlib" in start


def suspects(files: Sequence[str]) -> Sequence[str]:
    """Choose the files that are worth opening to look for outputs.

    In a large folder those are the files whose names are least like the others: a data set numbers its files, and a
    person names an output. One that slips through is refused by its reader, since no output parses as labels.
    """
    if len(files) <= MOST_SUSPECTS:
        return files
    patterns = "\0".join(files).translate(_NUMBERING).split("\0")  # one call is far faster than one for each file
    uses = Counter(patterns)
    rare_patterns = {pattern for pattern, times in uses.items() if times <= MOST_SUSPECTS}
    if not rare_patterns:
        return ()
    rarity = {file: uses[pattern] for file, pattern in zip(files, patterns) if pattern in rare_patterns}
    rarest_first = sorted(rarity, key=lambda file: (rarity[file], len(file), file))
    return rarest_first[:MOST_SUSPECTS]
