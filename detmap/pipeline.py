"""The flow behind every entry point: load, align, match, measure, diagnose, and write.

Options come checked, and notices stay on the result: the callers decide how to show them.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain

from detmap import loading
from detmap._base import parallel
from detmap._base.arrays import Ints
from detmap._phrasing import for_the_caller
from detmap.data import DetectionRows, TruthRows
from detmap.diagnosis import diagnose
from detmap.engine.align import Aligned, align
from detmap.engine.align.mapping import map_one_side
from detmap.engine.matching import match
from detmap.engine.pairs import Pairs
from detmap.errors import InputError
from detmap.metrics import Evaluation
from detmap.metrics.schema import InspectionResult
from detmap.result import Comparison, Result, save_outputs
from detmap.result.base import Reported
from detmap.settings.options import Options
from detmap.settings.protocols import Protocol
from detmap.sides import Detections, Loaded

# Gives the matcher the pairs of some detections, where a shard has found them already.
KnownPairs = Callable[[Aligned], Callable[[Ints], Pairs]]


def evaluate(truth: object, detections: object, options: Options) -> Result:
    """Score one model's detections, and write the outputs that the options ask for."""
    truth_source = loading.truth_source(truth, options.rules)
    detections_source = loading.detections_source(detections, options.rules)
    check_outputs(options, [truth_source, detections_source])
    options = loading.with_files_read(options)
    with parallel.using(options.run.threads):
        sides = loading.load_sides(truth_source, [detections_source], options)
        options = options.replace(joining=loading.join_options_for(options, truth_source, detections_source))
        # The detections are taken out of the list, so that `score` can free what aligning them replaces.
        evaluation = score(sides.truth, sides.models.pop(), sides.protocol, options)
        result = Result(evaluation, options)
        save_outputs(result, options)
    return result


def score(
    truth: TruthRows,
    detections: DetectionRows,
    protocol: Protocol,
    options: Options,
    *,
    may_refuse: bool = True,
    known_pairs: KnownPairs | None = None,
) -> Evaluation:
    """Take loaded sides through the engine. Unless it `may_refuse`, a provable mix-up is only a notice."""
    aligned = align(truth, detections, options.joining, protocol)
    # Only a class map is checked on the detections as they came, and known pairs replace the shapes that this needs.
    before_map = detections if options.joining.class_map and known_pairs is None else None
    del detections  # which frees their own column of images
    matches = match(aligned, finder=known_pairs(aligned) if known_pairs else None)
    # The join is checked with everything counting: what is ignored still shows how the two sides meet.
    whole = Evaluation(matches, options.operating)
    evaluation = whole
    if protocol.narrows:
        from detmap.engine.narrowing import narrow

        evaluation = Evaluation(narrow(matches), options.operating)

    refuse = may_refuse and not options.joining.as_is
    if before_map is not None:
        from detmap.diagnosis.unmapped import check_ids_before_map

        evaluation.notices += check_ids_before_map(whole, truth, before_map, protocol, refuse=refuse)
    evaluation.notices += diagnose(evaluation, options.rules, whole=whole, refuse=refuse)
    if options.analysis.class_groups:
        from detmap.metrics.class_groups import check_class_groups

        evaluation.notices += check_class_groups(evaluation, options.analysis.class_groups)
    return evaluation


@contextmanager
def _pointing_to_evaluate() -> Iterator[None]:
    """Where an error advises ``--no-scores``, which a comparison does not take, say which command does."""
    try:
        yield
    except InputError as error:
        advice = for_the_caller("use --no-scores")
        if advice not in str(error):
            raise
        raise type(error)(str(error).replace(advice, "use evaluate with --no-scores")) from None


@_pointing_to_evaluate()
def compare(truth: object, models: Mapping[str, object] | Sequence[object], options: Options) -> Comparison:
    """Score several models on the same images, test each against the baseline, and write the outputs."""
    from detmap.comparison import common_ground, own_options, roster
    from detmap.comparison.held import Held, can_be_paired
    from detmap.comparison.live import LiveRun, WaitingLine
    from detmap.comparison.recipes import Run, run_title
    from detmap.comparison.saved import Saved
    from detmap.comparison.study import Study

    truth_source = loading.truth_source(truth, options.rules)
    entries, baseline = roster.line_up(models, options.gates.baseline)
    runs = {name: _runs_of(entry) for name, entry in entries.items()}
    for name, of_model in runs.items():
        roster.check_runs_differ(name, of_model)
    check_outputs(options, [truth_source, *chain.from_iterable(runs.values())])
    options = loading.with_files_read(options)
    # Each run is known by its model's name and its number.
    given = {
        (name, number): roster.saved_or_detections(run, run_title(name, number, len(of_model)))
        for name, of_model in runs.items()
        for number, run in enumerate(of_model, 1)
    }
    sources = {key: loading.detections_source(run) for key, run in given.items() if not isinstance(run, Saved | Held)}
    held = {key: run for key, run in given.items() if isinstance(run, Held)}
    roster.check_some_are_live([*sources, *held])

    names = [name for name, _ in sources]
    own_options.check_tables(options, unscored=names, scored=[name for name in runs if name not in names])

    with parallel.using(options.run.threads):
        line = WaitingLine()
        sides = loading.load_sides(truth_source, list(sources.values()), options, names, hold=line.join)
        common = common_ground.find(sides.truth, sides.models, options.joining)
        sides = sides.replace(models=[])  # each is freed as it leaves the line

        def score_next(own: Options) -> LiveRun:
            """Score the run whose turn it is."""
            detections, may_stow = line.call_next()
            return LiveRun(score(common.truth, detections, sides.protocol, own), may_stow=may_stow)

        scored = {}
        for (name, number), source in sources.items():
            own = options.for_model(name)
            joining = loading.join_options_for(own, truth_source, source).replace(only_images=common.only_images)
            scored[name, number] = score_next(own.replace(joining=joining))
        taken: dict[tuple[str, int], Run] = {}
        if held:
            first_held = next(iter(held.values())).evaluation
            reference = next(iter(scored.values()), None) or _without_detections(sides, options, first_held)
            for result in held.values():
                result.as_saved.check_against(reference)
            partner = reference if scored or can_be_paired(reference, first_held) else first_held
            taken = {key: result.beside(partner, options.operating) for key, result in held.items()}
        taken |= scored
        in_order: dict[str, list[Run]] = {name: [] for name in runs}
        for (name, number), run in given.items():
            in_order[name].append(run if isinstance(run, Saved) else taken[name, number])
        comparison = Comparison(Study(in_order, baseline, options.gates, options.bootstrap, options.analysis), options)
        save_outputs(comparison, options)
    return comparison


def _without_detections(sides: loading.Sides, options: Options, result: Evaluation) -> Evaluation:
    """Score the ground truth alone, for results to be checked against. One of them tells the detected images."""
    joining = options.joining
    if joining.only_images == "detected":
        joining = joining.replace(only_images=list(result.aligned.truth.images.keys))
    nothing = loading.load_detections(loading.detections_source([]), sides.truth, sides.protocol, options)
    return Evaluation(match(align(sides.truth, nothing, joining, sides.protocol)), options.operating)


def _runs_of(model: object) -> list[object]:
    """Return a model's runs. A list is one run if it holds images or detections, and else a list of runs."""
    from detmap.comparison.roster import is_scored
    from detmap.memory.values import holds_many_images

    def is_run(item: object) -> bool:
        """Tell whether an item of a list is a whole run."""
        return isinstance(item, str | os.PathLike | Detections) or is_scored(item) or holds_many_images(item)

    if not isinstance(model, list | tuple):
        return [model]
    first = next((item for item in model if not isinstance(item, list) or item), None)  # an empty list may be either
    return list(model) if is_run(first) else [model]


def inspect(path: object, options: Options) -> InspectionResult:
    """Read one input of either side, and report what it holds."""
    from detmap.diagnosis import inspection
    from detmap.memory.per_image import number_by_position

    source = loading.either_source(path)
    number_by_position(source)
    check_outputs(options, [source])
    options = loading.with_files_read(options)
    options = loading.with_default_split(source, options)
    with parallel.using(options.run.threads):
        rows = loading.load_either_side(source, options)
        outlined = loading.load_outlines(source, rows, options)
        report = inspection.inspect(map_one_side(rows, options.joining), outlined, options.reading.images)
    if options.outputs.json:
        from detmap._base.output import write_json

        check_outputs(options, [rows])
        write_json(report, options.outputs.json)
    return report


def check_outputs(options: Options, inputs: Iterable[object]) -> None:
    """Refuse outputs that would destroy one of the inputs, which are paths, what was read from them, or results."""
    if options.outputs.paths():
        from detmap.reports import targets

        entries: list[object] = []
        for entry in inputs:
            if isinstance(entry, Reported):
                entries += entry._inputs
            else:
                entries.append(entry.rows if isinstance(entry, Loaded) else entry)
        targets.check_outputs(options, entries)
