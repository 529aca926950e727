import pytest

from grader.authoring.catalogue import load_catalogue
from grader.judge.grading import Grader
from grader.settings import Settings


@pytest.fixture(scope="session")
def grader():
    with Grader(Settings(sandbox="native")) as grader:
        yield grader


@pytest.fixture(scope="session")
def solution(grader):
    return load_catalogue(grader.assignment).solution
