"""Helpers for tests that grade an edited solution."""

from grader.authoring.catalogue import apply_edits
from grader.submission import Submission

TANH = "return np.tanh(z)"


def grade(grader, text, *edits):
    return grader.grade(Submission("work.py", apply_edits(text, edits)))


def in_tanh(body):
    """An edit that puts statements at the start of Tanh.fn."""
    return TANH, "".join(line + "\n        " for line in body.split("\n")) + TANH


def lost(report):
    return {result.id for result in report.checks if result.status != "passed"}


def result_of(report, check_id):
    return next(result for result in report.checks if result.id == check_id)


def shown_line(result):
    return result.location.code[result.location.line - result.location.first_line].strip()
