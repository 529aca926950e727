"""Fixtures for the service's tests. Import those that a module uses."""

import csv
import io
import zipfile
from types import SimpleNamespace

import pytest
from lti_platform import INSTRUCTOR, OUT_OF, Platform
from running_service import Client, Service


@pytest.fixture(scope="session")
def work(solution):
    """Submissions, by what becomes of them."""

    def breaking(*classes):
        wrong = "\nclass {0}({0}):\n    @staticmethod\n    def fn(z):\n        return z + 5\n"
        return solution + "".join(map(wrong.format, classes))

    doubtful = io.BytesIO()
    with zipfile.ZipFile(doubtful, "w") as archive:
        archive.writestr("draft.py", breaking("LeakyReLU"))
        archive.writestr("final.rar", "Rar!")
    return SimpleNamespace(
        perfect=solution,
        good=breaking("LeakyReLU"),
        worse=breaking("LeakyReLU", "Tanh"),
        flagged_zip=doubtful.getvalue(),
        hanging=solution + "\nclass Tanh(Tanh):\n    fn = staticmethod(lambda z: sum(range(10**13)))\n",
        unusable=b"%PDF-1.7\n\x00\x01\x02",
    )


class Course:
    """One link in one course of a registered platform."""

    def __init__(self, service, platform, name):
        self.service, self.platform, self.name = service, platform, name
        self.place = {"course": name, "link": name}

    def student(self, user="ada", **launch):
        return Client(self.service).launch(self.platform, user, **{**self.place, **launch})

    def instructor(self, **launch):
        return self.student("prof", roles=[INSTRUCTOR], **launch)

    def scores(self, user="ada"):
        return self.platform.scores(user, self.name)

    def shown(self, user="ada"):
        """The grade in the platform's gradebook, out of 100."""
        grade = self.platform.grades.get((self.name, user))
        return grade and round(100 * grade / OUT_OF)

    def grades(self):
        text = self.instructor().get("/class/grades.csv").content.decode()
        return {row["student"]: row for row in csv.DictReader(io.StringIO(text))}


@pytest.fixture(scope="module")
def connected(tmp_path_factory):
    """A service and a platform for a whole module."""
    with (
        Service(tmp_path_factory.mktemp("service"), "--jobs=2") as service,
        Platform(service.url) as platform,
    ):
        service.register(*platform.options())
        yield service, platform
        assert "Traceback" not in service.log.read_text()


@pytest.fixture
def course(connected, tmp_path):
    """A course of this test's own. Import `connected` beside it."""
    service, platform = connected
    yield Course(service, platform, tmp_path.name)
    platform.intercept = lambda request: None
    assert not platform.violations
