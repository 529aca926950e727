"""Where submissions are graded: one small interface, and its two forms on this machine."""

from __future__ import annotations

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple, Protocol, cast

from grader.errors import GraderError, GraderFault, UnusableInput
from grader.judge.assignment import Assignment
from grader.judge.grading import Grader
from grader.reports.student import report_page
from grader.settings import Settings
from grader.submission import Submission

TRIES = 2  # a fault may be the machine's, and pass

Environment = dict[str, str]


class Job(NamedTuple):
    ticket: int
    submission: Submission


class Outcome(NamedTuple):
    """A report in both of its stored forms, or the reason why there is none."""

    ticket: int
    json: bytes = b""
    html: bytes = b""
    fault: str = ""  # ours
    refusal: str = ""  # the file's


class Executor(Protocol):
    def environments(self) -> list[Environment]:
        """What a job may be run on. Call it before `run`, if at all."""

    def run(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        """One outcome for each job, as each ends. Takes jobs only as it has room for them."""

    def close(self) -> None: ...


def perform(grader: Grader, job: Job) -> Outcome:
    for _ in range(TRIES):
        try:
            report = grader.grade(job.submission)
            return Outcome(job.ticket, report.to_json().encode(), report_page(report).encode())
        except UnusableInput as error:
            return Outcome(job.ticket, refusal=str(error))
        except Exception as error:  # one student's fault must not cost the others their grades
            fault = str(error) if isinstance(error, GraderError) else f"{type(error).__name__}: {error}."
    return Outcome(job.ticket, fault=fault)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


class Inline:
    """Grades in this process."""

    def __init__(self, settings: Settings, assignment: Assignment) -> None:
        self._settings, self._assignment = settings, assignment
        self._grader: Grader | None = None

    def _started(self) -> Grader:
        self._grader = self._grader or Grader(self._settings, self._assignment)
        return self._grader

    def environments(self) -> list[Environment]:
        return [self._started().environment]

    def run(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        return (perform(self._started(), job) for job in jobs)

    def close(self) -> None:
        if self._grader:
            self._grader.close()


class Pool:
    """Grades in up to `size` processes, each of which is given one job at a time.

    Unlike with `concurrent.futures`, a process that dies takes only its own job with it.
    """

    def __init__(self, settings: Settings, assignment: Assignment, size: int) -> None:
        self._settings, self._assignment = settings, assignment
        self._size = min(size, 60) if sys.platform == "win32" else size  # the most that Windows can wait for
        self._processes: dict[Connection, BaseProcess] = {}
        # Forks that are made before the class is read carry no copy of it. Each starts a sandbox once used.
        self._idle = [self._start() for _ in range(min(size, 8))] if sys.platform == "linux" else []

    def environments(self) -> list[Environment]:
        pipe = self._hand_over(None)
        environment = self._receive(pipe)
        if environment is None:
            raise GraderFault("A grading process ended as it started.")
        return [cast(Environment, environment)]

    def run(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        busy: dict[Connection, tuple[Job, int]] = {}
        ended: list[Outcome] = []
        upcoming = next(jobs, None)
        if upcoming and (sys.platform != "linux" or self._settings.sandbox == "docker"):
            self.environments()  # so that one process builds the image, not all at once
        while upcoming or busy:
            if upcoming and len(busy) < self._size:
                busy[self._hand_over(upcoming)] = upcoming, 1
                upcoming = next(jobs, None)
                continue
            # Outcomes are passed on only now, so that no process waits while they are stored.
            yield from ended
            ended = []
            for pipe in cast(list[Connection], wait(list(busy))):
                job, tries = busy.pop(pipe)
                if outcome := self._receive(pipe):
                    ended.append(cast(Outcome, outcome))
                elif tries < TRIES:
                    busy[self._hand_over(job)] = job, tries + 1
                else:
                    ended.append(
                        Outcome(job.ticket, fault="The process that was grading it ended unexpectedly.")
                    )
        yield from ended

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for pipe in list(self._processes):
            self._bury(pipe)

    def _hand_over(self, job: Job | None) -> Connection:
        pipe = self._idle.pop() if self._idle else self._start()
        with suppress(OSError):  # a dead process is noticed when its reply is due
            pipe.send(job)
        return pipe

    def _start(self) -> Connection:
        pipe, theirs = multiprocessing.Pipe()
        process: BaseProcess
        here = os.getcwd()
        if sys.platform == "linux":
            # A fork shares numpy and the cases, for as long as the collector leaves their pages alone.
            _ = self._assignment.hidden, self._assignment.public
            gc.freeze()
            arguments = theirs, here, self._settings, self._assignment
            process = multiprocessing.get_context("fork").Process(target=_serve, args=arguments)
        else:
            process = multiprocessing.get_context("spawn").Process(
                target=_serve, args=(theirs, here, self._settings)
            )
        # A new interpreter imports from its working folder first, where a student's pickle.py may lie.
        os.chdir(os.path.dirname(__file__))
        try:
            process.start()
        finally:
            os.chdir(here)
            theirs.close()
            gc.unfreeze()
        self._processes[pipe] = process
        return pipe

    def _receive(self, pipe: Connection) -> object:
        """None if the process has died."""
        try:
            reply = pipe.recv()
        except (EOFError, OSError):
            self._bury(pipe)
            return None
        if isinstance(reply, GraderError):
            raise reply
        self._idle.append(pipe)
        return reply

    def _bury(self, pipe: Connection) -> None:
        process = self._processes.pop(pipe)
        pipe.close()
        process.join(10)
        process.kill()
        process.join()


def _serve(pipe: Connection, folder: str, settings: Settings, assignment: Assignment | None = None) -> None:
    """A pool's process. It answers a job with its outcome, and None with its environment."""
    os.chdir(folder)
    signal.signal(signal.SIGINT, lambda *_: None)  # the parent decides what Ctrl-C means
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # unwinds, which closes the sandbox
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        job = pipe.recv()
        try:
            with Grader(settings, assignment) as grader:
                while True:
                    pipe.send(perform(grader, job) if job else grader.environment)
                    job = pipe.recv()
        except GraderError as error:
            pipe.send(error)
        except Exception as error:  # the parent's absence too, which makes this send fail quietly
            pipe.send(GraderFault(f"A grading process could not start: {type(error).__name__}: {error}"))


def _end_with_parent() -> None:
    cast(BaseProcess, multiprocessing.parent_process()).join()
    if sys.platform == "win32":
        os._exit(1)
    signal.pthread_kill(cast(int, threading.main_thread().ident), signal.SIGTERM)
