"""The instructor's view of one assignment in their course: results, held attempts and unsent scores."""

import io
import sqlite3
from itertools import groupby

from flask import Blueprint, redirect, render_template, request, send_file, url_for
from werkzeug.exceptions import BadRequest, Forbidden
from werkzeug.wrappers import Response

from grader.judge.assignment import Assignment
from grader.reports.classroom import Row, class_page, grades_csv
from grader.server import access, attempts, grading, scores
from grader.server.access import visitor
from grader.server.web import asset, service, utc

views = Blueprint("instructor", __name__, url_prefix="/class")

ROWS_SHOWN = 200  # of each list above the class's table


@views.before_request
def require_instructor() -> None:
    access.admit()
    if not visitor().instructor:
        raise Forbidden("This page is for the course's instructors.")


@views.get("")
def results() -> str:
    link, assignment = _link(), service().assignment(visitor().assignment)
    students = _students(link)
    counted = service().database.all(
        """SELECT name, label, scores.*, score, max_score FROM scores
           JOIN people ON people.id = scores.person JOIN attempts ON number = attempt
           WHERE scores.link = ? ORDER BY scores.state DESC, name""",
        link["id"],
    )
    undecided = [attempt for own in students for attempt in scores.undecided(own, link["policy"])]
    panel = render_template(
        "panel.html",
        link=link,
        unsent=[score for score in counted if score["state"] in ("pending", "refused")],
        typed=[score for score in counted if score["state"] in ("typed", "kept")],
        unconfirmed=sum(score["state"] == "delivered" and not score["confirmed"] for score in counted),
        undecided=undecided,
        limit=ROWS_SHOWN,
        style=asset("service.css"),
    )
    return class_page(assignment, [_row(assignment, own, link["policy"]) for own in students], panel)


@views.get("/grades.csv")
def spreadsheet() -> Response:
    link, assignment = _link(), service().assignment(visitor().assignment)
    text = grades_csv(assignment, [_row(assignment, own, link["policy"]) for own in _students(link)])
    data = io.BytesIO(text.encode())
    return send_file(data, "text/csv", as_attachment=True, download_name="grades.csv")


@views.post("")
def open_in_window() -> Response:
    """The class page's links need a cookie, which a frame may be denied but a window of its own is not."""
    return access.remember_session(_back())


@views.post("/policy")
def policy() -> Response:
    if request.form.get("policy") not in scores.POLICIES:
        raise BadRequest(f"The policy must be {' or '.join(scores.POLICIES)}.")
    scores.set_policy(service().database, _link()["id"], request.form["policy"])
    return _back()


@views.post("/release/<attempt_id>")
def release(attempt_id: str) -> Response:
    scores.release(service().database, attempts.visible(service().database, visitor(), attempt_id))
    return _back()


@views.post("/resend")
def resend() -> Response:
    scores.send_again(service().database, _link()["id"], delivered_too="all" in request.form)
    return _back()


@views.post("/typed/<int:person>")
def typed(person: int) -> Response:
    share = request.form.get("typed", -1.0, type=float)
    scores.settle_typed(service().database, _link()["id"], person, share, replace="replace" in request.form)
    return _back()


@views.post("/regrade")
def regrade() -> Response:
    grading.grade_again(service().database, _link()["id"])
    return _back()


def _back() -> Response:
    return redirect(url_for(".results"), 303)


def _link() -> sqlite3.Row:
    return service().database.one("SELECT * FROM links WHERE id = ?", visitor().link)


def _students(link: sqlite3.Row) -> list[list[sqlite3.Row]]:
    """Each student's attempts, oldest first."""
    rows = service().database.all(
        """SELECT attempts.*, name, label FROM attempts JOIN people ON people.id = person
           WHERE link = ? AND NOT trial ORDER BY label, person, number""",
        link["id"],
    )
    return [list(own) for _, own in groupby(rows, lambda row: row["person"])]


def _row(assignment: Assignment, own: list[sqlite3.Row], policy: str) -> Row:
    counted, undecided = scores.counted(own, policy), scores.undecided(own, policy)
    attempt = counted or (undecided or own)[-1]
    report = attempts.report_of(service().database, attempt)
    fields: dict[str, object] = {
        "student": attempt["label"],
        "name": attempt["name"],
        "file": attempt["filename"],
        "submitted": utc(attempt["received"]),
        "link": url_for("student.attempt", attempt_id=attempt["id"]),
    }
    if report:  # by id, because the rubric may have changed since
        points = {result.id: result.points for result in report.checks}
        fields["points"] = tuple(points.get(check.id, 0) for check in assignment.checks)
    if counted and report:
        flags = list(report.flags)
        if undecided:
            flags.append("Another attempt, which could change this score, is waiting for you.")
        if report.max_score != assignment.max_score:
            flags.append(f"This attempt was graded out of {report.max_score}, under an earlier rubric.")
        return Row.of(report, flags=flags, **fields)
    reason = {
        "graded": "Held: its score is not sent until you release it.",
        "queued": "Waiting to be graded.",
        "failed": "The grader failed on this upload; the service's log says why.",
    }.get(attempt["state"], attempt["message"])
    status = "nothing_to_grade" if attempt["nothing_to_grade"] else "needs_attention"
    return Row.of(report, status=status, reason=reason, **fields)
