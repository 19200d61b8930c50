"""Jobs that go beyond a score: comparisons, views of the errors, and the check of the join."""

from pathlib import Path

from bench import inputs
from bench.jobs import Timed, coco_api

HOTCOCO_VIEWS = {"errors": "tide_errors", "confusion": "confusion_matrix"}


def compare(tool: str, folder: Path) -> Timed:
    """Compare a model with a copy whose boxes are moved a little, with 1,000 resamples."""
    table = inputs.detection_table(folder)
    tables = {"a": table, "b": inputs.moved(table, seed=1)}
    if tool == "detmap":
        import detmap

        truth = detmap.read_ground_truth(inputs.truth_path(folder))
        models = {name: detmap.Detections(**inputs.columns_of(own), box_format="xywh") for name, own in tables.items()}
        return lambda: detmap.compare(truth, models, quiet=True).models[-1]["change"]["mAP"]["value"]
    import hotcoco

    api = hotcoco.COCO(inputs.truth_path(folder))

    def timed() -> float:
        """Match both models, and compare them."""
        runs = [hotcoco.COCOeval(api, api.loadRes(own), "bbox") for own in tables.values()]
        for run in runs:
            run.evaluate()
        return hotcoco.compare(*runs, n_bootstrap=1000)["deltas"]["AP"]

    return timed


def compare_files(tool: str, folder: Path, models: dict[str, list[str]], **options: object) -> Timed:
    """Go from the files of several models, each with one run or more, to their comparison."""
    from detmap import compare

    paths = {model: [folder / name for name in runs] for model, runs in models.items()}

    def timed() -> None:
        """Ask for every figure."""
        compare(inputs.truth_path(folder), paths, quiet=True, **options).to_dict()

    return timed


def explain(tool: str, folder: Path, view: str) -> Timed:
    """Make one view, ``errors`` or ``confusion``, of an evaluation that is done already."""
    truth = inputs.truth_path(folder)
    detections = inputs.detections_path(folder)
    if tool == "detmap":
        import detmap.analysis  # like the peer's, its imports are not part of the job

        make_view = getattr(detmap.evaluate(truth, detections, quiet=True), view)
    else:
        import hotcoco

        api = hotcoco.COCO(truth)
        run = hotcoco.COCOeval(api, api.loadRes(detections), "bbox")
        coco_api.score(run)
        make_view = getattr(run, HOTCOCO_VIEWS[view])

    def timed() -> None:
        """Drop the view: those of two tools have no figure in common."""
        make_view()

    return timed


def check_of_join(tool: str, folder: Path) -> Timed:
    """Check the join of healthy input, which every job does, on a match table that is made already."""
    import detmap
    from detmap.diagnosis.join import check_join
    from detmap.metrics import Evaluation
    from detmap.settings.options import Options

    result = detmap.evaluate(inputs.truth_path(folder), inputs.detections_path(folder), quiet=True)
    unchecked = Evaluation(result._evaluation.matches, Options().operating)
    return lambda: len(check_join(unchecked))
