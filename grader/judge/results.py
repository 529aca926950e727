"""Runs an assignment's checks on a loaded submission, and writes the Report."""

import re
from bisect import bisect_right
from itertools import chain

from grader.judge.assignment import Assignment, total
from grader.judge.checks import Check, Failure
from grader.judge.session import Remark, Session
from grader.judge.trial import Trial
from grader.report import Location, Report, Result
from grader.submission import Submission
from grader.worker import plain_name

MAX_NOTES = 12
CONTEXT_LINES = 3
ONLY_HIDDEN = (
    "This passes on the public cases, but not on the hidden ones, which differ only in their random numbers. "
    "It must work for any input."
)
OUT_OF_TIME = "This was not judged, because earlier calls used up the submission's time."
UNFINISHED = "The submission used up its time before every check had run, so this score may be too low."
TRESPASS = "The code reaches into the grader's own code, memory or channel, so this score cannot be trusted."


def make_report(
    assignment: Assignment, session: Session, submission: Submission, environment: dict[str, str]
) -> Report:
    trial = Trial(
        assignment, session, assignment.hidden or assignment.public, explaining=not assignment.hidden
    )
    trial.call_ahead()
    failed = [check.id for check in assignment.checks if not trial.passed(check.id)]
    is_unfinished, has_borrowed = session.has_run_out and bool(failed), bool(session.borrowed)
    if (failed or has_borrowed) and not trial.explaining:
        # What the student reads comes from a worker that saw no hidden case, and is told only the verdicts.
        session.start_afresh()
        trial = Trial(assignment, session, assignment.public, explaining=True, verdicts=trial.verdicts)
    unexplained = Failure(OUT_OF_TIME, status="timeout") if is_unfinished else Failure(ONLY_HIDDEN)
    failures = {id: trial.failure(id) or unexplained for id in failed}
    for check in assignment.checks if has_borrowed else ():
        trial.failure(check.id)
    results = [_result(check, failures.get(check.id), session, submission) for check in assignment.checks]
    flagged = {failure.flag: id for id, failure in reversed(failures.items()) if failure.flag}
    has_errors = any(result.status in ("error", "not_implemented") for result in results)
    holds = [UNFINISHED] * is_unfinished + [TRESPASS] * session.has_trespassed
    return Report(
        assignment=assignment.id,
        title=assignment.title,
        score=total(result.points for result in results),
        max_score=assignment.max_score,
        submission=submission.name,
        submission_sha256=submission.sha256,
        rubric=assignment.rubric,
        notes=[
            *submission.notes,
            *_sentences(session.notes + session.failed_statements * has_errors, session, submission),
            *(f"{spelling} was taken to mean {name}." for name, spelling in session.spellings),
            *(
                f"The code uses {what}, which numpy {environment['numpy']} lacks. It was graded as on a version "
                "that has it."
                for what in session.borrowed
            ),
        ],
        flags=[
            *(f"The code for {id} {flag}." for flag, id in flagged.items()),
            *_sentences(session.doubts if failed else [], session, submission),
            *holds,
        ],
        provisional=bool(holds),
        checks=results,
        sandbox=environment["sandbox"],
        python=environment["python"],
        numpy=environment["numpy"],
    )


def _result(check: Check, failure: Failure | None, session: Session, submission: Submission) -> Result:
    if failure is None:
        return Result(check.id, check.title, check.group, "passed", check.points, check.points)
    location = _locate(failure.line or _line_of_interest(failure, session), session, submission)
    headline, newline, detail = failure.message.partition("\n")
    if location and failure.line and failure.status != "not_implemented":
        headline += f" See {location.label}."
    mistake_id, mistake = failure.mistake or (None, None)
    return Result(
        check.id,
        check.title,
        check.group,
        failure.status,
        0,
        check.points,
        headline + newline + detail,
        mistake,
        mistake_id,
        location,
        failure.printed,
        failure.picture,
    )


def _line_of_interest(failure: Failure, session: Session) -> int:
    start = session.definitions.get(plain_name(failure.about), 0)
    if not failure.near:
        return start
    pattern = re.compile(failure.near)
    lines = chain(range(max(start, 1), len(session.source) + 1), range(start - 1, 0, -1))
    return next((n for n in lines if pattern.search(session.source[n - 1][:200].partition("#")[0])), start)


def _locate(line: int, session: Session, submission: Submission) -> Location | None:
    if not 0 < line <= len(session.source):
        return None
    places = [
        (1, ""),
        *((start, f"cell {number}, ") for number, start in enumerate(submission.cells, 1)),
        *((start, f"{file}, ") for file, start in submission.modules),
        (len(session.source) + 1, ""),
    ]
    after = bisect_right(places, line, key=lambda place: place[0])
    (start, place), (end, _) = places[after - 1 : after + 1]
    above = 0 if session.source[line - 1].lstrip().startswith("def ") else CONTEXT_LINES
    first, last = max(start, line - above), min(end - 1, line - above + 2 * CONTEXT_LINES)
    number = line - start + 1
    label = f"{place}line {number}"
    return Location(
        label, number, first - start + 1, [text[:200] for text in session.source[first - 1 : last]]
    )


def _sentences(remarks: list[Remark], session: Session, submission: Submission) -> list[str]:
    sentences = []
    for line, text in sorted(set(remarks))[:MAX_NOTES]:
        location = _locate(line, session, submission)
        label = (
            re.sub(r"^(cell|line)(?= \d)", lambda word: word[0].title(), location.label) if location else ""
        )
        sentences.append(f"{label or 'A line'} {text.replace('..', '.')}")
    if len(remarks) > MAX_NOTES:
        sentences.append(f"{len(remarks) - MAX_NOTES} more lines had such problems.")
    return sentences
