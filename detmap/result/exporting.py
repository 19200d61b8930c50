"""The files and the page that only one model's result gives."""

import warnings
from abc import abstractmethod
from typing import TYPE_CHECKING

from detmap._base import parallel
from detmap.errors import DetmapWarning, InputError
from detmap.metrics import schema
from detmap.result.analysing import Analysed
from detmap.settings import parsing
from detmap.settings.keywords import StrPath

if TYPE_CHECKING:
    from detmap.viewer.server_routes import Site


class Exported(Analysed):
    """The ``save_`` methods of `Result`, beside those that every kind of result has."""

    @abstractmethod
    def _summary(self) -> schema.Summary:
        """Return all that a report shows."""

    @abstractmethod
    def _explained_summary(self) -> schema.Summary:
        """Return the summary with every analysis, as the page shows it."""

    def save_csv(self, path: StrPath) -> None:
        """Write a CSV row for each class."""
        from detmap._base import output
        from detmap.reports import summary

        self._protect_inputs("save_csv", [path])
        header, rows = summary.csv_table(self._summary())
        output.write_csv(header, rows, path)

    def save_outcomes(self, path: StrPath) -> None:
        """Write a CSV row for each detection and object."""
        from detmap.reports import long_csv

        self._protect_inputs("save_outcomes", [path])
        with parallel.using(self._options.run.threads):
            table = self._analysis().outcome_table()
        long_csv.write(table.names, table.parts(long_csv.ROWS_AT_ONCE), table.words, path)

    def save_thresholds(
        self,
        path: StrPath,
        *,
        min_precision: float | None = None,
        min_recall: float | None = None,
        max_fp_per_image: float | None = None,
        score: str | None = None,
    ) -> None:
        """Choose a score threshold for each class, and write them for ``score=``. The goals are as in `thresholds`."""
        from detmap._base import output
        from detmap.analysis.deployment import Deployment

        self._require_scores("save_thresholds")
        self._protect_inputs("save_thresholds", [path])
        goals = self._goals(
            min_precision=min_precision, min_recall=min_recall, max_fp_per_image=max_fp_per_image, score=score
        )
        deployment = Deployment(self._evaluation, goals)
        output.write_json(deployment.by_name(), path)
        for notice in deployment.notices():
            if notice not in self.notices and not self._options.run.quiet:
                warnings.warn(notice.message, DetmapWarning, stacklevel=2)

    def save_plots(self, folder: StrPath) -> None:
        """Write every plot into a folder, as PNG files."""
        from detmap.reports import plots, targets

        self._protect_inputs("save_plots", targets.plot_files(folder))
        plots.save_all(self._analysis(), folder)
        self._warn(plots.describe_missing(self._evaluation.class_names))

    def save_pictures(self, folder: StrPath, images: StrPath | None = None, *, n_images: int = 20) -> None:
        """Write the images with the most errors into a folder, as JPEG files with their shapes drawn.

        Their pictures come from the folder `images`. What an earlier call wrote into `folder` is replaced.
        """
        from detmap.viewer.pictures import Pictures
        from detmap.viewer.worst_pictures import WorstPictures

        if type(n_images) is not int or n_images < 1:
            raise InputError(f"n_images: give a whole number from 1, not {n_images!r}.")
        pictures = Pictures(self._truth().images, self._named_folder(images) or self._folder_near_labels())
        with parallel.using(self._options.run.threads):
            worst = WorstPictures(self._analysis(), pictures, parsing.path(folder), n_images)
            self._protect_inputs("save_pictures", worst.paths.values(), pictures.images.folder)
            worst.save()
        for problem in worst.problems():
            self._warn(problem)

    def save_report(self, path: StrPath, images: StrPath | None = None) -> None:
        """Write one HTML file that opens offline. Thumbnails come from the folder `images`."""
        from detmap.viewer import page

        self._protect_inputs("save_report", [path], images)
        folder = self._named_folder(images)
        with parallel.using(self._options.run.threads):
            page.write_evaluation(self._analysis(), self._explained_summary(), path, folder)
        self._warn(self._describe_named_folder(folder))

    def _site(self, folder: str | None) -> "Site":
        """Prepare what the viewer's server gives out."""
        from detmap.viewer import page, source
        from detmap.viewer.pictures import Pictures
        from detmap.viewer.server_routes import Site

        data = source.of_evaluation(self._analysis())
        html = page.render_evaluation(self._analysis(), self._explained_summary(), folder, served=data)
        return Site(page=html, pictures=Pictures(data.images, folder), details=data.detail_packers())
