"""Nothing accepted is lost: kills, faults of the grader, and uploads that hang."""

# ruff: noqa: F811  (imported fixtures)
import sqlite3
import sys
from contextlib import closing, contextmanager

from lti_platform import OUT_OF, Platform
from running_service import JSON, Client, Service, eventually
from server_fixtures import Course, work  # noqa: F401

from grader.server.database import VERSION_1, Database
from grader.server.grading import RETRY_DELAYS_S

# The real service, whose grader fails on marked uploads for as long as a file exists.
FAULTY = """
import os, sys, time
from grader.cli import main
from grader.errors import GraderFault
from grader.judge.grading import Grader
from grader.server import grading

switch, grade = sys.argv.pop(1), Grader.grade
grading.RETRY_DELAYS_S = (0,) * len(grading.RETRY_DELAYS_S)

def faulty(self, submission):
    while os.path.exists(switch):
        if "#fault" in submission.text:
            raise GraderFault("The sandbox is gone.")
        if "#crash" in submission.text:
            time.sleep(0.5)  # until the upload has been acknowledged
            os._exit(1)
        if "#stall" not in submission.text:
            break
        time.sleep(0.01)
    print("graded", submission.name, file=sys.stderr, flush=True)
    return grade(self, submission)

Grader.grade = faulty
sys.exit(main())
"""


@contextmanager
def faulty_course(folder):
    """A course, and the function that ends the faults."""
    switch = folder / "faults-on"
    switch.touch()
    command = [sys.executable, "-c", FAULTY, str(switch)]
    with Service(folder, "--jobs=2", command=command) as service, Platform(service.url) as platform:
        service.register(*platform.options())
        yield Course(service, platform, "course"), switch.unlink


def state(client, url):
    return client.get(url, headers=JSON).json()["state"]


def test_uploads_and_scores_outlive_a_kill(tmp_path, work):
    with faulty_course(tmp_path) as (course, mend):
        ada, bob = course.student(), course.student("bob")
        course.platform.intercept = lambda request: ("", 503)
        ada.hand_in(work.perfect)
        being_graded, queued = bob.upload(work.good + "#stall"), bob.upload(work.perfect)
        assert state(bob, being_graded) == state(bob, queued) == "queued"
        course.service.kill()
        mend()
        course.platform.intercept = lambda request: None
        course.service.start()
        assert bob.outcome(being_graded)["state"] == bob.outcome(queued)["state"] == "graded"
        eventually(lambda: course.scores("ada") == course.scores("bob")[-1:] == [100])


def test_a_polite_stop_is_clean_and_loses_nothing(tmp_path, work):
    with faulty_course(tmp_path) as (course, mend):
        ada, service = course.student(), course.service
        url = ada.upload(work.perfect + "#stall")
        service.process.terminate()
        assert (service.process.wait(60), service.log.read_text()) == (0, "")
        service.kill()
        mend()
        service.start()
        assert ada.outcome(url)["report"]["score"] == 100


def test_clean_restarts_use_up_no_tries(tmp_path, work):
    with faulty_course(tmp_path) as (course, mend), closing(Database(course.service.data)) as database:
        ada, service = course.student(), course.service
        url = ada.upload(work.perfect + "#stall")
        eventually(lambda: database.one("SELECT tries FROM attempts")[0])
        database.run("UPDATE attempts SET tries = ?", len(RETRY_DELAYS_S))  # as if this were its last
        service.process.terminate()
        service.process.wait(60)
        service.kill()
        mend()
        service.start()
        assert ada.outcome(url)["state"] == "graded"


def test_a_database_of_version_1_opens_and_a_stuck_first_score_can_be_mended(tmp_path, work):
    """Version 1 left Canvas with a student's first score, and called the later one delivered."""
    with faulty_course(tmp_path) as (course, _):
        ada, instructor, service = course.student(), course.instructor(), course.service
        urls = [ada.upload(work.good), ada.upload(work.perfect)]
        before = [ada.outcome(url) for url in urls]
        eventually(lambda: course.shown() == 100 and "Every score" in instructor.page("/class"))
        service.kill()
        course.platform.grades["course", "ada"] = OUT_OF * before[0]["report"]["score"] / 100
        with closing(sqlite3.connect(tmp_path / "old.db", isolation_level=None)) as old:
            old.executescript(
                f"{VERSION_1} PRAGMA user_version = 1; ATTACH '{service.data}/grader.db' AS new"
            )
            for (table,) in old.execute(
                "SELECT name FROM main.sqlite_master WHERE type = 'table'"
            ).fetchall():
                columns = ", ".join(row[1] for row in old.execute(f"PRAGMA main.table_info({table})"))
                old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        for path in service.data.iterdir():
            path.unlink()
        (tmp_path / "old.db").rename(service.data / "grader.db")
        service.start()
        assert [ada.outcome(url) for url in urls] == before
        assert "not read back" in instructor.page("/class")
        instructor.post("/class/resend", data={"all": ""})
        eventually(lambda: course.shown() == 100 and "Every score" in instructor.page("/class"))


def test_a_backup_of_the_running_service_restores_everything(tmp_path, work):
    with faulty_course(tmp_path) as (course, _):
        ada, service = course.student(), course.service
        url, keys = ada.upload(work.perfect), ada.get("/lti/jwks").json()
        backup = tmp_path / "backup.db"
        with (
            closing(sqlite3.connect(service.data / "grader.db")) as live,
            closing(sqlite3.connect(backup)) as copy,
        ):
            live.backup(copy)
        service.kill()
        for path in service.data.iterdir():
            path.unlink()
        backup.rename(service.data / "grader.db")
        service.start()
        assert (ada.outcome(url)["report"]["score"], ada.get("/lti/jwks").json()) == (100, keys)


def test_a_fault_posts_nothing_stops_being_retried_and_can_be_graded_again(tmp_path, work):
    with faulty_course(tmp_path) as (course, mend):
        ada, instructor = course.student(), course.instructor()
        instructor.post("/class/policy", data={"policy": "latest"})
        earlier = ada.hand_in(work.good)["report"]["score"]
        failed = ada.hand_in(work.perfect + "#fault")
        assert (failed["state"], failed["report"]) == ("failed", None)
        assert course.service.log.read_text().count("GraderFault: The sandbox is gone") == len(RETRY_DELAYS_S)
        eventually(lambda: "Every score that counts" in instructor.page("/class"))
        assert course.scores() == [earlier] and "Grade again" in instructor.page("/class")
        mend()
        instructor.post("/class/regrade")
        eventually(lambda: course.scores() == [earlier, 100])


def test_an_upload_that_takes_the_service_down_is_given_up(tmp_path, work):
    with faulty_course(tmp_path) as (course, _):
        ada = course.student()
        url = ada.upload(work.perfect + "#crash")
        for _ in RETRY_DELAYS_S:
            course.service.process.wait(60)
            course.service.kill()
            course.service.start()
        assert ada.outcome(url)["state"] == "failed"
        assert ada.hand_in(work.perfect)["state"] == "graded"


def test_students_take_turns(tmp_path, work):
    with faulty_course(tmp_path) as (course, mend):
        for user in "ada", "bob":  # these two occupy both graders
            student = course.student(user)
            urls = [student.upload(work.perfect + "#stall", f"{user}.py") for _ in range(4)]
        course.student("cy").upload(work.perfect, "cy.py")
        mend()
        student.outcome(urls[-1])
        order = course.service.log.read_text().split()[1::2]
        assert order.index("cy.py") <= 3


def test_one_students_hanging_uploads_do_not_hold_up_the_others(tmp_path, work):
    with Service(tmp_path, "--jobs=2") as service, Platform(service.url) as platform:
        service.register(*platform.options())
        ada, bob = (Client(service).launch(platform, user) for user in ("ada", "bob"))
        hanging = [ada.upload(f"{work.hanging}# {n}") for n in range(6)]
        assert bob.hand_in(work.perfect)["report"]["score"] == 100
        assert [state(ada, url) for url in hanging[1:]] == ["queued"] * 5
