"""Uploads: accepting one within the limits, and reading attempts back for those who may see them."""

import hashlib
import math
import secrets
import sqlite3
import time
from typing import NamedTuple

from werkzeug.exceptions import NotFound, TooManyRequests

from grader.archive import MB
from grader.report import Report
from grader.server.database import Database
from grader.server.sessions import Visitor
from grader.source import MAX_NOTEBOOK_BYTES

MAX_UPLOAD_BYTES = MAX_NOTEBOOK_BYTES  # whatever single file can be graded can be uploaded
TOO_LARGE = f"That file is larger than the limit of {MAX_UPLOAD_BYTES // MB} MB. Upload just your code."


class Allowance(NamedTuple):
    window_s: int
    uploads: int
    size: int


# Far more than anyone editing by hand reaches. The daily one keeps a script from filling the disk.
STUDENT = (Allowance(300, 60, 300 * MB), Allowance(86400, 1000, 1000 * MB))
LOCAL_USER = (Allowance(300, 5000, 5000 * MB),)


def accept(database: Database, visitor: Visitor, assignment: str, filename: str, data: bytes) -> str:
    """Queue an upload and return its id. It is on disk when this returns."""
    attempt_id, sha256, now = secrets.token_hex(12), hashlib.sha256(data).hexdigest(), time.time()
    with database.transaction():
        for allowance in LOCAL_USER if visitor.person is None else STUDENT:
            _check(database, visitor, allowance, len(data), now)
        database.run("INSERT OR IGNORE INTO uploads VALUES (?, ?)", sha256, data)
        database.run(
            """INSERT INTO attempts (id, link, person, trial, assignment, filename, size, sha256, received)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            *(attempt_id, visitor.link, visitor.person, not visitor.learner),
            *(assignment, filename, len(data), sha256, now),
        )
    return attempt_id


def _check(database: Database, visitor: Visitor, allowance: Allowance, size: int, now: float) -> None:
    count, total, oldest = database.one(
        "SELECT count(*), total(size), min(received) FROM attempts WHERE person IS ? AND received > ?",
        *(visitor.person, now - allowance.window_s),
    )
    if count >= allowance.uploads or total + size > allowance.size:
        wait_s = math.ceil(oldest + allowance.window_s - now)
        raise TooManyRequests(
            "You have uploaded too much in a short time, so this file was not taken. Your earlier attempts "
            f"are safe. Try again in {math.ceil(wait_s / 60)} min.",
            retry_after=wait_s,
        )


def visible(database: Database, visitor: Visitor, attempt_id: str) -> sqlite3.Row:
    """The attempt, if it is the visitor's own or from the course they teach. Others seem not to exist."""
    attempt = database.first(
        """SELECT attempts.*, people.name, people.label FROM attempts LEFT JOIN people ON people.id = person
           WHERE attempts.id = ? AND (person IS ? OR ? AND link IN (
               SELECT other.id FROM links mine JOIN links other USING (platform, deployment, course)
               WHERE mine.id = ?))""",
        *(attempt_id, visitor.person, visitor.instructor, visitor.link),
    )
    if not attempt:
        raise NotFound("You have no such submission.")
    return attempt


def history(database: Database, link: int | None, person: int | None, limit: int) -> list[sqlite3.Row]:
    """One person's latest attempts, newest first, and the one that counts, which has `delivery` set."""
    return database.all(
        """SELECT attempts.*, scores.state AS delivery FROM attempts
           LEFT JOIN scores ON (scores.link, scores.person, attempt) = (?1, ?2, number)
           WHERE attempts.link IS ?1 AND attempts.person IS ?2 AND (delivery IS NOT NULL OR number IN (
               SELECT number FROM attempts WHERE link IS ?1 AND person IS ?2 ORDER BY number DESC LIMIT ?3))
           ORDER BY number DESC""",
        *(link, person, limit),
    )


def upload_of(database: Database, attempt: sqlite3.Row) -> bytes:
    return bytes(database.one("SELECT data FROM uploads WHERE sha256 = ?", attempt["sha256"])["data"])


def report_of(database: Database, attempt: sqlite3.Row) -> Report | None:
    if attempt["state"] != "graded":
        return None
    return Report.from_json(
        database.one("SELECT json FROM reports WHERE attempt = ?", attempt["number"])["json"]
    )
