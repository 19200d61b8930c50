"""The result of comparing several models."""

import copy
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from detmap._base import parallel
from detmap.data import TruthRows
from detmap.errors import InputError
from detmap.metrics import Evaluation, schema
from detmap.result.base import Reported
from detmap.result.plotting import refusing_unknown_keywords
from detmap.result.single import Result
from detmap.settings.keywords import StrPath
from detmap.settings.options import Options
from detmap.settings.unscored import needs_scores

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

    from detmap.comparison.study import Study
    from detmap.reports.layout import Block
    from detmap.reports.paper import DataSet
    from detmap.viewer.server_routes import Site


class Comparison(Reported):
    """Several models, ranked, each with its differences from the baseline.

    Attributes:
        models: best first, as in the JSON result.
        baseline: the name of the model that the others are held against.
        results: the `Result` of each model that came with its detections. Of several runs, it is the ``shown_run``.
        runs: the `Result` of every run that came with its detections, by the model's name.
        signature: every setting that affects the scores, in one line.
        notices: what was assumed, or why a score or a verdict may mislead.
        gates: the outcome of each ``fail_under``, ``fail_over`` and ``max_drop``.
    """

    def __init__(self, study: "Study", options: Options) -> None:
        """Wrap a finished study. Users get a comparison from `compare`."""
        origins = [side for recipe in study.recipes.values() for run in recipe.live for side in run.origins]
        super().__init__(options, [*study.saved_paths, *origins])
        self._study = study
        self._document = study.to_dict()
        self.notices = study.notices
        self.gates = study.gates
        self.baseline = study.baseline
        self.signature = self._document["signature"]
        self.models: list[schema.ModelRow] = copy.deepcopy(self._document["models"])

        # The study has checked the gates, beside the baseline.
        without_gates = options.with_values(fail_under=(), fail_over=())
        self.runs: dict[str, list[Result]] = {}
        self.results: dict[str, Result] = {}
        for name, shown in study.runs.items():
            recipe = study.recipes[name]
            # One model's result must spare the other models' files too.
            self.runs[name] = [Result(run, without_gates, self._inputs) for run in recipe.live]
            self.results[name] = self.runs[name][recipe.live.index(shown)]
            recipe.stow()

    def to_dict(self) -> schema.ComparisonResult:
        """Return the JSON result."""
        return copy.deepcopy(self._document)

    @refusing_unknown_keywords
    def plot_changes(
        self, ax: "Axes | None" = None, *, label: str | None = None, color: "ColorType | None" = None
    ) -> "Axes":
        """Draw each metric's difference from the baseline, with its interval, and return the axes.

        `label` goes before each model's name in the legend, and `color` is that of all models.
        """
        from detmap.reports import plots

        return plots.changes(self._document, ax, style=plots.Style(label=label, color=color))

    @refusing_unknown_keywords
    def plot_pr_curves(
        self,
        ax: "Axes | None" = None,
        *,
        classes: str | int | Iterable[str | int] | None = None,
        iou: float | None = None,
        label: str | None = None,
        color: "ColorType | Mapping[str, ColorType] | None" = None,
    ) -> "Axes":
        """Draw each model's precision against recall, and return the axes. Several runs are drawn as their mean.

        Args:
            ax: the axes to draw on. By default, those of a new figure.
            classes: a class or several, by name or id. By default the mean of all.
            iou: one of the IoU thresholds that were scored. By default the operating one.
            label: goes before each model's name in the legend.
            color: one colour for all models, or colours by the models' names.
        """
        from detmap.reports import plots

        models = self._runs_with_curves()
        if any(result.protocol.no_scores for result in self.results.values()):
            raise needs_scores("plot_pr_curves")
        if not models:
            raise InputError("plot_pr_curves: every model has a saved run, which holds no curves. Give the detections.")
        colors = color if isinstance(color, Mapping) else dict.fromkeys(models, color)
        names = [model["name"] for model in self.models]
        for name in colors:
            if name not in names:
                raise InputError(f"color: no model is called {name!r}. The models are {', '.join(names)}.")
        curves = []
        for name, runs in models.items():
            caption = name if label is None else f"{label}: {name}"
            curves.append((plots.Style(label=caption, color=colors.get(name)), runs))
        ax = plots.model_curves(curves, ax, classes=classes, iou=iou)
        if saved := [name for name in names if name not in models]:
            self._warn(f"A saved result holds no curves, so the plot lacks {', '.join(saved)}. Give the detections.")
        return ax

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each model and metric, then for each model and class."""
        from detmap._base import output
        from detmap.reports import comparison

        self._protect_inputs("save_csv", [path])
        header, rows = comparison.csv_table(self._document)
        output.write_csv(header, rows, path)

    def save_plots(self, folder: StrPath) -> None:
        """Write the plots of the changes and of the mean curves into a folder, as PNG files."""
        from detmap.reports import plots, targets

        self._protect_inputs("save_plots", targets.plot_files(folder))
        plots.save_comparison(self._document, self._runs_with_curves(), folder)
        self._warn(plots.describe_missing(model["name"] for model in self.models))

    def save_report(self, path: StrPath, images: StrPath | None = None) -> None:
        """Write one HTML file that opens offline. Thumbnails come from the folder `images`."""
        from detmap.viewer import page

        self._protect_inputs("save_report", [path], images)
        folder = self._named_folder(images)
        with parallel.using(self._options.run.threads):
            page.write_comparison(self._study, self._document, path, folder)
        self._warn(self._describe_named_folder(folder))

    def __repr__(self) -> str:
        """Show the models' names and the signature."""
        names = ", ".join(model["name"] for model in self.models)
        return f"<Comparison of {names} {self.signature}>"

    def _scores(self) -> "DataSet":
        """Return what a paper's table shows."""
        from detmap.reports import paper

        return paper.of_comparison(self._document)

    def _runs_with_curves(self) -> dict[str, list[Evaluation]]:
        """Return the runs of each model that came with scored detections for all of them, in the order given."""
        recipes = self._study.recipes.items()
        return {
            name: [*recipe.live] for name, recipe in recipes if recipe.is_live and not recipe.live[0].protocol.no_scores
        }

    def _truth(self) -> TruthRows:
        """Return the ground truth as it was scored, which is the same for all models."""
        return next(iter(self._study.runs.values())).truth

    def _site(self, folder: str | None) -> "Site":
        """Prepare what the viewer's server gives out."""
        from detmap.viewer import page, source
        from detmap.viewer.pictures import Pictures
        from detmap.viewer.server_routes import Site

        data = source.of_comparison(self._study)
        html = page.render_comparison(self._study, self._document, folder, served=data)
        return Site(page=html, pictures=Pictures(data.images, folder), details=data.detail_packers())

    def _blocks(self, *, all_classes: bool) -> "list[Block]":
        """Lay the comparison out. It shows the classes that moved, and so never all."""
        return comparison_blocks(self._document, with_table=all_classes)


def comparison_blocks(document: schema.ComparisonResult, *, with_table: bool) -> "list[Block]":
    """Lay a comparison out. The long form, which Markdown has, ends with a paper's table."""
    from detmap.reports import comparison, paper
    from detmap.reports.layout import Heading

    blocks = comparison.blocks(document)
    if with_table:
        blocks.append(Heading(text="All models"))
        blocks += paper.blocks(paper.on_one_data_set(paper.of_comparison(document)))
    return blocks
