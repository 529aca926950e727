"""Grades on the workers of a Dask cluster, which need the grader and the assignment but no shared disk."""

from __future__ import annotations

import asyncio
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, NamedTuple

from grader.course.executors import Environment, Job, Outcome, perform
from grader.errors import GraderError, GraderFault, UnusableInput
from grader.judge.grading import Grader
from grader.settings import Settings

CONNECT_S = 10
PATIENCE_S = 60  # for a cluster that has lost every willing worker
IDLE_S = 3  # after which a worker closes its sandboxes, as a client that was killed cannot ask it to
JOBS_PER_THREAD = 3  # covers the trips to the scheduler and back


class Order(NamedTuple):
    """What a worker must be able to do."""

    settings: Settings
    rubric: str


class Refusal(NamedTuple):
    reason: str
    worker: str = ""


class Cluster:
    def __init__(
        self, address: str, settings: Settings, rubric: str, most: int | None, tell: Callable[[str], None]
    ) -> None:
        if settings.sandbox == "none":
            raise UnusableInput(
                "A cluster's workers run student code only in a sandbox; leave out --sandbox none."
            )
        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
        except ImportError:
            raise UnusableInput(
                '--scheduler needs Dask; run `pip install ".[cluster]"` in a clone.'
            ) from None
        try:
            get_address_host_port(address)  # a client that fails on this would delay our exit
            ours, theirs = asyncio.run(_versions(address))
            if ours != theirs:
                raise UnusableInput(
                    f"The scheduler at {address} runs Dask {theirs}, and this machine {ours}; "
                    "install the same version of distributed on both, and on the workers."
                )
            self._client: Any = Client(address, timeout=CONNECT_S, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UnusableInput(f"No Dask scheduler answers at {address}: {error}") from None
        self._order, self._most, self._tell = Order(settings, rubric), most, tell
        self._answers: dict[str, Environment | Refusal] = {}
        self._willing: dict[str, int] = {}  # the number of threads of each worker that will grade
        self._surveyed = self._staffed = time.monotonic()

    def environments(self) -> list[Environment]:
        self._survey()
        return [answer for answer in self._answers.values() if not isinstance(answer, Refusal)]

    def run(self, jobs: Iterator[Job]) -> Iterator[Outcome]:
        ended: queue.SimpleQueue[tuple[Job, Outcome | Refusal]] = queue.SimpleQueue()
        futures: dict[int, Any] = {}

        async def collect(job: Job, future: Any) -> None:
            # On the client's event loop, since a thread that waited for a lost result would prevent exit.
            ended.put((job, await _result(future, job)))

        def submit(job: Job) -> None:
            # Other workers are allowed so that no task is stranded. Each task checks its worker anyway.
            future = self._client.submit(
                _grade, self._order, job, pure=False, workers=list(self._willing), allow_other_workers=True
            )
            self._client.loop.add_callback(collect, job, future)
            futures[job.ticket] = future

        upcoming = next(jobs, None)
        self._survey()
        while upcoming or futures:
            if time.monotonic() - self._surveyed > 1:
                self._survey()
            room = JOBS_PER_THREAD * sum(self._willing.values())
            while upcoming and len(futures) < min(room, self._most or room):
                submit(upcoming)
                upcoming = next(jobs, None)
            try:
                job, result = ended.get(timeout=1)
            except queue.Empty:
                continue
            if isinstance(result, Refusal):
                if result.worker in self._willing:  # it has changed since it was asked
                    self._note(result.worker, result)
                self._survey()
                submit(job)
            else:
                del futures[job.ticket]
                yield result

    def close(self) -> None:
        # Closing in mid-reconnection logs a traceback that says nothing new.
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        self._client.close()

    def _survey(self) -> None:
        """Asks new workers whether they will grade, and gives up if none is left who will."""
        try:
            if self._client.status != "running":
                raise OSError("the connection was lost")
            threads = self._client.nthreads()
            for address, answer in self._ask(
                [address for address in threads if address not in self._answers]
            ):
                self._note(address, answer)
        except OSError as error:
            raise GraderFault(
                f"The Dask scheduler has gone away ({error}). Run again to grade the rest."
            ) from None
        self._willing = {
            at: count for at, count in threads.items() if isinstance(self._answers.get(at), dict)
        }
        self._surveyed = time.monotonic()
        if self._willing:
            self._staffed = self._surveyed
        elif self._answers and all(isinstance(answer, Refusal) for answer in self._answers.values()):
            raise GraderFault("Every worker of the cluster refused the work, so nothing was graded.")
        elif self._surveyed - self._staffed > PATIENCE_S:
            raise GraderFault(f"The cluster has had no worker to grade on for {PATIENCE_S} seconds.")

    def _note(self, worker: str, answer: Environment | Refusal) -> None:
        self._answers[worker] = answer
        if isinstance(answer, Refusal):
            self._tell(f"The worker at {worker} refuses the work: {answer.reason}")

    def _ask(self, workers: list[str]) -> Iterator[tuple[str, Environment | Refusal]]:
        answers = self._client.run(_offer, self._order, workers=workers, on_error="return") if workers else {}
        for address, answer in answers.items():
            yield address, Refusal(repr(answer)) if isinstance(answer, BaseException) else answer


async def _versions(address: str) -> tuple[str, str]:
    """Ours and the scheduler's. Asked without a Client, which breaks on another and then takes 20 s to close."""
    import distributed

    dask: Any = distributed
    options = dask.Security().get_connection_args("client")
    async with dask.rpc(address, timeout=CONNECT_S, connection_args=options) as scheduler:
        return dask.__version__, (await scheduler.versions())["packages"]["distributed"]


async def _result(future: Any, job: Job) -> Outcome | Refusal:
    try:
        result: Outcome | Refusal = await future
        return result
    except (ImportError, CancelledError) as error:  # a worker without the grader, or a lost scheduler
        return Refusal(str(error))
    except Exception as error:
        return Outcome(job.ticket, fault=f"The cluster could not run it: {type(error).__name__}: {error}")


# The rest runs on the workers.


class _Shelf:
    """A worker's warm graders, which it keeps between tasks."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[tuple[Order, Grader, threading.Timer]] = []

    @contextmanager
    def borrow(self, order: Order) -> Iterator[Grader]:
        grader = self._take(lambda kept, _: kept == order) or _start(order)
        try:
            yield grader
        finally:
            timer = threading.Timer(IDLE_S, self._retire, [grader])
            timer.daemon = True
            with self._lock:
                self._idle.append((order, grader, timer))
            timer.start()

    def _take(self, wanted: Callable[[Order, Grader], bool]) -> Grader | None:
        with self._lock:
            for at, (order, grader, timer) in enumerate(self._idle):
                if wanted(order, grader):
                    timer.cancel()
                    del self._idle[at]
                    return grader
        return None

    def _retire(self, grader: Grader) -> None:
        if self._take(lambda _, kept: kept is grader):
            grader.close()


def _shelf(worker: Any) -> _Shelf:
    shelf: _Shelf = vars(worker).setdefault("grader_shelf", _Shelf())
    return shelf


def _start(order: Order) -> Grader:
    if order.settings.sandbox == "none":
        raise GraderFault("It runs student code only in a sandbox.")
    grader = Grader(order.settings)
    if grader.assignment.rubric != order.rubric:
        grader.close()
        raise GraderFault(
            f"Its rubric is {grader.assignment.rubric}, not {order.rubric}; "
            "give it the same grader and assignment as this machine."
        )
    return grader


async def _offer(order: Order, dask_worker: Any) -> Environment | Refusal:
    def answer() -> Environment | Refusal:
        try:
            with _shelf(dask_worker).borrow(order) as grader:
                return grader.environment
        except GraderError as error:
            return Refusal(str(error))

    return await asyncio.to_thread(answer)


def _grade(order: Order, job: Job) -> Outcome | Refusal:
    from distributed import get_worker

    try:
        with _shelf(get_worker()).borrow(order) as grader:
            return perform(grader, job)
    except GraderError as error:
        return Refusal(str(error), get_worker().address)
