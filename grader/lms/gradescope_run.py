"""Grades the one submission in a Gradescope container. The zip's scripts run this module as root."""

import json
import sys
import time
import traceback
from pathlib import Path
from typing import Any

from grader.errors import GraderFault, UnusableInput
from grader.judge.assignment import Assignment, load_assignment
from grader.judge.grading import Grader
from grader.lms import gradescope_results
from grader.settings import Settings
from grader.submission import Submission, read_submission

HOME = Path("/autograder")


def results_for(path: Path, assignment: Assignment, settings: Settings) -> dict[str, Any]:
    """Only the student's files can cause a refusal. Anything else is a fault of ours, and is tried once more."""
    try:
        if not path.exists():
            raise GraderFault(f"{path} is missing.")
        try:
            submission = read_submission(path, assignment)
        except UnusableInput as error:
            return gradescope_results.refused(str(error))
        try:
            return _grade(submission, assignment, settings)
        except GraderFault:
            traceback.print_exc()
            return _grade(submission, assignment, settings)
    except Exception as error:
        traceback.print_exc()
        return gradescope_results.ungraded(str(error) or type(error).__name__)


def _grade(submission: Submission, assignment: Assignment, settings: Settings) -> dict[str, Any]:
    with Grader(settings, assignment) as grader:
        try:
            return gradescope_results.graded(grader.grade(submission))
        except UnusableInput as error:  # code that cannot be compiled within the limits
            return gradescope_results.refused(str(error))


def main(arguments: list[str]) -> int:
    started = time.monotonic()
    config = json.loads((HOME / "source" / "config.json").read_bytes())
    settings = Settings(config["assignment"], "native", allow=tuple(config["allow"]), private=(str(HOME),))
    assignment = load_assignment(settings.assignment)
    if arguments == ["--self-test"]:
        results = results_for(assignment.folder / "solution.py", assignment, settings)
        if results.get("score") == assignment.max_score:
            print(f"The solution scores {assignment.max_score}/{assignment.max_score}.")
            return 0
        print(f"The solution does not get full marks here:\n{json.dumps(results, indent=1)}")
        return 1
    results = results_for(HOME / "submission", assignment, settings)
    results["execution_time"] = round(time.monotonic() - started)
    draft = HOME / "results" / "results.part"
    draft.write_text(json.dumps(results, allow_nan=False), encoding="ascii")
    draft.replace(HOME / "results" / "results.json")
    for flag in results["extra_data"]["flags"]:
        print(f"FOR THE INSTRUCTOR: {flag}")  # a hidden test would hide the total from the student too
    return 0 if "score" in results else GraderFault.exit_code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
