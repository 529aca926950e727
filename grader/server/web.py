"""What every view uses: the service's parts, and rendering inside the shared page shell."""

import threading
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cache
from pathlib import Path
from typing import cast

from flask import current_app, render_template, request
from werkzeug.exceptions import NotFound

from grader.judge.assignment import Assignment
from grader.reports.page import page
from grader.server.database import Database
from grader.server.lti import Protocol
from grader.server.platforms import ToolKey

THREADS = 48


@dataclass(frozen=True)
class Service:
    database: Database
    key: ToolKey
    protocol: Protocol
    offered: dict[str, Assignment]  # by id, with the default first
    # Requests that wait for a report may take only some of the threads, so that uploads always get one.
    waiting_room: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(THREADS * 2 // 3))

    def assignment(self, assignment_id: str | None) -> Assignment:
        """One that is offered, by default the first. A name from outside is never taken for a path."""
        if not assignment_id:
            return next(iter(self.offered.values()))
        if assignment_id not in self.offered:
            raise NotFound(f"This service offers {', '.join(self.offered)}, and not {assignment_id!r}.")
        return self.offered[assignment_id]


def service() -> Service:
    return cast(Service, current_app.extensions["grader"])


def wants_html() -> bool:
    """True for a browser's navigation. Scripts, and curl with its */*, get JSON."""
    return request.accept_mimetypes.best_match(["application/json", "text/html"]) == "text/html"


def utc(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%d %H:%M:%S UTC")


@cache
def asset(name: str) -> str:
    return (Path(__file__).parent / "assets" / name).read_text(encoding="utf-8")


def render(template: str, title: str, script: str = "", **values: object) -> str:
    body = render_template(template, title=title, **values)
    return page(title, body, asset(script) if script else "", asset("service.css"))
