"""Grades the queued uploads on a few threads, taking students in turn."""

import logging
import sqlite3
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import ExitStack

from grader.archive import File
from grader.errors import NothingToGrade, UnusableInput
from grader.judge.assignment import Assignment
from grader.judge.grading import Grader
from grader.report import Report
from grader.reports.text import printable
from grader.server import attempts, scores
from grader.server.database import Database
from grader.settings import Settings
from grader.submission import choose_submission

log = logging.getLogger(__name__)

RETRY_DELAYS_S = (0, 1, 5, 0)  # one per try
HEADS_OF_QUEUES = """SELECT min(number), * FROM attempts WHERE state = 'queued'
    GROUP BY coalesce(person, sha256), assignment, due"""
FAILED = (
    "The grader failed on this upload, through no fault of yours. It is stored, and no score was changed."
)


def _owner(attempt: sqlite3.Row) -> object:
    """Whose turn an upload takes. With no LMS there are no students, but copies of one file hang alike."""
    return attempt["person"] or attempt["sha256"]


def grade_again(database: Database, link: int) -> None:
    """Queue the uploads on which the grader gave up."""
    database.run(
        "UPDATE attempts SET state = 'queued', tries = 0, message = '' WHERE link = ? AND state = 'failed'",
        link,
    )


class GradingPool:
    """An upload stays `queued` in the database until its outcome is stored, so a crash needs no recovery."""

    def __init__(
        self, database: Database, offered: Mapping[str, Assignment], settings: Settings, jobs: int
    ) -> None:
        self._database = database
        self._settings = settings
        self._offered = offered  # the first is the default, which every thread keeps warm
        self._jobs = jobs
        self._busy: set[object] = set()  # owners being graded; each gets one thread at most
        self._served: dict[object, float] = {}  # when each owner's last turn ended
        self._stopping = False
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        """Return once every thread has a sandbox, or raise what prevented it."""
        started: list[Future[None]] = [Future() for _ in range(self._jobs)]
        for future in started:
            self._threads.append(threading.Thread(target=self._work, args=(future,), daemon=True))
            self._threads[-1].start()
        for future in started:
            future.result()

    def stop(self) -> None:
        with self._database.transaction():
            self._stopping = True
        deadline = time.monotonic() + 3  # an upload that hangs for longer is graded after the next start
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        # The stop itself ends sandboxes in mid-call, which is no upload's fault.
        self._database.run("UPDATE attempts SET tries = 0, due = 0 WHERE state = 'queued'")

    def _work(self, started: Future[None]) -> None:
        with ExitStack() as stack:
            graders: dict[str, Grader] = {}

            def grader_for(assignment: str) -> Grader:
                if assignment not in graders:
                    graders[assignment] = stack.enter_context(
                        Grader(self._settings, self._offered[assignment])
                    )
                return graders[assignment]

            try:
                grader_for(next(iter(self._offered)))
            except Exception as error:
                started.set_exception(error)
                return
            started.set_result(None)
            while attempt := self._take():
                try:
                    if self._count_try(attempt):
                        self._grade(grader_for(attempt["assignment"]), attempt)
                except Exception:
                    log.exception("Grading upload %s failed.", attempt["id"])
                    self._postpone(attempt)
                finally:
                    with self._database.changed:
                        self._busy.remove(_owner(attempt))
                        self._served[_owner(attempt)] = time.time()
                        self._database.changed.notify_all()

    def _take(self) -> sqlite3.Row | None:
        """Wait for the oldest upload of the owner who has waited longest. None means stop."""
        with self._database.changed:
            while not self._stopping:
                queued = self._database.all(HEADS_OF_QUEUES)
                free = [a for a in queued if a["assignment"] in self._offered and _owner(a) not in self._busy]
                now = time.time()
                if due := [attempt for attempt in free if attempt["due"] <= now]:
                    attempt = min(due, key=lambda a: max(a["received"], self._served.get(_owner(a), 0)))
                    self._busy.add(_owner(attempt))
                    return attempt
                if not queued:
                    self._served.clear()
                self._database.changed.wait(min((attempt["due"] - now for attempt in free), default=None))
        return None

    def _count_try(self, attempt: sqlite3.Row) -> bool:
        """False if the tries are used up. Counted first, in case this upload takes the whole service down."""
        if attempt["tries"] >= len(RETRY_DELAYS_S):
            self._settle(attempt, "failed", FAILED)
            return False
        self._database.run("UPDATE attempts SET tries = tries + 1 WHERE number = ?", attempt["number"])
        return True

    def _grade(self, grader: Grader, attempt: sqlite3.Row) -> None:
        file = File.of(attempt["filename"], attempts.upload_of(self._database, attempt))
        try:
            report = grader.grade(choose_submission([file], grader.assignment))
        except UnusableInput as error:
            self._settle(attempt, "unusable", str(error), isinstance(error, NothingToGrade))
        else:
            self._store(attempt, report)

    def _store(self, attempt: sqlite3.Row, report: Report) -> None:
        held = report.is_held and not attempt["trial"]
        with self._database.transaction():
            self._database.run("INSERT INTO reports VALUES (?, ?)", attempt["number"], report.to_json())
            self._database.run(
                "UPDATE attempts SET state = 'graded', score = ?, max_score = ?, held = ? WHERE number = ?",
                *(report.score, report.max_score, held, attempt["number"]),
            )
            if not attempt["trial"]:
                scores.recount(self._database, attempt["link"], attempt["person"])

    def _settle(self, attempt: sqlite3.Row, state: str, message: str, nothing_to_grade: bool = False) -> None:
        self._database.run(
            "UPDATE attempts SET state = ?, message = ?, nothing_to_grade = ? WHERE number = ?",
            *(state, printable(message), nothing_to_grade, attempt["number"]),
        )

    def _postpone(self, attempt: sqlite3.Row) -> None:
        delay_s = RETRY_DELAYS_S[min(attempt["tries"], len(RETRY_DELAYS_S) - 1)]
        try:
            self._database.run(
                "UPDATE attempts SET due = ? WHERE number = ?", time.time() + delay_s, attempt["number"]
            )
        except sqlite3.Error:  # a full disk, say; the thread must outlive it
            log.exception("The database cannot be written.")
            time.sleep(5)
