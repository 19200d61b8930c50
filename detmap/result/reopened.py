"""Results that are opened from their JSON. They have every saved figure, but no match table."""

import copy
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Generic, NoReturn, TypeVar, cast

import msgspec

from detmap._base import output
from detmap.comparison import saved
from detmap.errors import InputError, Notice
from detmap.metrics import schema
from detmap.metrics.gates import Gate
from detmap.reports import comparison, paper, summary
from detmap.reports.layout import Block
from detmap.result.base import Reported
from detmap.result.comparison import Comparison, comparison_blocks
from detmap.result.single import Result, flat_figures
from detmap.result.upgrading import with_later_keys, with_later_rules
from detmap.settings.catalog import parse_options
from detmap.settings.keywords import StrPath

Document = TypeVar("Document", schema.EvaluationResult, schema.ComparisonResult)


def load(path: StrPath) -> "LoadedResult | LoadedComparison":
    """Open the JSON result of `evaluate` or `compare`, also one that an earlier release saved.

    Returns:
        The saved figures, to print, to put into a `table`, or to give to `compare` as a baseline. Whatever needs the
        single detections, such as a curve or a report, is refused.

    Raises:
        InputError: if the file is no such result.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"load: give the path of a JSON result, not a {type(path).__name__}.")
    place = os.path.expanduser(path)
    try:
        content = saved.read_content(place, place)
        if "signature" not in content:
            raise msgspec.ValidationError("it has no signature")
        saved.check_format(content, place)
        # Converting only checks: it would drop keys such as mAP42.
        if "models" in content:
            msgspec.convert(content, schema.ComparisonResult)
            return LoadedComparison(cast(schema.ComparisonResult, content), place)
        msgspec.convert(content, schema.EvaluationResult)
        return LoadedResult(cast(schema.EvaluationResult, content), place)
    except msgspec.DecodeError as error:
        raise InputError(
            f"{place}: this is not a result of evaluate or compare ({error}). Write one with save_json."
        ) from None


class _Loaded(Reported, Generic[Document]):
    """What both kinds of opened result share.

    Attributes:
        path: the file that it was opened from.
    """

    _live_class: type[Reported]

    def __init__(self, document: Document, path: str) -> None:
        """Wrap a checked JSON result. Users get one from `load`."""
        super().__init__(parse_options({}), [path])
        self._document: Document = document
        self.path = path
        self.signature: str = document["signature"]
        self.notices = [Notice(row["code"], row["message"]) for row in document["notices"]]
        self.gates = [Gate.from_row(row) for row in document.get("gates", [])]

    def to_dict(self) -> Document:
        """Return the JSON result as it was saved."""
        return copy.deepcopy(self._document)

    if not TYPE_CHECKING:  # a type checker should still report these methods as missing

        def __getattr__(self, name: str) -> Callable[..., NoReturn]:
            """Stand in for a method that only a live result has, with one that says why it cannot run."""
            if name.startswith("_") or not callable(getattr(self._live_class, name, None)):
                raise AttributeError(f"a result that is opened from its JSON has no attribute {name!r}")
            return lambda *arguments, **keywords: self._refuse(name)

    def _refuse(self, method: str) -> NoReturn:
        """Say that a method needs more than the file holds."""
        raise InputError(
            f"{method}: it needs the match table of detections and objects, and {self.path} holds only figures. "
            "Score the detections again. Whatever was saved is in to_dict()."
        )

    def _truth(self) -> NoReturn:
        """Refuse, since only the viewer asks for the ground truth."""
        self._refuse("browse")

    def _site(self, folder: str | None) -> NoReturn:
        """Refuse to serve the viewer."""
        self._refuse("browse")


class LoadedResult(_Loaded[schema.EvaluationResult]):
    """One model's saved scores. The attributes are those of a `Result`, but for its ``protocol``."""

    _live_class = Result

    def __init__(self, document: schema.EvaluationResult, path: str) -> None:
        """Wrap a checked JSON result. Users get one from `load`."""
        super().__init__(document, path)
        self._summary = with_later_keys(document)
        self.metrics = copy.deepcopy(self._summary["metrics"])
        self.counts = copy.deepcopy(self._summary["counts"])
        self.per_class = copy.deepcopy(self._summary["per_class"])
        self.operating_point = copy.deepcopy(self._summary["operating_point"])
        self.class_groups = copy.deepcopy(document.get("class_groups", []))
        self.agreement = copy.deepcopy(document.get("agreement"))
        self.miss_rate = copy.deepcopy(document.get("miss_rate"))

    def flat(self, prefix: str = "", *, per_class: bool = False) -> dict[str, float]:
        """Return the defined metrics as plain floats, for TensorBoard, W&B or MLflow."""
        unscored_point = self.operating_point if self._summary["protocol"]["no_scores"] else None
        return flat_figures(
            self.metrics, unscored_point, self.class_groups, self.per_class if per_class else [], prefix
        )

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each class."""
        self._protect_inputs("save_csv", [path])
        output.write_csv(*summary.csv_table(self._summary), path)

    def __repr__(self) -> str:
        """Show mAP and the signature."""
        return f"<LoadedResult mAP={self.metrics['mAP']} {self.signature}>"

    def _scores(self) -> paper.DataSet:
        """Return what a paper's table shows, under the name of the file."""
        return paper.of_results({paper.name_of_file(self.path): self._summary})

    def _blocks(self, *, all_classes: bool) -> list[Block]:
        """Lay the summary out as headings, sentences and tables."""
        return summary.blocks(self._summary, all_classes=all_classes)


class LoadedComparison(_Loaded[schema.ComparisonResult]):
    """A saved comparison. The attributes are those of a `Comparison`, but for its ``results``."""

    _live_class = Comparison

    def __init__(self, document: schema.ComparisonResult, path: str) -> None:
        """Wrap a checked JSON result. Users get one from `load`."""
        super().__init__(document, path)
        self._shown: schema.ComparisonResult = {**document, "protocol": with_later_rules(document["protocol"])}
        self.baseline = document["baseline"]
        self.models = copy.deepcopy(document["models"])

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each model and metric, then for each model and class."""
        self._protect_inputs("save_csv", [path])
        output.write_csv(*comparison.csv_table(self._shown), path)

    def __repr__(self) -> str:
        """Show the models' names and the signature."""
        names = ", ".join(model["name"] for model in self.models)
        return f"<LoadedComparison of {names} {self.signature}>"

    def _scores(self) -> paper.DataSet:
        """Return what a paper's table shows."""
        return paper.of_comparison(self._shown)

    def _blocks(self, *, all_classes: bool) -> list[Block]:
        """Lay the comparison out."""
        return comparison_blocks(self._shown, with_table=all_classes)
