"""Grades each file that may be a student's work, and decides which of them counts."""

from collections.abc import Callable
from dataclasses import replace

from grader.errors import UnusableInput
from grader.report import Report
from grader.source import defined_names
from grader.submission import Submission, Wanted, is_expected

MAX_UNREAD_SHOWN = 3


def counted_report(grade: Callable[[Submission], Report], submission: Submission, wanted: Wanted) -> Report:
    """Full marks count. Otherwise the file with the template's name does if it earns anything, or else the best.

    Whatever might have scored higher is flagged, and so holds the grade.
    """
    graded: list[tuple[Report, Submission]] = []
    unread = []
    for version in (submission, *submission.rivals):
        try:
            graded.append((grade(version), version))
        except UnusableInput as error:
            unread.append(str(error))
        if graded and _is_perfect(graded[-1][0]):
            return graded[-1][0]
    if not graded:
        raise UnusableInput(unread[0])
    report, version = max(
        graded, key=lambda pair: (is_expected(pair[1].name, wanted) and pair[0].score > 0, pair[0].score)
    )
    others = [other for other, _ in graded if other is not report]
    flags = [
        f"{report.submission} was graded, with {report.score:g} points, but {other.submission} scores {other.score:g}."
        if other.score > report.score
        else f"{other.submission} scores {other.score:g}, but may deserve more: {other.flags[-1]}"
        for other in others
        if other.score > report.score or other.is_held
    ]
    flags += [
        f"A file that may hold better work was not graded. {why}" for why in [*unread, *submission.unread]
    ][:MAX_UNREAD_SHOWN]
    if 2 * report.score < report.max_score and _is_other_work(version, wanted):
        flags.append(f"{report.submission} may be the wrong file: it defines little of {wanted.filename}.")
    scores = {other.submission: other.score for other in others}
    return replace(report, flags=[*flags, *report.flags], other_files=scores)


def _is_perfect(report: Report) -> bool:
    return report.score == report.max_score and not report.provisional


def _is_other_work(version: Submission, wanted: Wanted) -> bool:
    """Whether this looks like an earlier homework, which shares a few names with this one."""
    defined = defined_names(version.text, wanted.names, wanted.aliases)
    return defined.isdisjoint(wanted.stubs) and 2 * len(defined) < len(wanted.names)
