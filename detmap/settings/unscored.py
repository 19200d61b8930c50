"""Refuse what needs scores, where ``--no-scores`` says that there are none."""

from typing import TYPE_CHECKING

from detmap.errors import InputError

if TYPE_CHECKING:
    from detmap.settings.options import Options


def needs_scores(subject: str) -> InputError:
    """Make the error for an option, a figure or a method that cannot do without scores."""
    return InputError(
        f"{subject}: it needs scores, and --no-scores says that there are none. "
        "Without them there are precision, recall, F1, mean_iou and the confusion matrix."
    )


def check_none_needs_scores(options: "Options") -> None:
    """Raise for the first option that ranks detections, or chooses among them by score."""
    names = [name for name in options.operating.__struct_fields__ if getattr(options.operating, name) is not None]
    if options.outputs.save_thresholds:
        names.append("save_thresholds")
    if options.outputs.latex:
        names.append("latex")
    if options.analysis.class_groups:
        names.append("class_groups")
    if options.rules.max_detections:
        names.append("max_detections")
    if options.rules.interpolation:
        names.append("interpolation")
    if names:
        raise needs_scores(f"--{names[0].replace('_', '-')}")
    if len(options.rules.iou or ()) > 1:
        raise InputError("--iou: with --no-scores there is no AP to average over thresholds. Give one, such as 0.5.")
