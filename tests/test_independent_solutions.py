"""Solutions that were written from the handouts alone are graded as their labels say."""

from pathlib import Path

import pytest
from grading import grade, lost

from grader.judge.grading import Grader
from grader.judge.layout import bundled, read_toml
from grader.settings import Settings
from grader.submission import read_submission

SOLUTIONS = Path(__file__).parent / "solutions"


@pytest.mark.parametrize("assignment", bundled())
def test_each_loses_exactly_its_labelled_checks(assignment):
    found, labelled = {}, {}
    with Grader(Settings(assignment)) as grader:
        for labels in (SOLUTIONS / assignment).glob("*.toml"):
            for name, entry in read_toml(labels).items():
                path = labels.parent / entry.get("file", f"{name}.py")
                found[name] = lost(grader.grade(read_submission(path, grader.assignment)))
                labelled[name] = {check for mistake in entry["mistakes"] for check in mistake["fails"]}
    assert found
    assert found == labelled


def test_removing_the_scale_costs_only_that(grader):
    source = (SOLUTIONS / "backprop" / "a1.py").read_text(encoding="utf-8")
    assert lost(grade(grader, source, ("1 / p", "1"))) == {"dropout.scale"}
