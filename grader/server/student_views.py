"""Uploading a file, and seeing one's attempts and their reports."""

import io
import sqlite3
from typing import Any

from flask import Blueprint, Response, json, redirect, request, send_file, url_for
from werkzeug import wrappers
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge

from grader.reports.student import report_fragment
from grader.reports.text import one_line
from grader.server import access, attempts
from grader.server.access import visitor
from grader.server.web import render, service, wants_html

views = Blueprint("student", __name__)
views.before_request(access.admit)

ATTEMPTS_SHOWN = 30
MAX_WAIT_S = 20
# A page in a frame without cookies follows its links by posting its token to them.
PAGE_METHODS = ["GET", "POST"]


@views.route("/", methods=PAGE_METHODS)
def home(shown: sqlite3.Row | None = None) -> str:
    """The upload form, a report (by default the latest) and the earlier attempts."""
    database, who = service().database, visitor()
    history = attempts.history(database, who.link, who.person, ATTEMPTS_SHOWN)
    chosen = shown["assignment"] if shown and shown["assignment"] in service().offered else None
    assignment = service().assignment(who.assignment or chosen)
    link = database.first("SELECT * FROM links WHERE id = ?", who.link)
    return _page(
        "home.html",
        assignment.title,
        shown or (history[0] if history and link else None),
        assignment=assignment,
        offered=service().offered,
        history=history,
        link=link,
        limit=attempts.MAX_UPLOAD_BYTES,
        too_large=attempts.TOO_LARGE,
    )


def _page(template: str, title: str, shown: sqlite3.Row | None, **values: object) -> str:
    report = shown and attempts.report_of(service().database, shown)
    values |= {"shown": shown, "report_html": report and report_fragment(report)}
    return render(template, title, "home.js", visitor=visitor(), token=access.token_for_page(), **values)


@views.post("/submissions")
def upload() -> Response | wrappers.Response:
    files = request.files.getlist("file")
    if len(files) != 1 or not files[0].filename:
        raise BadRequest("Send one file, in the multipart field `file`. To send several, zip them.")
    data = files[0].read()
    if len(data) > attempts.MAX_UPLOAD_BYTES:
        raise RequestEntityTooLarge
    assignment = service().assignment(visitor().assignment or request.values.get("assignment"))
    name = one_line(files[0].filename.replace("\\", "/").rpartition("/")[2])[-200:] or "unnamed"
    attempt_id = attempts.accept(service().database, visitor(), assignment.id, name, data)
    if wants_html():  # the form, with scripts off
        return redirect(url_for(".attempt", attempt_id=attempt_id, wait=MAX_WAIT_S), 303)
    url = (visitor().tool_url or request.host_url.rstrip("/")) + url_for(".attempt", attempt_id=attempt_id)
    response = json.jsonify(id=attempt_id, url=url, state="queued")
    response.status_code, response.location = 202, url
    return response


@views.route("/submissions/<attempt_id>", methods=PAGE_METHODS)
def attempt(attempt_id: str) -> str | dict[str, Any]:
    row = _wait_for(attempt_id, min(MAX_WAIT_S, request.args.get("wait", 0, type=int)))
    if not wants_html():
        report = attempts.report_of(service().database, row)
        return {
            **{name: row[name] for name in ("id", "state", "assignment", "message")},
            "held": bool(row["held"]),
            "report": report and json.loads(report.to_json()),
        }
    if (row["person"], row["link"]) == (visitor().person, visitor().link):
        return home(row)
    history = attempts.history(service().database, row["link"], row["person"], ATTEMPTS_SHOWN)
    return _page("review.html", row["name"] or row["label"], row, history=history)


def _wait_for(attempt_id: str, timeout_s: float) -> sqlite3.Row:
    """The attempt, as soon as it has left the queue or the time is up."""
    database, room = service().database, service().waiting_room
    if timeout_s > 0 and room.acquire(blocking=False):
        try:
            with database.changed:
                database.changed.wait_for(
                    lambda: attempts.visible(database, visitor(), attempt_id)["state"] != "queued", timeout_s
                )
        finally:
            room.release()
    return attempts.visible(database, visitor(), attempt_id)


@views.route("/submissions/<attempt_id>/file", methods=PAGE_METHODS)
def original(attempt_id: str) -> Response:
    row = attempts.visible(service().database, visitor(), attempt_id)
    data = io.BytesIO(attempts.upload_of(service().database, row))
    return send_file(data, "application/octet-stream", as_attachment=True, download_name=row["filename"])
