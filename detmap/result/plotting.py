"""The plots of one model's result. matplotlib loads with the first of them."""

import functools
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ParamSpec

from detmap.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

    from detmap.analysis import Analysis


_Arguments = ParamSpec("_Arguments")


def refusing_unknown_keywords(method: "Callable[_Arguments, Axes]") -> "Callable[_Arguments, Axes]":
    """Make a keyword that a plot lacks an `InputError`, as it is for every other entry point."""
    known = list(inspect.signature(method).parameters)[1:]

    @functools.wraps(method)
    def checked(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> "Axes":
        for keyword in keywords:
            if keyword not in known:
                raise InputError(f"{method.__name__} has no option {keyword!r}. It takes {', '.join(known)}.")
        return method(*arguments, **keywords)

    return checked


class Plotted(ABC):
    """The ``plot_`` methods of `Result`. Each draws on `ax`, or on a new figure of pyplot's, and returns the axes.

    `label` names the model in the legend, and `color` is any colour that matplotlib knows. With either, the model is
    drawn in one colour, so that several models can share the axes.
    """

    @abstractmethod
    def _analysis(self) -> "Analysis":
        """Return the views on the evaluation."""

    @abstractmethod
    def _require_scores(self, method: str) -> None:
        """Refuse a method that ranks detections, if they have no scores."""

    @refusing_unknown_keywords
    def plot_pr_curves(
        self,
        ax: "Axes | None" = None,
        *,
        classes: str | int | Iterable[str | int] | None = None,
        iou: float | None = None,
        label: str | None = None,
        color: "ColorType | None" = None,
    ) -> "Axes":
        """Draw precision against recall, for `classes` or a choice of them, at `iou` or the operating IoU.

        With `label` or `color`, and without `classes`, the mean curve is drawn alone.
        """
        from detmap.reports import plots

        self._require_scores("plot_pr_curves")
        return plots.pr_curves(
            self._analysis(), ax, classes=classes, iou=iou, style=plots.Style(label=label, color=color)
        )

    @refusing_unknown_keywords
    def plot_score_curves(
        self,
        ax: "Axes | None" = None,
        *,
        name: str | int | None = None,
        label: str | None = None,
        color: "ColorType | None" = None,
    ) -> "Axes":
        """Draw precision, recall and F1 against the score threshold, for the class `name` or for all together."""
        from detmap.reports import plots

        self._require_scores("plot_score_curves")
        return plots.score_curves(self._analysis(), ax, name=name, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_false_alarms(
        self,
        ax: "Axes | None" = None,
        *,
        classes: str | int | Iterable[str | int] | None = None,
        label: str | None = None,
        color: "ColorType | None" = None,
    ) -> "Axes":
        """Draw recall against false positives per image, for all classes together and for `classes` or a choice."""
        from detmap.reports import plots

        self._require_scores("plot_false_alarms")
        return plots.false_alarms(self._analysis(), ax, classes=classes, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_class_ap(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw AP by class."""
        from detmap.reports import plots

        self._require_scores("plot_class_ap")
        return plots.class_ap(self._analysis(), ax, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_map_by_iou(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw mAP against the IoU threshold."""
        from detmap.reports import plots

        self._require_scores("plot_map_by_iou")
        return plots.map_by_iou(self._analysis(), ax, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_confusion(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw the confusion matrix, with `label` in its title and in shades of `color`."""
        from detmap.reports import plots

        return plots.confusion(self._analysis(), ax, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_errors(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw the mAP that fixing each kind of error would gain."""
        from detmap.reports import plots

        self._require_scores("plot_errors")
        return plots.errors(self._analysis(), ax, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_reliability(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw precision against score."""
        from detmap.reports import plots

        self._require_scores("plot_reliability")
        return plots.reliability(self._analysis(), ax, style=plots.Style(label=label, color=color))
