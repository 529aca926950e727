"""Generates an assignment's fixtures and template from its solution."""

import secrets
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from grader.authoring import slips
from grader.authoring.catalogue import load_catalogue
from grader.authoring.template import split
from grader.errors import AuthoringError, GraderFault, UnusableInput
from grader.judge import fixtures
from grader.judge.assignment import (
    Assignment,
    authoring_error,
    load_assignment,
    place_of_check,
    place_of_function,
)
from grader.judge.checks import Calls, Case, Failure
from grader.judge.compare import agree, flatten
from grader.judge.fixtures import Stored
from grader.judge.grading import Grader
from grader.judge.layout import Layout, locate, place_of, points_of, read_config
from grader.judge.session import Session
from grader.judge.trial import Trial, call_request, readable_value
from grader.settings import Settings
from grader.submission import Submission
from grader.worker.wire import Opaque, WireError, encode

PUBLIC_SEED = 0
DIGITS = 9


def generate(settings: Settings, seed: int | None = None) -> dict[Path, str]:
    """The text of every generated file. Without `seed`, the hidden seed stays what it was."""
    layout = locate(settings.assignment)
    if seed is None:
        seed = _hidden_seed(layout)
    if seed <= PUBLIC_SEED:
        raise UnusableInput("The hidden seed must be a positive whole number.")
    if layout.extension:
        assignment = load_assignment(settings.assignment)
        with Grader(settings, assignment) as grader:
            return {layout.own_hidden: fixtures.document(make_cases(grader, seed))}
    manifest = _manifest(layout)
    assignment = Assignment(layout, manifest)
    manifest["points"] = points_of(layout.folder, assignment.every_check)
    slips.refuse_bad_declarations(assignment, settings.allow)
    with Grader(settings, assignment) as grader:
        public, hidden = make_cases(grader, PUBLIC_SEED), make_cases(grader, seed)
        assignment.public, assignment.lookalikes = fixtures.case_set(public), {}
        lookalikes = _lookalikes(grader)
        first, second = (_require_full_marks(grader, fixtures.case_set(each)) for each in (public, hidden))
        manifest["opening"] = [made for made in first if fixtures.dumps(made) in map(fixtures.dumps, second)]
    return {
        layout.fixtures / "public.json": fixtures.document(public),
        layout.fixtures / "hidden.json": fixtures.document(hidden),
        layout.fixtures / "lookalikes.json": fixtures.document(lookalikes),
        layout.fixtures / "manifest.json": fixtures.document(manifest),
        layout.template / assignment.filename: assignment.template,
    }


def is_current(path: Path, text: str) -> bool:
    """Whether a file holds `text`, allowing for the last digits that differ between machines."""
    old = path.read_text(encoding="utf-8") if path.exists() else None
    if old is None or old == text or path.suffix != ".json":
        return old == text
    try:
        return agree(*({**fixtures.loads(each), fixtures.TYPED_KEYS: True} for each in (old, text)))
    except (ValueError, TypeError):
        return False


def _hidden_seed(layout: Layout) -> int:
    if layout.own_hidden.exists():
        return int(fixtures.read(layout.own_hidden)["seed"])
    return int(read_config(layout.extension or layout.folder).get("hidden_seed") or secrets.randbits(128))


def _manifest(layout: Layout) -> dict[str, Any]:
    config, parts = read_config(layout.folder), split(layout.folder / "solution.py")
    filename = config.get("filename", f"{layout.id}.py")
    if Path(filename).name != filename or not filename.endswith(".py"):
        place = place_of(layout.folder / "assignment.toml", "filename")
        raise AuthoringError(f"{place}: filename must be a plain name that ends in .py.")
    return {
        "id": layout.id,
        "title": config.get("title", layout.id),
        "filename": filename,
        "aliases": config.get("aliases", {}),
        "points": {},
        "opening": [],
        "hidden": True,
        "source": layout.source_digest(),
        "names": parts.names,
        "stubs": parts.stubs,
        "template": parts.template,
    }


def _solution(assignment: Assignment) -> Submission:
    """With its markers, so that line numbers in errors are the file's."""
    return Submission("solution.py", (assignment.folder / "solution.py").read_text(encoding="utf-8-sig"))


def make_cases(grader: Grader, seed: int) -> dict[str, Any]:
    """The content of a fixture file: inputs drawn under `seed`, and the solution's answers to them."""
    assignment = grader.assignment
    content: dict[str, Any] = {
        "source": assignment.manifest["source"],
        "seed": seed,
        fixtures.TYPED_KEYS: True,
    }
    signatures = slips.signatures(assignment.folder / "solution.py")
    with grader.session(_solution(assignment)) as session:
        for line, text in session.notes + session.failed_statements + session.doubts:
            raise AuthoringError(f"{assignment.folder / 'solution.py'}, line {line} {text}")
        for name, calls in assignment.calls.items():
            stored = _draw(calls, seed, assignment.folder)
            for case in stored.cases:
                slips.refuse_bad_case(calls, case, signatures.get(calls.about))
            if seed == PUBLIC_SEED and encode(stored.cases) != encode(
                _draw(calls, seed, assignment.folder).cases
            ):
                raise AuthoringError(f"{place_of_function(calls.cases)}: draw random numbers from rng only.")
            stored.answers = _answers(assignment, session, calls, stored)
            content[f"calls:{name}"] = {"cases": stored.cases, "answers": stored.answers, "seed": stored.seed}
    return content


def _draw(calls: Calls, seed: int, folder: Path) -> Stored:
    place = place_of_function(calls.cases)
    rng = np.random.default_rng([seed, zlib.crc32(calls.cases.__name__.encode())])
    stored = Stored([], [], int(rng.integers(2**31)))
    try:
        # Copied one by one: a generator may go on to change what it has yielded.
        stored.cases = [fixtures.loads(fixtures.dumps(case)) for case in calls.cases(rng) or []]
    except WireError:
        raise AuthoringError(f"{place}: an argument is too large; small arrays grade just as well.") from None
    except Exception as error:
        raise _blamed(error, folder, place) from None
    if not stored.cases or not all(isinstance(case, dict) for case in stored.cases):
        raise AuthoringError(f'{place}: yield a dict of arguments for each call, as in yield {{"x": x}}.')
    if opaque := next(_opaque(stored.cases), None):
        raise AuthoringError(f"{place}: an argument holds a {opaque.kind}; pass plain data, or use a probe.")
    return stored


def _blamed(error: BaseException, folder: Path, place: str) -> AuthoringError:
    """The author's line that raised or, if the call never reached their code, `place`."""
    return AuthoringError(str(authoring_error(error, folder)).replace(f"{folder}: ", f"{place}: ", 1))


def _answers(assignment: Assignment, session: Session, calls: Calls, stored: Stored) -> list[Any]:
    place = place_of_function(calls.cases)
    indices = list(range(len(stored.cases)))

    def read(claims: list[Any]) -> list[Any]:
        try:
            return [readable_value(calls, stored, index, claim, {}) for index, claim in enumerate(claims)]
        except Exception as error:
            raise _blamed(error, assignment.folder, place) from None

    reply = session.call(call_request(calls, stored, indices, {}), len(indices))
    if reply.problem:
        line = (
            f" See {assignment.folder / 'solution.py'}, line {reply.problem.line}."
            if reply.problem.line
            else ""
        )
        called = f"the probe {calls.probe}" if calls.probe else f"the solution's {calls.about}"
        raise AuthoringError(f"{place}: {called} {reply.problem.text or 'is not implemented'}.{line}")
    answers = read(reply.values)
    for answer in answers:
        if answer is None or any(_opaque(answer)) or not np.isfinite(flatten(answer)).all():
            raise AuthoringError(
                f"{place}: the solution must answer with finite, plain data, not {answer!r:.200}."
            )
    if calls.random:
        return [_zeroed(answer) for answer in answers]
    again = session.call(
        call_request(calls, Stored(stored.cases, [], stored.seed + 1), indices, {}), len(indices)
    )
    if not agree(read(again.values), answers):
        raise AuthoringError(
            f"{place}: the solution's answer is random; use @calls(..., random=True) and a @check."
        )
    return list(fixtures.loads(fixtures.dumps(answers, DIGITS)))


def _opaque(value: Any) -> Iterator[Opaque]:
    if isinstance(value, Opaque):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _opaque(item)


def _zeroed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _zeroed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_zeroed(item) for item in value]
    if isinstance(value, np.ndarray):
        return np.zeros(value.shape)
    return 0.0 if isinstance(value, float | int) else value


def _require_full_marks(grader: Grader, cases: dict[str, Stored]) -> list[list[Any]]:
    """Returns the calls that were made."""
    assignment = grader.assignment
    with grader.session(_solution(assignment)) as session:
        trial = Trial(assignment, session, cases, explaining=True)
        for id, check in assignment.every_check.items():
            place = place_of_check(check)
            try:
                failure = trial.failure(id)
            except GraderFault as fault:
                if fault.__cause__ is None:  # the sandbox's, not the check's
                    raise
                raise _blamed(fault.__cause__, assignment.folder, place) from None
            if failure:
                raise AuthoringError(f"{place}: the solution fails {id}: {failure.message}")
            with np.errstate(all="ignore"):
                verdict = cast(Callable[[Trial], object], check.judge)(trial)
            if isinstance(verdict, bool | np.bool_ | Failure):
                raise AuthoringError(f"{place}: what a check returns is ignored; raise a Failure to fail it.")
        return trial.made


def _lookalikes(grader: Grader) -> dict[str, list[dict[str, Any]]]:
    """What each known mistake, and each other function of the solution, answers to the public cases.

    Diagnosis compares a student's answers with these, so a kit gives hints without holding any source.
    """
    assignment = grader.assignment
    found: dict[str, list[dict[str, Any]]] = {}

    def record(session: Session, calls: Calls, extra: Case, id: str, text: str, rank: int) -> None:
        stored = assignment.public[calls.name]
        replies = [session.call(call_request(calls, stored, [i], extra), 1) for i in range(len(stored.cases))]
        claims = [reply.values[0] if reply.values else None for reply in replies]
        values = [readable_value(calls, stored, index, claim, extra) for index, claim in enumerate(claims)]
        values = [None if any(_opaque(v)) or not np.isfinite(flatten(v)).all() else v for v in values]
        known = found.setdefault(calls.name, [])
        is_new = rank or all(other["id"] != id for other in known)
        if is_new and any(value is not None for value in values) and not agree(values, stored.answers):
            sizes = [abs(flatten(value)).sum() for value in values]
            entry = {"id": id, "text": text, "rank": rank, "sizes": sizes, "values": values}
            known.append(fixtures.loads(fixtures.dumps(entry, 6)))

    for sample in load_catalogue(assignment).mistakes:
        if sample.hint:
            with grader.session(sample.submission) as session:
                trial = Trial(assignment, session, assignment.public, explaining=True)
                for failure in map(trial.failure, sorted(sample.fails)):
                    if failure and failure.evidence:
                        record(session, *failure.evidence, sample.id, sample.hint, rank=0)
    plain = [calls for calls in assignment.calls.values() if not calls.probe and not calls.random]
    with grader.session(_solution(assignment)) as session:
        for calls in plain:
            for other in assignment.names:
                text = f"This is what {other} should return, not {calls.about}."
                is_sibling = other.rpartition(".")[0] == calls.about.rpartition(".")[0]
                record(session, replace(calls, about=other), {}, "other-function", text, rank=2 - is_sibling)
    return {name: known for name, known in found.items() if known}
