"""Find what is wrong with an input, or may mislead in its score."""

from detmap.diagnosis import caveats, gaps
from detmap.diagnosis.join import check_join
from detmap.diagnosis.join.evidence import refuse_if_provable
from detmap.engine.align.box_fit import check_box_formats
from detmap.errors import Notice
from detmap.metrics import Evaluation
from detmap.settings.options import RuleOptions


def diagnose(evaluation: Evaluation, rule_options: RuleOptions, *, whole: Evaluation, refuse: bool) -> list[Notice]:
    """Find the notices on a finished evaluation. With `refuse`, a provable mix-up is an error.

    `whole` is the same evaluation before what counts was narrowed, if it was.
    """
    findings = check_join(whole)
    if refuse:
        refuse_if_provable(findings)
    notices = [finding.notice for finding in findings]
    joined = evaluation.aligned.joined
    notices += check_box_formats([joined.truth, joined.detections], refuse=refuse)

    checks: list[caveats.Check] = []
    if not any(finding.explains_classes for finding in findings):
        checks.append(gaps.classes_without_detections)
    if rule_options.difficult is None:
        checks.append(caveats.flags_honoured)
    checks += caveats.checks_for(evaluation.protocol)
    for check in checks:
        if notice := check(evaluation):
            notices.append(notice)
    return notices
