"""Describe the parts of Label Studio's JSON export that are read."""

from detmap._base.records import Record


class Value(Record, frozen=True, kw_only=True):
    """What one control says of a region. Lengths are in percent of the image's width or height.

    Attributes:
        x: with `y`, the corner that a rectangle turns about, or an ellipse's centre.
        rotation: in degrees, clockwise.
    """

    x: float | None = None
    y: float | None = None
    width: float | None = None
    height: float | None = None
    radiusX: float | None = None
    radiusY: float | None = None
    rotation: float | None = None
    points: tuple[tuple[float, float], ...] | None = None
    score: float | None = None
    labels: tuple[str | int, ...] = ()
    rectanglelabels: tuple[str | int, ...] = ()
    polygonlabels: tuple[str | int, ...] = ()
    ellipselabels: tuple[str | int, ...] = ()
    choices: object = None
    taxonomy: object = None
    text: object = None
    number: object = None
    rating: object = None
    datetime: object = None

    def answer(self) -> object:
        """Return what a control that draws nothing says. Of a taxonomy's paths, that is their last steps."""
        answers = (self.choices, self.taxonomy, self.text, self.number, self.rating, self.datetime)
        answer = next((each for each in answers if each is not None), None)
        if not isinstance(answer, list):
            return answer
        items = [item[-1] if isinstance(item, list) and item else item for item in answer]
        return items[0] if len(items) == 1 else items


class Result(Record, frozen=True, kw_only=True):
    """The output of one control. A region has a result for each of its controls, all with the same id.

    Attributes:
        from_name: the name of the control.
        to_name: with `item_index`, which of a task's images it is on.
    """

    type: str
    id: str | int | None = None
    value: Value = Value()
    from_name: object = None
    to_name: str | None = None
    item_index: int | None = None
    original_width: float | None = None
    original_height: float | None = None
    score: float | None = None


class Work(Record, frozen=True, kw_only=True):
    """What one annotator or one model made of a task."""

    result: list[Result] | None = None
    was_cancelled: bool | None = None
    ground_truth: bool | None = None
    created_at: str | float | None = None
    updated_at: str | float | None = None
    model_version: str | int | None = None
    score: float | None = None


class Task(Record, frozen=True, kw_only=True):
    """An image and all work on it.

    Attributes:
        completions: what the first releases call the annotations.
        predictions: some exports have only their ids.
    """

    data: dict[str, object] | None = None
    annotations: tuple[Work, ...] = ()
    completions: tuple[Work, ...] = ()
    predictions: tuple[Work | int, ...] = ()

    def submitted(self) -> list[Work]:
        """List the annotations, without those in which the annotator skipped the task."""
        return [work for work in self.annotations + self.completions if not work.was_cancelled]

    def image_size(self) -> tuple[float, float]:
        """Return the image's width and height from any result that states them, or else zeros."""
        for work in (*self.annotations, *self.completions, *self.predictions):
            if isinstance(work, int):
                continue
            for result in work.result or ():
                if result.original_width and result.original_height:
                    return result.original_width, result.original_height
        return 0, 0
