"""Tell apart the models that share one axes, by name and by colour."""

from collections import Counter

from matplotlib.axes import Axes
from matplotlib.colors import is_color_like, to_hex
from matplotlib.typing import ColorType

from detmap._base.records import Record
from detmap.errors import InputError
from detmap.reports.plots.common import COLORS, as_label

MAX_MODEL_LABEL_LENGTH = 60  # the caller chose it for this plot, so it is cut only where it would fill the legend


class Style(Record, frozen=True, kw_only=True):
    """The name and the colour that a caller gives to one model's part of a plot."""

    label: str | None = None
    color: ColorType | None = None

    def __post_init__(self) -> None:
        """Refuse what matplotlib would stumble over halfway through a plot."""
        if self.label is not None and not isinstance(self.label, str):
            raise InputError(f"label: {self.label!r} is not text. Give the model's name as a string.")
        if self.color is not None and not is_color_like(self.color):
            raise InputError(f"color: {self.color!r} is not a colour. Give one such as 'red', 'C1' or '#0072B2'.")

    @property
    def is_given(self) -> bool:
        """Whether the model is to be drawn in one colour, so that others can join it."""
        return self.label is not None or self.color is not None

    def color_on(self, ax: Axes) -> ColorType:
        """Return the caller's colour, or else the first of those that the axes have used least."""
        if self.color is not None:
            return self.color
        used = Counter(to_hex(line.get_color()) for line in ax.lines)
        used.update(to_hex(patch.get_facecolor()) for patch in ax.patches)
        return min(COLORS, key=lambda color: used[to_hex(color)])

    def name(self, otherwise: str) -> str:
        """Return the model's name as a legend shows it, or other words if it has none."""
        return otherwise if self.label is None else as_label(self.label, MAX_MODEL_LABEL_LENGTH)

    def caption(self, text: str) -> str:
        """Put the model's name, if it has one, before some text."""
        return text if self.label is None else f"{self.name('')}: {text}"


PLAIN = Style()
