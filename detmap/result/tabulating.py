"""Make one table of results that were scored apart: of several models, or on several data sets."""

import os
import warnings
from collections.abc import Mapping
from itertools import combinations

from detmap.comparison import saved
from detmap.errors import DetmapWarning, InputError, count, quote
from detmap.reports import paper
from detmap.result.base import Reported
from detmap.result.comparison import Comparison
from detmap.result.paper_table import PaperTable
from detmap.result.reopened import LoadedComparison, LoadedResult, load
from detmap.result.single import Result
from detmap.settings.keywords import StrPath

OfOneModel = Result | LoadedResult
Scored = OfOneModel | Comparison | LoadedComparison | StrPath
Entry = Reported | dict[str, Reported]


def table(results: Scored | Mapping[str, Scored | Mapping[str, Scored]]) -> PaperTable:
    """Make a paper's table of AP in percent, with the mean over several data sets.

    Args:
        results: by the name of the data set, a comparison or a dict of results by the name of the model. Plain
            results by name are several models if they share their ground truth, and else one model on several data
            sets. The path of a saved result can stand for it.

    Raises:
        InputError: if a data set lacks one of the models, if its models were not scored alike, or if plain results
            are on ground truths that differ but have the same numbers of images and objects.
    """
    if not isinstance(results, Mapping):
        return _opened(results, "results").table()
    entries: dict[str, Entry] = {}
    every_result: list[Reported] = []
    for name, given in _by_name(results).items():
        if isinstance(given, Mapping):
            models = {model: _opened(result, model) for model, result in _by_name(given).items()}
            entries[name] = models
            every_result += models.values()
        else:
            entries[name] = result = _opened(given, name)
            every_result.append(result)

    grid = _grid(entries)
    for caution in grid.cautions:
        warnings.warn(caution, DetmapWarning, stacklevel=2)
    return PaperTable(grid, [result._protect_inputs for result in every_result])


def _by_name(given: Mapping[str, object]) -> dict[str, object]:
    """Write the keys of a mapping as text, and refuse one that has no entries or would lose some."""
    named = {str(name): value for name, value in given.items()}
    if not named or len(named) < len(given):
        raise InputError("table: give one result or more, each under a name of its own.")
    return named


def _opened(given: object, name: str) -> Reported:
    """Return a result as it is, or open it from its path."""
    if isinstance(given, Reported):
        return given
    if isinstance(given, str | os.PathLike):
        return load(given)
    message = (
        f"table: {quote(name)} is a {type(given).__name__}. Give a result, a comparison or the path of a saved one, "
        "or a dict of them by name."
    )
    if isinstance(given, list | tuple):
        message += " For the mean of several runs, give them to compare, and give its result here."
    raise InputError(message)


def _grid(entries: Mapping[str, Entry]) -> paper.Grid:
    """Choose between a table of one data set and a mean over several."""
    singles = {name: entry for name, entry in entries.items() if isinstance(entry, OfOneModel)}
    if not singles:
        data_sets = {name: _data_set(entry) for name, entry in entries.items()}
        return paper.over_data_sets(data_sets)
    if len(singles) < len(entries):
        name = quote(next(iter(singles)))
        raise InputError(f"table: the model on {name} has no name. Give it as {{{name}: {{'its name': result}}}}.")

    n_truths = len({result.to_dict()["ground_truth"] for result in singles.values()})
    if n_truths == 1:
        return paper.on_one_data_set(_side_by_side(singles))
    if n_truths < len(singles):
        raise InputError(
            "table: some of these results share their ground truth and some do not. "
            "Give them by data set and then by model, as in {'coco': {'ours': result}}."
        )
    _check_data_sets_differ(singles)
    return paper.over_data_sets({name: _side_by_side({paper.UNNAMED: result}) for name, result in singles.items()})


def _check_data_sets_differ(results: Mapping[str, OfOneModel]) -> None:
    """Refuse to average results on what look like two copies of one data set: they are likelier to be two models."""
    for (first_name, first), (second_name, second) in combinations(results.items(), 2):
        n_images = first.counts["images"]
        n_objects = first.counts["objects"]
        if second.counts["images"] == n_images and second.counts["objects"] == n_objects:
            raise InputError(
                f"table: {quote(first_name)} and {quote(second_name)} were both scored on {count(n_images, 'image')} "
                f"with {count(n_objects, 'object')}, but their ground truths differ, as two exports of the same labels "
                "can. If they are two models, evaluate both on the same ground truth. If they are one model on two "
                f"data sets, give each as in {{{quote(first_name)}: {{'ours': result}}}}."
            )


def _data_set(entry: Entry) -> paper.DataSet:
    """Take the scores of a comparison, or of results by the name of the model."""
    return entry._scores() if isinstance(entry, Reported) else _side_by_side(entry)


def _side_by_side(results: Mapping[str, Reported]) -> paper.DataSet:
    """Take the scores of several models, and refuse any that was scored otherwise than the first."""
    documents = {}
    for name, result in results.items():
        if not isinstance(result, OfOneModel):
            raise InputError(f"table: model {quote(name)} is a comparison. Give it under the name of its data set.")
        documents[name] = result.to_dict()
    first, *others = [saved.load(document, origin=name) for name, document in documents.items()]
    for other in others:
        other.check_beside(first)
    return paper.of_results(documents)
