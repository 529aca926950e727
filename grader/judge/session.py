"""One submission's dealings with its workers: loading it, calling it, and starting again after a crash."""

from itertools import groupby
from typing import Any, NamedTuple

from grader.errors import GraderFault, UnusableInput
from grader.judge.assignment import Assignment
from grader.judge.stops import Stop, explain
from grader.report import Status
from grader.sandbox import Sandbox, Stopped, Worker
from grader.submission import Submission
from grader.worker import MAX_PRINTED_CHARS, wire

# Seconds of CPU, plus any time spent blocked. Correct code needs about a thousandth of a call's limit.
CALL_LIMIT_S = 1.0
AHEAD_LIMIT_S = 0.15
COMPILE_LIMIT_S = 5.0
STRAY_LIMIT_S = 0.05  # for a top-level statement that sets nothing which the definitions read
PATIENCE = {"stray": 3, "needed": 2, "definition": 5}  # stops of each role before the rest of it is skipped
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


OUT_OF_TIME = Problem("timeout", "was not run, because earlier calls used up the submission's time")


def _fits(value: Any, form: Any) -> bool:
    """Whether a claim has a form: a type, a tuple of forms for a record, or [form] for a list."""
    if isinstance(form, type):
        return type(value) is form
    if not isinstance(value, list):
        return False
    forms = form if isinstance(form, tuple) else form * len(value)
    return len(forms) == len(value) and all(map(_fits, value, forms))


def parse_reply(data: bytes, count: int) -> tuple[Reply, bool]:
    """A validated reply to `count` cases, and whether numpy's version had to be excused. Or a WireError."""
    claim, _ = wire.decode(data)
    if not _fits(claim, (list, [str], [(str, str, int, str)], bool)):
        raise wire.WireError("not a reply")
    values, printed, errors, lenient = claim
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
    return Reply(values, [text[:MAX_PRINTED_CHARS] for text in printed], problem), lenient


class Session:
    """All that is learnt while loading comes from a worker that has seen no case, so students may read it.

    `support` is the template and the probes as compiled for an earlier session, or empty.
    """

    def __init__(
        self, sandbox: Sandbox, assignment: Assignment, support: bytes, submission: Submission
    ) -> None:
        self._sandbox, self._assignment = sandbox, assignment
        self._worker: Worker | None = None
        self._hung_lines: set[int] = set()
        self._answered: dict[bytes, bytes] = {}
        self._patience = dict(PATIENCE)
        self.source = submission.text.split("\n")
        self.budget_s = DECIDING_BUDGET_S
        self.lenient = False
        try:
            sources = {"template": assignment.template, "probes": assignment.probes}
            self.support = support or self._set_up("compile_support", b"", **sources)
            self._compile(submission)
            self.notes += self._load()
            self.spellings: list[list[str]] = self._spellings()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def start_afresh(self) -> None:
        """Drops the worker, and with it whatever the student's code has stored."""
        self.close()
        self._answered.clear()
        self.budget_s = EXPLAINING_BUDGET_S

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
            self._answered = dict(zip(requests, wire.split(replies, sizes), strict=False))
        except (Stopped, wire.WireError):
            self.close()

    def call(self, request: bytes, count: int, retry: bool = True) -> Reply:
        answer = self._answered.pop(request, None)
        if self._worker is None and not answer:
            self._load()
        if self.budget_s <= 0:
            return Reply([], [""], OUT_OF_TIME)
        try:
            reply, lenient = parse_reply(answer or self._ask(request, CALL_LIMIT_S), count)
        except wire.WireError:
            self.close()
            stop = explain(Stopped("garbled", 0, "", 0), self.source)
        except Stopped as stopped:
            # An earlier call may have left the worker in this state, or something outside may have ended it.
            if retry and stopped.cause in ("died", "garbled"):
                return self.call(request, count, retry=False)
            stop = explain(stopped, self.source)
            self._hung_lines.update(stop.hung_lines)
        else:
            self.lenient |= lenient
            return reply
        return Reply([], [""], Problem(stop.status, stop.text, stop.line))

    def _ask(self, request: bytes, limit_s: float) -> bytes:
        self._worker = self._worker or self._sandbox.start()
        try:
            reply, spent_s = self._worker.ask(request, limit_s, self._hung_lines)
        except Stopped as stopped:
            self.budget_s -= stopped.spent_s
            self.close()
            raise
        self.budget_s -= spent_s
        return reply

    def _request(
        self, action: str, limit_s: float, attachment: bytes = b"", **arguments: Any
    ) -> tuple[Any, bytes]:
        return wire.decode(self._ask(wire.encode([action, arguments], attachment), limit_s))

    def _compile(self, submission: Submission) -> None:
        """No student code has run yet, so this reply needs no validation."""
        try:
            outline, self._program = self._request(
                "compile_submission",
                COMPILE_LIMIT_S,
                text=submission.text,
                cells=submission.cells,
                stubs=self._assignment.stubs,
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
        self.notes: list[tuple[int, str]] = [(line, text) for line, text in outline["notes"]]
        self.definitions: dict[str, int] = outline["lines"]
        self._lines = [line for line, _ in outline["steps"]]
        self._groups: list[tuple[str, list[int]]] = []
        for role, members in groupby(enumerate(outline["steps"]), key=lambda member: member[1][1]):
            steps = [index for index, _ in members]
            self._groups += [(role, steps)] if role == "definition" else [(role, [index]) for index in steps]

    def _load(self) -> list[tuple[int, str]]:
        """Runs the top-level statements, starting again without any that stops the worker."""
        skipped: list[tuple[int, str]] = []
        while self.budget_s > 0:
            code, aliases = self.support + self._program, self._assignment.aliases
            self._set_up("begin", code, support_size=len(self.support), aliases=aliases)
            notes: list[tuple[int, str]] = []
            for role, steps in self._groups:
                outcome = self._run(steps, STRAY_LIMIT_S if role == "stray" else CALL_LIMIT_S)
                if isinstance(outcome, Stop):
                    break
                notes += [(line, f"is top-level code that {text[:300]}.") for line, text in outcome[:100]]
                if self.budget_s <= 0:
                    return skipped + notes
            else:
                return skipped + notes
            position = self._groups.index((role, steps))
            self._groups[position : position + 1] = [(role, [step]) for step in steps if len(steps) > 1]
            if len(steps) == 1:
                cause = "runs for too long" if outcome.status == "timeout" else outcome.text
                skipped.append((self._lines[steps[0]], f"is top-level code that {cause}, so it was skipped."))
                self._patience[role] -= 1
                if self._patience[role] == 0:
                    self._groups[position:] = [group for group in self._groups[position:] if group[0] != role]
        return skipped

    def _set_up(self, action: str, attachment: bytes = b"", **arguments: Any) -> bytes:
        """A request that comes before any student code has run, so that a failure is ours."""
        try:
            return self._request(action, COMPILE_LIMIT_S, attachment, **arguments)[1]
        except Stopped as stopped:
            cause = stopped.stacks.strip() or stopped.cause
            raise GraderFault(f"A worker could not start: {cause}") from None

    def _run(self, steps: list[int], limit_s: float) -> list[Any] | Stop:
        try:
            problems, _ = self._request("run", limit_s, steps=steps)
            if _fits(problems, [(int, str)]):
                return list(problems)
        except wire.WireError:
            pass
        except Stopped as stopped:
            return explain(stopped, self.source)
        self.close()
        return explain(Stopped("garbled", 0, "", 0), self.source)

    def _spellings(self) -> list[list[str]]:
        if self._worker is None:
            return []
        try:
            pairs, _ = self._request("spellings", CALL_LIMIT_S, names=self._assignment.names)
        except (Stopped, wire.WireError):
            self.close()
            return []
        return [[name[:60] for name in pair] for pair in pairs[:50]] if _fits(pairs, [(str, str)]) else []
