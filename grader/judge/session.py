"""One submission's dealings with its workers: loading it, calling it, and starting again after a crash."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from grader.errors import GraderFault, UnusableInput
from grader.judge.assignment import Assignment
from grader.judge.stops import Stop, explain
from grader.report import Status
from grader.sandbox import Sandbox, Stopped, Worker
from grader.submission import Submission, module_name
from grader.worker import MAX_PRINTED_CHARS, TRESPASS_EXIT_CODE, wire

# Seconds of CPU, plus any time spent blocked. Correct code needs about a thousandth of a call's limit.
CALL_LIMIT_S = 1.0
AHEAD_LIMIT_S = 0.15
COMPILE_LIMIT_S = 5.0
LOADING_LIMIT_S = 3.0  # for one top-level statement
DECIDING_BUDGET_S = 18.0
EXPLAINING_BUDGET_S = 6.0
STACK_OVERFLOW = (-11, 0xC00000FD)  # as a worker's exit code, on POSIX and on Windows


class Problem(NamedTuple):
    status: Status
    text: str  # completes a sentence that starts with the call; empty for a stub
    line: int = 0
    flag: str = ""


class Reply(NamedTuple):
    values: list[Any]  # one for each case before the problem
    printed: list[str]
    problem: Problem | None


@dataclass
class _Run:
    """The state of one run of the checks."""

    budget_s: float
    program: bytes = b""
    groups: list[list[int]] = field(default_factory=list)  # the steps to load, by the request that runs them
    hangs: list[list[int]] = field(default_factory=list)
    answered: dict[bytes, bytes] = field(default_factory=dict)
    borrowed: set[str] = field(default_factory=set)
    has_run_out: bool = False


Remark = tuple[int, str]  # a line, and words that complete "Line 12 ..."
OUT_OF_TIME = Problem("timeout", "was not run, because earlier calls used up the submission's time")


def _fits(value: Any, form: Any) -> bool:
    """Whether a claim has a form: a type, a tuple of forms for a record, or [form] for a list."""
    if isinstance(form, type):
        return type(value) is form
    if not isinstance(value, list):
        return False
    forms = form if isinstance(form, tuple) else form * len(value)
    return len(forms) == len(value) and all(map(_fits, value, forms))


def parse_reply(data: bytes, count: int) -> tuple[Reply, list[str]]:
    """A validated reply to `count` cases, and what it needed of other numpy versions. Or a WireError."""
    claim, _ = wire.decode(data)
    if not _fits(claim, (list, [str], [(str, str, int, str)], [str])):
        raise wire.WireError("not a reply")
    values, printed, errors, borrowed = claim
    problem = None
    if errors:
        status, text, line, flag = errors[0]
        if status not in ("error", "timeout", "not_implemented"):
            raise wire.WireError("not a status")
        problem = Problem(status, text[:500], line, flag[:300])
    if len(values) + len(errors) != len(printed) or not (
        len(values) < count if errors else len(values) == count
    ):
        raise wire.WireError("not one answer for each case")
    return Reply(values, [text[:MAX_PRINTED_CHARS] for text in printed], problem), [
        text[:60] for text in borrowed[:8]
    ]


class Session:
    """All that is learnt while loading comes from a worker that has seen no case, so students may read it.

    `support` is the template and the probes as compiled for an earlier session, or empty. A `bare` session
    runs every statement with nothing between it and the sandbox, for trying the sandbox itself.
    """

    def __init__(
        self, sandbox: Sandbox, assignment: Assignment, support: bytes, submission: Submission, bare: bool
    ) -> None:
        self._sandbox, self._assignment, self._submission, self._bare = sandbox, assignment, submission, bare
        self._worker: Worker | None = None
        self._run = _Run(DECIDING_BUDGET_S)
        self.source = submission.text.split("\n")
        self.has_trespassed = False  # whether student code reached into a worker
        try:
            self.support = support or self._compile_support()
            outline = self._compile()
            self.notes: list[Remark] = [(line, text) for line, text in outline["notes"]]
            self.doubts: list[Remark] = [(line, text) for line, text in outline["doubts"]]
            self.definitions: dict[str, int] = outline["lines"]
            self._lines = [line for line, _ in outline["steps"]]
            for is_quick, members in groupby(enumerate(outline["steps"]), key=lambda member: member[1][1]):
                steps = [index for index, _ in members]
                self._run.groups += [steps] if is_quick else [[index] for index in steps]
            self.failed_statements, doubts = self._load()
            self.doubts += doubts
            self.spellings: list[list[str]] = self._spellings()
            self._as_loaded = self._run.program, list(self._run.groups)
        except BaseException:
            self.close()
            raise

    @property
    def borrowed(self) -> list[str]:
        """What the calls since the last fresh start have needed of other numpy versions."""
        return sorted(self._run.borrowed)

    @property
    def has_run_out(self) -> bool:
        """Whether a call since the last fresh start was not made, for lack of time."""
        return self._run.has_run_out

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def start_afresh(self) -> None:
        """Drops the worker, and all else that the calls so far could have left a message in."""
        self.close()
        program, groups = self._as_loaded
        self._run = _Run(EXPLAINING_BUDGET_S, program, list(groups))

    def call_ahead(self, requests: list[bytes]) -> None:
        """Makes the likely calls in one exchange, which spares both sides most of their waking and sleeping.

        It is only an attempt. If the worker stops, nothing is kept, and each call is made when it is needed.
        """
        if self._worker is None or not requests:
            return
        try:
            asked = [len(request) for request in requests]
            sizes, replies = self._request("call_several", AHEAD_LIMIT_S, b"".join(requests), sizes=asked)
            if not (_fits(sizes, [int]) and len(sizes) <= len(asked) and min(sizes, default=0) > 0):
                raise wire.WireError("not a reply")
            self._run.answered = dict(zip(requests, wire.split(replies, sizes), strict=False))
        except (Stopped, wire.WireError):
            self.close()

    def call(self, request: bytes, count: int, retry: bool = True) -> Reply:
        run = self._run
        answer = run.answered.pop(request, None)
        if self._worker is None and not answer:
            self._load()
        if run.budget_s <= 0 and not answer:
            run.has_run_out = True
            return Reply([], [""], OUT_OF_TIME)
        try:
            reply, borrowed = parse_reply(answer or self._ask(request, CALL_LIMIT_S), count)
        except wire.WireError:
            self.close()
            return Reply([], [""], Problem("error", "returned a value that cannot be read"))
        except Stopped as stopped:
            # An earlier call may have left the worker in this state, or something outside may have ended it.
            if retry and stopped.cause in ("died", "garbled"):
                return self.call(request, count, retry=False)
            stop = explain(stopped)
            loop = self._clock_loop(stop.stack) if stopped.cause == "busy" else None
            return Reply([], [""], Problem(stop.status, stop.text, loop or [0, *stop.stack][-1]))
        run.borrowed.update(borrowed)
        return reply

    def _clock_loop(self, stack: list[int]) -> int | None:
        """Puts a clock on the loop that a call hung in, so that one hang is paid for once. Returns its line."""
        self._run.hangs.append(stack)
        loops: dict[int, int] = self._compile()["loops"]
        self.close()
        return loops.get(len(self._run.hangs) - 1)

    def _ask(self, request: bytes, limit_s: float) -> bytes:
        self._worker = self._worker or self._sandbox.start()
        try:
            reply, spent_s = self._worker.ask(request, limit_s)
        except Stopped as stopped:
            self._run.budget_s -= stopped.spent_s
            self.has_trespassed |= stopped.cause == "garbled" or stopped.exit_code == TRESPASS_EXIT_CODE
            self.close()
            raise
        self._run.budget_s -= spent_s
        return reply

    def _request(
        self, action: str, limit_s: float, attachment: bytes = b"", **arguments: Any
    ) -> tuple[Any, bytes]:
        return wire.decode(self._ask(wire.encode([action, arguments], attachment), limit_s))

    def _compile_support(self) -> bytes:
        assignment = self._assignment
        called = [calls.about for calls in assignment.calls.values()]
        sources: dict[str, Any] = {"template": assignment.template, "probes": assignment.probes}
        return self._set_up("compile_support", called=called, aliases=assignment.aliases, **sources)

    def _compile(self) -> dict[str, Any]:
        """No student code has run in this worker, so its reply needs no validation."""
        submission = self._submission
        modules = [(module_name(file), line) for file, line in submission.modules]
        source = {"text": submission.text, "cells": submission.cells, "modules": modules}
        try:
            outline, self._run.program = self._request(
                "compile_submission",
                COMPILE_LIMIT_S,
                self.support,
                hangs=self._run.hangs,
                bare=self._bare,
                **source,
            )
        except Stopped as stopped:
            # A file can use up the time or overflow the compiler's stack. Any other end is not its doing.
            if stopped.cause == "died" and stopped.exit_code not in STACK_OVERFLOW:
                cause = stopped.stacks.strip() or f"exit code {stopped.exit_code}"
                raise GraderFault(f"A worker ended while compiling: {cause}") from None
            outline = None
        if outline is None:
            raise UnusableInput(
                f"{submission.name} is too large, too deeply nested or too far from Python to compile."
            )
        return dict(outline)

    def _load(self) -> tuple[list[Remark], list[Remark]]:
        """Runs the top-level statements, starting again without any that stops the worker.

        Returns those that raised, and those whose failure may be no mistake of the student's.
        """
        run = self._run
        skipped: list[Remark] = []
        while run.budget_s > 0:
            options = {
                "support_size": len(self.support),
                "aliases": self._assignment.aliases,
                "bare": self._bare,
                "own_name": module_name(self._submission.name),
            }
            self._set_up("begin", self.support + run.program, **options)
            problems = []
            for steps in run.groups:
                outcome = self._run_steps(steps) if run.budget_s > 0 else []
                if isinstance(outcome, Stop):
                    break
                problems += [
                    ((line, f"is top-level code that {text[:300]}."), doubt) for line, text, doubt in outcome
                ]
            else:
                doubts = [each for each, is_doubt in problems if is_doubt]
                return [each for each, is_doubt in problems if not is_doubt], skipped + doubts
            position = run.groups.index(steps)
            run.groups[position : position + 1] = [[step] for step in steps if len(steps) > 1]
            if len(steps) == 1:
                cause = "runs for too long" if outcome.status == "timeout" else outcome.text
                skipped.append(
                    (self._lines[steps[0]], f"is needed by graded code but {cause}, so it was skipped.")
                )
        return [], skipped

    def _set_up(self, action: str, attachment: bytes = b"", **arguments: Any) -> bytes:
        """A request that comes before any student code has run, so that a failure is ours."""
        try:
            return self._request(action, COMPILE_LIMIT_S, attachment, **arguments)[1]
        except Stopped as stopped:
            cause = stopped.stacks.strip() or stopped.cause
            raise GraderFault(f"A worker could not start: {cause}") from None

    def _run_steps(self, steps: list[int]) -> list[Any] | Stop:
        try:
            problems, _ = self._request("run", LOADING_LIMIT_S, steps=steps)
            if _fits(problems, [(int, str, bool)]):
                return list(problems[:100])
        except wire.WireError:
            pass
        except Stopped as stopped:
            return explain(stopped)
        self.close()
        return explain(Stopped("garbled", 0, "", 0))

    def _spellings(self) -> list[list[str]]:
        if self._worker is None:
            return []
        try:
            pairs, _ = self._request("spellings", CALL_LIMIT_S, names=self._assignment.names)
        except (Stopped, wire.WireError):
            self.close()
            return []
        return [[name[:60] for name in pair] for pair in pairs[:50]] if _fits(pairs, [(str, str)]) else []
