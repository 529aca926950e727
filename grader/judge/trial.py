"""A Trial: one submission meeting one set of cases. It is what a check works with."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from grader.errors import GraderError, GraderFault
from grader.judge import diagnose
from grader.judge.assignment import Assignment
from grader.judge.checks import Calls, Case, Failure, Mistake
from grader.judge.compare import Mismatch, conform, difference, joined
from grader.judge.display import show
from grader.judge.fixtures import Stored, with_text_keys
from grader.judge.session import Problem, Reply, Session
from grader.worker import plain_name, wire

MAX_KEPT_REQUESTS = 200
T = TypeVar("T")
Where = Callable[[Case], object] | None


@dataclass(frozen=True)
class Observation:
    """One call. `value` has the type and shape of the solution's answer, and is finite."""

    calls: Calls
    index: int
    case: Case
    value: Any
    expected: Any  # for random calls, zeros of the right shapes
    numbers: Any  # `value` as one vector
    printed: str

    def failure(self, clause: str, mistake: Mistake | None = None) -> Failure:
        """A Failure whose message describes this call and goes on with `clause`."""
        return _failure(self.calls, self.case, clause, self.printed, mistake)


def _failure(calls: Calls, case: Case, clause: str, printed: str, mistake: Mistake | None = None) -> Failure:
    wanted = {name: value for name, value in case.items() if not calls.show or "{" + name in calls.show}
    shown = {name: value if isinstance(value, str) else show(value) for name, value in wanted.items()}
    if calls.show:
        message = f"{calls.show.format_map(shown)} {clause}"
    else:
        headline, _, detail = clause.partition("\n")
        inputs = [f"  {name + ' =':<8} {text}" for name, text in shown.items()]
        message = "\n".join([f"{calls.about}({', '.join(case)}) {headline}", *inputs, detail]).rstrip()
    return Failure(message, mistake, about=calls.about, printed=printed)


def value_of(calls: Calls, stored: Stored, index: int, claim: Any, extra: Case) -> Any:
    """What is judged of a worker's answer. May raise Mismatch."""
    claim = claim if stored.has_typed_keys else with_text_keys(claim)
    with np.errstate(all="ignore"):
        return calls.read({**stored.cases[index], **extra}, claim) if calls.read else claim


def readable_value(calls: Calls, stored: Stored, index: int, claim: Any, extra: Case) -> Any:
    """As `value_of`, with None for an answer that is missing or cannot be read."""
    try:
        return None if claim is None else value_of(calls, stored, index, claim, extra)
    except Mismatch:
        return None


def _observation(
    calls: Calls, stored: Stored, index: int, claim: Any, printed: str, extra: Case
) -> Observation:
    case, expected = stored.cases[index], stored.answers[index]
    numbers: list[Any] = []
    try:
        value = conform(value_of(calls, stored, index, claim, extra), expected, numbers)
    except Mismatch as mismatch:
        raise _failure(calls, case, f"{mismatch}.", printed, diagnose.by_form(mismatch)) from None
    seen = Observation(calls, index, case, value, expected, joined(numbers), printed)
    if not np.isfinite(seen.numbers).all():
        raise seen.failure(difference(value, expected, only_finite=True), diagnose.NOT_FINITE)
    return seen


def _key(name: str, indices: list[int], extra: Case) -> str:
    text = repr(sorted(extra.items()))
    return f"{name}{indices}{wire.encode(extra).hex() if 'array(' in text else text}"  # repr abridges arrays


def call_request(calls: Calls, stored: Stored, indices: list[int], extra: Case) -> bytes:
    extra = dict(extra)
    probe = extra.pop("probe", calls.probe)
    arguments = {
        "target": probe or calls.about,
        "probe": bool(probe),
        "cases": [{**stored.cases[index], **extra} for index in indices],
        "seed": stored.seed + 100 * indices[0],
    }
    return wire.encode(["call", arguments])


class Trial:
    """Replies are remembered, so checks that make the same calls share one run of them."""

    def __init__(
        self,
        assignment: Assignment,
        session: Session,
        cases: dict[str, Stored],
        explaining: bool,
        verdicts: dict[str, bool] | None = None,
    ) -> None:
        self.explaining = explaining  # whether the student will read this trial's messages
        self.verdicts = verdicts or {}  # by check id
        self._assignment, self._session, self._cases = assignment, session, cases
        self.made: list[list[Any]] = []  # the name, cases and extra arguments of each set of calls
        self._outcomes: dict[object, tuple[Any, Failure | None]] = {}

    def call_ahead(self) -> None:
        """Starts with the calls that grading the solution made, since most submissions need most of them."""
        calls, opening = self._assignment.calls, self._assignment.manifest["opening"]
        self._session.call_ahead(
            [self._request(calls[name], at, extra, _key(name, at, extra)) for name, at, extra in opening]
        )

    def observe(self, calls: Calls, where: Where = None, **extra: Any) -> list[Observation]:
        """Makes the calls (those whose case `where` accepts), passing `extra` to the probe as well.

        `probe="name"` routes them through another probe. Raises Failure if one raises, hangs, or gives
        the wrong type or shape, or numbers that are not finite.
        """
        indices, key = self._select(calls, where, extra)
        return self._remembered(key, lambda: self._observe(calls, indices, extra, key))

    def match(self, calls: Calls, where: Where = None, **extra: Any) -> None:
        """As `observe`, and also raises Failure unless every value is the solution's."""
        observations, stored = self.observe(calls, where, **extra), self._cases[calls.name]
        wrong = next((seen for seen in observations if not stored.is_right(seen.index, seen.numbers)), None)
        if wrong is None:
            return
        if not self.explaining:
            raise Failure("")
        pairs = [(seen.numbers, stored.numbers[seen.index]) for seen in observations]
        mistake = self._lookalike(calls, {seen.index: seen.value for seen in observations})
        failure = wrong.failure(
            difference(wrong.value, wrong.expected), mistake or diagnose.by_numbers(pairs)
        )
        raise replace(failure, evidence=(calls, extra))

    def matches(self, calls: Calls, where: Where = None, **extra: Any) -> bool:
        """Whether `match` would pass."""
        stored = self._cases[calls.name]

        def decide() -> bool:
            try:
                observations = self.observe(calls, where, **extra)
            except Failure:
                return False
            return all(stored.is_right(seen.index, seen.numbers) for seen in observations)

        return self._remembered(("matches", self._select(calls, where, extra)[1]), decide)

    def stored(self, calls: Calls) -> list[tuple[Case, Any]]:
        """Each case with the solution's answer."""
        stored = self._cases[calls.name]
        return list(zip(stored.cases, stored.answers, strict=True))

    def once(self, helper: Callable[[Trial], T]) -> T:
        """`helper(trial)`, worked out only once for all checks. A Failure is remembered too."""
        return self._remembered(helper, lambda: helper(self))

    def passed(self, check_id: str) -> bool:
        if check_id not in self.verdicts:
            self.verdicts[check_id] = self.failure(check_id) is None
        return self.verdicts[check_id]

    def require(self, check_id: str, why: str = "") -> None:
        """Blocks this check unless the other passed."""
        if not self.passed(check_id):
            raise self.blocked(check_id, why)

    def blocked(self, check_id: str, why: str = "") -> Failure:
        return Failure(f"Needs {check_id} to pass first{why and ': ' + why}.", status="blocked")

    def failure(self, check_id: str) -> Failure | None:
        """Runs a check on this trial's cases."""
        judge = self._assignment.every_check[check_id].judge
        try:
            with np.errstate(all="ignore"):
                self._remembered(("check", check_id), lambda: judge(self))
        except Failure as failure:
            return failure
        except GraderError:
            raise
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                frame for frame in frames if frame.filename.startswith(str(self._assignment.folder))
            ] or frames
            place = f"{own[-1].filename}, line {own[-1].lineno}"
            raise GraderFault(
                f"The check {check_id} broke at {place}: {error!r}. No score was given."
            ) from error
        return None

    def _remembered(self, key: object, compute: Callable[[], T]) -> T:
        if key not in self._outcomes:
            try:
                self._outcomes[key] = compute(), None
            except Failure as raised:
                self._outcomes[key] = None, raised
        value: T
        value, failure = self._outcomes[key]
        if failure:
            raise replace(failure)
        return value

    def _select(self, calls: Calls, where: Where, extra: Case) -> tuple[list[int], str]:
        """The cases that `where` accepts, and a key for these calls with these arguments."""
        indices = [
            index for index, case in enumerate(self._cases[calls.name].cases) if not where or where(case)
        ]
        if not indices:
            raise ValueError(f"`where` accepts no case of {calls.name}")
        return indices, _key(calls.name, indices, extra)

    def _request(self, calls: Calls, indices: list[int], extra: Case, key: str) -> bytes:
        stored = self._cases[calls.name]
        if key not in stored.requests:
            request = call_request(calls, stored, indices, extra)
            if len(stored.requests) >= MAX_KEPT_REQUESTS:  # `extra` may differ for every submission
                return request
            stored.requests[key] = request
        return stored.requests[key]

    def _observe(self, calls: Calls, indices: list[int], extra: Case, key: str) -> list[Observation]:
        stored = self._cases[calls.name]
        self.made.append([calls.name, indices, extra])
        reply = self._session.call(self._request(calls, indices, extra, key), len(indices))
        try:
            if reply.problem:
                raise self._problem(calls, stored.cases[indices[len(reply.values)]], reply, reply.problem)
            answered = zip(indices, reply.values, reply.printed, strict=True)
            return [_observation(calls, stored, *answer, extra) for answer in answered]
        except Failure as failure:
            claims = zip(indices, [*reply.values, None], strict=False) if self.explaining else ()
            values = {index: readable_value(calls, stored, index, claim, extra) for index, claim in claims}
            mistake = self._lookalike(calls, values) or failure.mistake
            raise replace(failure, mistake=mistake, evidence=(calls, extra)) from None

    def _problem(self, calls: Calls, case: Case, reply: Reply, problem: Problem) -> Failure:
        if problem.text:
            clause = problem.text + ("" if problem.text[-1] in ".?" else ".")
            failure = _failure(calls, case, clause, reply.printed[-1], diagnose.by_error(problem.text))
        else:
            definitions = self._session.definitions
            before = [
                n for n in self._assignment.names if 0 < definitions.get(plain_name(n), 0) <= problem.line
            ]
            stub = max(before, key=lambda name: definitions[plain_name(name)], default=calls.about)
            needs = "" if stub == calls.about else f" needs {stub}, which"
            failure = Failure(f"{calls.about}{needs} is not implemented yet.", about=calls.about)
        return replace(failure, status=problem.status, line=problem.line, flag=problem.flag)

    def _lookalike(self, calls: Calls, values: dict[int, Any]) -> Mistake | None:
        if not self.explaining or calls.random:
            return None
        known = self._assignment.lookalikes.get(calls.name, [])
        return diagnose.by_lookalike(values, self._cases[calls.name], known)
