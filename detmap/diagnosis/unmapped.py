"""Find class ids that count in another way, under a map that merges or drops classes and so hides the pattern."""

from detmap.data import DetectionRows, TruthRows
from detmap.diagnosis.join import can_be_checked
from detmap.diagnosis.join.evidence import Finding, refuse_if_provable
from detmap.diagnosis.join.survey import Survey
from detmap.engine.align import align
from detmap.engine.matching import match
from detmap.errors import Notice
from detmap.metrics import Evaluation
from detmap.settings.options import OperatingOptions
from detmap.settings.protocols import Protocol


def check_ids_before_map(
    evaluation: Evaluation, truth: TruthRows, detections: DetectionRows, protocol: Protocol, *, refuse: bool
) -> list[Notice]:
    """Check the detections' bare ids without ``--class-map``. It acts on both sides, so it cannot correct them."""
    if not _in_doubt(evaluation, truth, detections):
        return []
    finding = _renumbering(evaluation, truth, detections, protocol)
    if finding is None:
        return []
    if refuse:
        refuse_if_provable([finding])
    return [finding.notice]


def _in_doubt(evaluation: Evaluation, truth: TruthRows, detections: DetectionRows) -> bool:
    """Tell whether the sides join by their ids as they are, and score poorly."""
    options = evaluation.aligned.options
    if options.truth_class_map or options.detections_class_map or evaluation.protocol.class_agnostic:
        return False
    if detections.classes.named or not truth.classes.numbered or not can_be_checked(evaluation):
        return False
    survey = Survey(evaluation)
    return survey.mostly_wrong or bool(survey.weak_classes.any())


def _renumbering(
    evaluation: Evaluation, truth: TruthRows, detections: DetectionRows, protocol: Protocol
) -> Finding | None:
    """Score the unmapped classes on the same images, and find a better way to count them."""
    from detmap.diagnosis.join.corrections import check_corrections
    from detmap.diagnosis.join.trial import Trials

    options = evaluation.aligned.options.replace(class_map=None, only_classes=None)
    if options.only_images is not None:  # the list may have been a pipe
        options = options.replace(only_images=list(evaluation.aligned.truth.images.keys))
    matches = match(align(truth, detections, options, protocol))
    finding = check_corrections(Trials(Evaluation(matches, OperatingOptions())))
    if finding and finding.is_mix_up and finding.explains_classes:
        return finding
    return None
