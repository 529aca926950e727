"""The one grading path: a Submission goes in and a Report comes out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from grader.errors import GraderFault
from grader.sandbox import Sandbox, open_sandbox
from grader.settings import Settings

if TYPE_CHECKING:
    from grader.judge.assignment import Assignment
    from grader.judge.session import Session
    from grader.report import Report
    from grader.submission import Submission


class Grader:
    """Holds an assignment and a warm sandbox. Use one per process or thread.

    Modules that need numpy are imported late, so that the judge and the sandbox load it side by side.
    """

    assignment: Assignment

    def __init__(self, settings: Settings, assignment: Assignment | None = None) -> None:
        self.settings = settings
        self._support = b""

        def load() -> None:
            from grader.judge import results, versions  # noqa: F401
            from grader.judge.assignment import load_assignment

            self.assignment = assignment or load_assignment(settings.assignment)
            if assignment is None:
                _ = self.assignment.hidden, self.assignment.rubric

        self._sandbox: Sandbox | None = open_sandbox(settings, meanwhile=load)
        self.environment = {"sandbox": self._sandbox.name, **self._sandbox.ready()}

    def __enter__(self) -> Grader:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            sandbox.close()

    def grade(self, submission: Submission) -> Report:
        """Decides on the hidden cases, if there are any. Every message comes from the public cases."""
        from grader.judge.results import make_report
        from grader.judge.versions import counted_report

        def grade_one(version: Submission) -> Report:
            with self.session(version) as session:
                return make_report(self.assignment, session, version, self.environment)

        return counted_report(grade_one, submission, self.assignment)

    @contextmanager
    def session(self, submission: Submission, bare: bool = False) -> Iterator[Session]:
        """A submission, loaded. After a fault the sandbox is dropped, and the next session opens another."""
        from grader.judge.session import Session

        try:
            self._sandbox = self._sandbox or open_sandbox(
                self.settings._replace(sandbox=self.environment["sandbox"])
            )
            session = Session(self._sandbox, self.assignment, self._support, submission, bare)
            self._support = session.support
            try:
                yield session
            finally:
                session.close()
        except (GraderFault, OSError) as error:
            self.close()
            if isinstance(error, OSError):
                raise GraderFault(f"The sandbox failed: {error}") from error
            raise
