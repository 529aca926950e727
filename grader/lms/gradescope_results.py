"""The content of Gradescope's results.json."""

from typing import Any

from grader.report import Report
from grader.reports.text import notices, one_line, printable, result_text, tally

# Gradescope's default for the top-level output would interpret a student's text as HTML.
PLAIN = {
    "output_format": "text",
    "test_output_format": "text",
    "test_name_format": "text",
    "stdout_visibility": "hidden",
}


def graded(report: Report) -> dict[str, Any]:
    if report.provisional:  # Gradescope can hold a grade only by having none
        held = "There is no score until your instructor has looked at this; tell them."
        return _results("\n".join([*report.flags, held]), report.flags)
    summary = [
        f"Graded {one_line(report.submission)}. {tally(report)}",
        *(text for _, text in notices(report)),
    ]
    tests = [
        {
            "name": f"{result.group}: {result.title}",
            "number": str(number),
            "score": result.points,
            "max_score": result.max_points,
            "status": "passed" if result.status == "passed" else "failed",
            "output": result_text(result),
            "extra_data": {"id": result.id, "status": result.status, "mistake": result.mistake_id},
        }
        for number, result in enumerate(report.checks, 1)
    ]
    details = {name: getattr(report, name) for name in ("submission_sha256", "rubric", "python", "numpy")}
    return _results("\n".join(summary), report.flags, **details) | {"score": report.score, "tests": tests}


def refused(reason: str) -> dict[str, Any]:
    """For files that hold nothing to grade. Without a score the student would not be shown why."""
    advice = "Nothing was graded. Hand in your .py file or notebook again."
    return _results(f"{reason}\n{advice}", [f"Nothing was graded: {reason}"]) | {"score": 0}


def ungraded(reason: str) -> dict[str, Any]:
    """For a fault of ours. With no score and no tests, Gradescope records an autograder error, not a grade."""
    message = "The autograder failed, so there is no score. This is not your fault; tell your instructor."
    return _results(message, [f"The autograder failed: {reason}"])


def _results(output: str, flags: list[str], **details: str) -> dict[str, Any]:
    extra_data = {"format": 1, "flags": [printable(flag) for flag in flags], **details}
    return {"output": printable(output), **PLAIN, "extra_data": extra_data}
