"""Proves a rubric: grades the solution, the template, every variant and every mistake."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple, TypeVar

from grader.authoring.build import make_cases
from grader.authoring.catalogue import Sample, load_catalogue
from grader.judge import fixtures
from grader.judge.assignment import place_of_check
from grader.judge.grading import Grader
from grader.judge.trial import Trial
from grader.report import Report
from grader.submission import Submission

T = TypeVar("T")


class Claim(NamedTuple):
    text: str
    objections: list[str]  # none, if the claim holds


def _lost(report: Report) -> set[str]:
    return {result.id for result in report.checks if result.status != "passed"}


def _objections(sample: Sample, report: Report, graded: set[str]) -> Iterator[str]:
    lost = _lost(report)
    if extra := lost - sample.fails:
        yield f"{sample.place}: {sample.id} should pass {', '.join(sorted(extra))}"
    if missed := (sample.fails & graded) - lost:
        yield f"{sample.place}: {sample.id} should fail {', '.join(sorted(missed))}"
    if report.provisional:
        yield f"{sample.place}: {sample.id} gets no final score. {report.flags[-1]}"


def _each(graders: Sequence[Grader], work: Callable[[Grader, Sample], T], samples: list[Sample]) -> list[T]:
    """Shares the samples out. Threads will do, since most of the time goes by in the workers."""
    idle: SimpleQueue[Grader] = SimpleQueue()
    for grader in graders:
        idle.put(grader)

    def run(sample: Sample) -> T:
        grader = idle.get()
        try:
            return work(grader, sample)
        finally:
            idle.put(grader)

    with ThreadPoolExecutor(len(graders)) as threads:
        return list(threads.map(run, samples))


def verify(grader: Grader, seeds: int = 0, more: Sequence[Grader] = ()) -> Iterator[Claim]:
    """`seeds` adds that many fresh sets of cases, on which every verdict must be the same.

    `more` graders of the same assignment share the work.
    """
    assignment, graders = grader.assignment, [grader, *more]
    catalogue = load_catalogue(assignment)
    graded = {check.id for check in assignment.checks}
    place = f"{assignment.folder / 'solution.py'}"
    solution = Sample("the solution", Submission("solution.py", catalogue.solution), place)
    template = Sample(
        "the template", Submission("template.py", assignment.template), place, fails=frozenset(graded)
    )
    samples = [solution, template, *catalogue.variants, *catalogue.mistakes]
    made = _each(graders, lambda one, sample: one.grade(sample.submission), samples)
    reports = {sample.place + sample.id: report for sample, report in zip(samples, made, strict=True)}

    def report(sample: Sample) -> Report:
        return reports[sample.place + sample.id]

    def judged(text: str, group: list[Sample]) -> Claim:
        return Claim(text, [line for s in group for line in _objections(s, report(s), graded)])

    def on_cases(cases: dict[str, fixtures.Stored], label: str) -> Iterator[str]:
        def lost_by(one: Grader, sample: Sample) -> set[str]:
            with one.session(sample.submission) as session:
                trial = Trial(assignment, session, cases, explaining=False)
                trial.call_ahead()
                return {id for id in graded if not trial.passed(id)}

        for sample, lost in zip(samples, _each(graders, lost_by, samples), strict=True):
            if changed := _lost(report(sample)) ^ lost:
                yield f"{sample.place}: {sample.id} differs on {label} in {', '.join(sorted(changed))}"

    yield judged(f"The solution scores {assignment.max_score} of {assignment.max_score}", [solution])
    lost = _lost(report(template))
    free = [f"{place_of_check(c)}: the template passes {c.id}" for c in assignment.checks if c.id not in lost]
    yield Claim("The template scores 0", free)
    yield judged(f"{len(catalogue.variants)} correct variants get full marks", catalogue.variants)
    yield judged(f"{len(catalogue.mistakes)} mistakes fail exactly their checks", catalogue.mistakes)
    misnamed = []
    for sample in catalogue.mistakes:
        names = {result.mistake_id for result in report(sample).checks if result.mistake_id}
        if names != sample.named and not (names < sample.named and sample.fails - graded):
            misnamed.append(
                f"{sample.place}: {sample.id} is named {sorted(names)}, not {sorted(sample.named)}; "
                f"if that is right, give it named = {sorted(names)}"
            )
    count = sum(bool(sample.named) for sample in catalogue.mistakes)
    yield Claim(
        f"{count} mistakes are named rightly, and the other {len(catalogue.mistakes) - count} not at all",
        misnamed,
    )
    exercised = {
        result.id
        for sample in catalogue.mistakes
        for result in report(sample).checks
        if result.status not in ("passed", "blocked")
    }
    idle = [
        f"{place_of_check(c)}: no mistake fails {c.id}" for c in assignment.checks if c.id not in exercised
    ]
    yield Claim(f"Each of the {len(graded)} checks is failed by some mistake", idle)
    yield Claim(
        "The public and the hidden seed give the same verdicts",
        list(on_cases(assignment.public, "the public seed")),
    )
    if seeds:
        sets = ((seed, fixtures.case_set(make_cases(grader, seed))) for seed in range(1, seeds + 1))
        changes = [line for seed, cases in sets for line in on_cases(cases, f"seed {seed}")]
        yield Claim(f"{seeds} other seeds give the same verdicts", changes)
