"""What results of both kinds can do: show themselves, and write themselves out without harming an input."""

import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from detmap._base import parallel
from detmap._phrasing import for_the_caller
from detmap.errors import DetmapWarning, Notice
from detmap.metrics.gates import Gate
from detmap.settings.catalog import parse_options
from detmap.settings.keywords import StrPath
from detmap.settings.options import Options

if TYPE_CHECKING:
    from detmap.data import TruthRows
    from detmap.reports.layout import Block
    from detmap.reports.paper import DataSet
    from detmap.result.paper_table import PaperTable
    from detmap.viewer.server import Viewer
    from detmap.viewer.server_routes import Site


class Reported(ABC):
    """A result that can be shown and saved.

    Attributes:
        notices: what was assumed, or why the score may mislead.
        gates: the outcome of each gate.
    """

    notices: list[Notice]
    gates: list[Gate]

    def __init__(self, options: Options, inputs: list[object]) -> None:
        """Remember the `inputs`, which are the rows and files that saving must not overwrite."""
        self._options = options
        self._inputs = inputs
        self._working_folder = ""
        with suppress(FileNotFoundError):  # it may have been deleted
            self._working_folder = os.getcwd()

    @abstractmethod
    def to_dict(self) -> Mapping[str, object]:
        """Return the JSON result."""

    @abstractmethod
    def _blocks(self, *, all_classes: bool) -> "list[Block]":
        """Lay the result out as headings, sentences and tables."""

    @abstractmethod
    def _scores(self) -> "DataSet":
        """Return what a paper's table shows."""

    @abstractmethod
    def _truth(self) -> "TruthRows":
        """Return the ground truth as it was scored."""

    @abstractmethod
    def _site(self, folder: str | None) -> "Site":
        """Prepare what the viewer's server gives out, with the pictures in a folder or else in the data set's own."""

    @property
    def passed(self) -> bool:
        """Whether every gate passed."""
        return all(gate.passed for gate in self.gates)

    def to_text(self, *, color: bool = False) -> str:
        """Return the summary that the command line prints."""
        from detmap.reports.terminal import to_terminal

        return to_terminal(self._blocks_after_failures(all_classes=False), color=color)

    def to_markdown(self) -> str:
        """Return the summary as Markdown, with every class and the notices."""
        from detmap.reports import layout

        return layout.to_markdown(self._blocks_with_notices(all_classes=True))

    def save_json(self, path: StrPath) -> None:
        """Write the JSON result."""
        from detmap._base import output

        self._protect_inputs("save_json", [path])
        output.write_json(self.to_dict(), path)

    def save_markdown(self, path: StrPath) -> None:
        """Write the summary as Markdown."""
        from detmap._base import output

        self._protect_inputs("save_markdown", [path])
        with output.writing(path) as file:
            file.write(self.to_markdown())

    def table(self) -> "PaperTable":
        """Return a paper's table of AP in percent, to print or to save as Markdown, CSV or LaTeX."""
        from detmap.reports import paper
        from detmap.result.paper_table import PaperTable

        return PaperTable(paper.on_one_data_set(self._scores()), [self._protect_inputs])

    def save_latex(self, path: StrPath) -> None:
        """Write a paper's table of AP as a LaTeX ``tabular``, which needs the package booktabs."""
        self.table().save_latex(path)

    def browse(
        self,
        images: StrPath | None = None,
        *,
        port: int | None = None,
        no_open: bool = False,
        block: bool | None = None,
    ) -> "Viewer":
        """Serve the report's page on 127.0.0.1, with every image at full size. Print its URL, and open it.

        Args:
            images: the folder of the pictures. By default that of the run, or a usual one near the labels.
            port: by default any free one.
            no_open: do not open a browser.
            block: whether to serve until Ctrl-C before returning. By default a script does, while a notebook and
                a prompt go on at once.

        Returns:
            The viewer, with its ``url`` and ``stop()``.
        """
        from detmap.viewer import server

        with parallel.using(self._options.run.threads):
            site = self._site(self._named_folder(images) or self._folder_near_labels())
        self._warn(site.pictures.problem)
        return server.browse(site, port=port, no_open=no_open, block=block)

    def __str__(self) -> str:
        """Return the summary."""
        return self.to_text()

    def _repr_html_(self) -> str:
        """Return the summary as a notebook shows it."""
        from detmap.reports import layout

        return layout.to_html(self._blocks_with_notices(all_classes=False))

    def _blocks_after_failures(self, *, all_classes: bool) -> "list[Block]":
        """Put the gates that failed before all else, since a reader may stop at the first line."""
        from detmap.reports.sections import failure_blocks

        messages = [gate.message for gate in self.gates if not gate.passed]
        return [*failure_blocks(messages), *self._blocks(all_classes=all_classes)]

    def _blocks_with_notices(self, *, all_classes: bool) -> "list[Block]":
        """Add the notices, for the forms that have no standard error to show them on."""
        from detmap.reports.sections import notice_blocks

        messages = [notice.message for notice in self.notices]
        return [*self._blocks_after_failures(all_classes=all_classes), *notice_blocks(messages)]

    def _named_folder(self, images: StrPath | None) -> str | None:
        """Check the folder of pictures that is given to a method. Without one, return any that the run was given."""
        return parse_options({"images": images}).reading.images or self._options.reading.images

    def _folder_near_labels(self) -> str | None:
        """Look for the pictures near the labels, and say where they are found. A report embeds none unasked."""
        from detmap.viewer.pictures import folder_near

        folder = folder_near(self._truth())
        if folder and not self._options.run.quiet:
            message = f"Showing the pictures in {folder}, near the labels. For others, name their folder with --images."
            warnings.warn(for_the_caller(message), DetmapWarning, stacklevel=3)
        return folder

    def _describe_named_folder(self, folder: str | None) -> str | None:
        """Say which pictures a folder that the user named lacks, if any. A report needs no folder."""
        from detmap.viewer.pictures import Pictures

        return Pictures(self._truth().images, folder).problem if folder else None

    def _warn(self, problem: str | None) -> None:
        """Warn of what an output cannot show, if anything, at the line that called this method's caller."""
        if problem and not self._options.run.quiet:
            warnings.warn(problem, DetmapWarning, stacklevel=3)

    def _protect_inputs(self, method: str, targets: Iterable[StrPath], images: StrPath | None = None) -> None:
        """Refuse to save over anything that was read, or over a picture in `images`."""
        from detmap.reports.targets import Inputs

        inputs = Inputs.of(self._options, [*self._inputs, images], self._working_folder)
        for target in targets:
            inputs.check(target, method)


def save_outputs(result: Reported, options: Options) -> None:
    """Write every output that the options ask for, or none if one would overwrite something that was read."""
    paths = options.outputs.paths()
    if not paths:
        return
    from detmap.reports.targets import check_outputs

    check_outputs(options, result._inputs, result._working_folder)
    for name, path in paths.items():
        save = getattr(result, f"save_{name.removeprefix('save_')}")
        save(path)
