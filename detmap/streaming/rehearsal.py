"""Join the sides of a batch on their own, so that a misfit does not wait for the end of the epoch."""

from collections.abc import Sequence

from detmap.data.ids import Id
from detmap.engine.align import align
from detmap.streaming.assembly import assemble
from detmap.streaming.configuration import Configuration
from detmap.streaming.store import Batch, Image, Key, Store


class Rehearsal:
    """Rehearses the first batch with rows on each side, and, under a list of names, each that brings a new class."""

    def __init__(self, configuration: Configuration) -> None:
        """Start with nothing rehearsed."""
        reading = configuration.options.reading
        self._configuration = configuration
        self._has_names = bool(reading.names or reading.truth_names or reading.detections_names)
        self._rehearsed: set[tuple[str, Id]] = set()  # each class, with the side that had it

    def check(self, batch: Batch, images: Sequence[tuple[Key, Image]]) -> None:
        """Raise what `compute` would raise for this batch, if the batch can show anything new."""
        if self._rehearsed and not self._has_names:
            return
        sides = batch.sides()
        if not all(packed.n_rows for packed in sides.values()):
            return
        classes = {(side, label) for side, packed in sides.items() for label in packed.classes()}
        if classes <= self._rehearsed:
            return

        alone = Store()
        alone.add(images)
        assembled = assemble(alone, self._configuration)
        if self._can_align_alone(batch):
            align(assembled.truth, assembled.detections, self._configuration.joining_of_a_part, assembled.protocol)
        self._rehearsed |= classes

    def _can_align_alone(self, batch: Batch) -> bool:
        """Tell whether one batch is enough to judge how the two sides meet."""
        if self._configuration.truth is not None:  # it cannot show how images join a whole ground truth
            return False
        if self._configuration.classes_are_open:
            return False
        labels_are_text = all(packed.other_labels for packed in batch.sides().values())
        return not labels_are_text  # nor can it show whether a label such as "7" is a name
