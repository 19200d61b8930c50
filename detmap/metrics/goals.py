"""What a score threshold is chosen for."""

from typing import Self

from detmap._base.records import Record
from detmap.settings.options import OperatingOptions
from detmap.settings.score import BestF


class Goals(Record, frozen=True, kw_only=True):
    """The limits that a score threshold must keep, and the F-score to make the most of. None is not asked for."""

    beta: float | None = None
    min_precision: float | None = None
    min_recall: float | None = None
    max_fp_per_image: float | None = None

    @classmethod
    def of(cls, options: OperatingOptions) -> Self:
        """Collect the goals among the options."""
        return cls(
            beta=options.score.beta if isinstance(options.score, BestF) else None,
            min_precision=options.min_precision,
            min_recall=options.min_recall,
            max_fp_per_image=options.max_fp_per_image,
        )

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by the names of their options."""
        names = ("min_precision", "min_recall", "max_fp_per_image")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @property
    def f_score(self) -> str:
        """The name of the F-score, such as ``F1``."""
        return f"F{self.beta or 1:g}"

    def fallback(self) -> Self:
        """Return the goals that take the place of unreachable ones: the best F-score, still within the budget."""
        return self.replace(beta=self.beta or 1.0, min_precision=None, min_recall=None)

    def in_words(self) -> str:
        """Write all goals as in ``best F2 with precision 0.9``."""
        if self.beta is None and self.limits:
            return self.limits_in_words()
        if not self.limits:
            return f"best {self.f_score}"
        return f"best {self.f_score} with {self.limits_in_words()}"

    def limits_in_words(self) -> str:
        """Write the limits as in ``precision 0.9 and recall 0.5``."""
        words = []
        if self.min_precision is not None:
            words.append(f"precision {self.min_precision:g}")
        if self.min_recall is not None:
            words.append(f"recall {self.min_recall:g}")
        if self.max_fp_per_image is not None:
            words.append(f"at most {self.max_fp_per_image:g} FP per image")
        return " and ".join(words)
