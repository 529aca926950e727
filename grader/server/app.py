"""Puts the service together, and runs it."""

import logging
import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from flask import Flask, Response, g, json, make_response
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, InternalServerError, RequestEntityTooLarge

from grader.errors import AuthoringError, UnusableInput
from grader.judge.assignment import Assignment, bundled, load_assignment
from grader.reports.text import number, printable
from grader.server import attempts, instructor_views, launch_views, platforms, student_views, web
from grader.server.database import Database
from grader.server.delivery import Delivery
from grader.server.grading import GradingPool
from grader.server.lti import Protocol
from grader.server.web import Service
from grader.settings import Settings

MAX_REQUEST_BYTES = attempts.MAX_UPLOAD_BYTES + 2**16


def serve(
    folder: Path,
    host: str,
    port: int,
    settings: Settings,
    names: list[str],
    jobs: int,
    ready: Callable[[str], None],
) -> None:
    """Run until interrupted. `ready` is given the address once requests are taken."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a queue in a rush is no news
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    offered = offered_assignments(names)
    with ExitStack() as stack:
        database = stack.enter_context(closing(Database(folder)))
        stack.enter_context(database.sole_service())
        if host not in platforms.LOOPBACK and not platforms.needs_launch(database):
            raise UnusableInput(
                f"With no LMS registered there is no login, so the service will not listen on {host}. "
                "Leave out --host, or run `grader register` first."
            )
        key = platforms.ToolKey.load(database)
        server = _listen(create_app(Service(database, key, Protocol(database, key), offered)), host, port)
        for part in GradingPool(database, offered, settings, jobs), Delivery(database, key):
            stack.callback(part.stop)
            part.start()
        shown = f"[{server.effective_host}]" if ":" in server.effective_host else server.effective_host
        ready(f"http://{shown}:{server.effective_port}")
        server.run()


def offered_assignments(names: list[str]) -> dict[str, Assignment]:
    """Those asked for, then the bundled ones that they do not replace."""

    def load(name: str) -> Assignment:
        assignment = load_assignment(name)
        _ = assignment.hidden, assignment.public, assignment.rubric  # so that no upload waits for them
        return assignment

    offered: dict[str, Assignment] = {}
    for assignment in map(load, dict.fromkeys(names)):
        if assignment.id in offered and assignment.layout.extension:  # it has the id of what it extends
            assignment.id = assignment.layout.extension.resolve().name
        if offered.setdefault(assignment.id, assignment) is not assignment:
            raise UnusableInput(f"Two of the assignments have the id {assignment.id}; rename one's folder.")
    for name in bundled():
        try:
            offered[name] = offered.get(name) or load(name)
        except AuthoringError as error:  # one that is being edited must not keep the others from students
            logging.warning("%s is not offered. %s", name, error)
    return offered


def _listen(app: Flask, host: str, port: int) -> Any:
    try:
        return create_server(
            app,
            host="127.0.0.1" if host == "localhost" else host,
            port=port,
            threads=web.THREADS,
            connection_limit=500,
            asyncore_use_poll=True,
            # Up to here an oversized upload gets our own message; beyond, it is cut off unread.
            max_request_body_size=2 * MAX_REQUEST_BYTES,
            clear_untrusted_proxy_headers=False,  # they are never believed, only noticed
            ident="nn-grader",
        )
    except (OSError, ValueError) as error:
        raise UnusableInput(f"Cannot listen on {host}, port {port}: {error}.") from error


def create_app(service: Service) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["grader"] = service
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    app.jinja_env.filters.update(number=number, utc=web.utc, printable=printable)
    for module in launch_views, student_views, instructor_views:
        app.register_blueprint(module.views)
    app.url_defaults(_name_the_seat)
    app.after_request(_protect)
    app.register_error_handler(HTTPException, _explain)
    return app


def _name_the_seat(endpoint: str, values: dict[str, Any]) -> None:
    """It picks the session's cookie, and grants nothing."""
    if "visitor" in g and g.visitor.link is not None:
        values["seat"] = g.visitor.seat


def _protect(response: Response) -> Response:
    response.headers["Cache-Control"] = "no-store"
    response.headers["Referrer-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    if "visitor" in g and g.visitor.link is None:  # only an LMS has reason to frame a page
        response.headers["Content-Security-Policy"] = "frame-ancestors 'none'"
    return response


def _explain(error: HTTPException) -> Response:
    message = error.description
    if isinstance(error, RequestEntityTooLarge):
        message = attempts.TOO_LARGE
    elif isinstance(error, InternalServerError):
        message = (
            "The service failed, through no fault of yours. Try again, and tell your instructor if it lasts."
        )
    body = (
        web.render("error.html", error.name, message=message)
        if web.wants_html()
        else json.jsonify(error=message)
    )
    return make_response(
        body, error.code, [header for header in error.get_headers() if header[0] != "Content-Type"]
    )
