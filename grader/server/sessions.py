"""Who is visiting: turns a verified launch into a session, and a session's token back into a visitor."""

import json
import secrets
import time
from dataclasses import dataclass

from grader.server import roles, scores
from grader.server.database import Database
from grader.server.lti import Launch, digest

LIFETIME_S = 4 * 3600  # also how long a page left open can outlast the LMS's closing date


@dataclass(frozen=True)
class Visitor:
    """With no LMS registered, this is the machine's own user, who has no token, person or link."""

    token: str = ""
    person: int | None = None
    link: int | None = None
    instructor: bool = False
    name: str = ""
    assignment: str = ""
    tool_url: str = ""
    learner: bool = False  # only a learner's uploads count; anyone else's are trials

    @property
    def seat(self) -> str:
        """Names this person, in this role, at this link. One browser can hold several."""
        return f"{self.link}-{self.person}-{'i' if self.instructor else 'l' if self.learner else 's'}"


def earlier_assignment(database: Database, launch: Launch) -> str | None:
    """What this link opened before, so that a new default does not change the work of a running course."""
    link = database.first(
        """SELECT assignment FROM links WHERE (platform, deployment, course, resource) = (?, ?, ?, ?)
           ORDER BY id DESC""",
        *(launch.platform.id, launch.deployment, launch.course, launch.resource),
    )
    return link["assignment"] if link else None


def start(database: Database, launch: Launch, assignment: str) -> Visitor:
    token, now = secrets.token_urlsafe(), time.time()
    instructor, learner = roles.is_instructor(launch.roles), roles.is_learner(launch.roles)
    with database.transaction():
        person, link = _person(database, launch), _link(database, launch, assignment)
        database.run("DELETE FROM sessions WHERE expires < ?", now)
        database.run(
            "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?)",
            *(digest(token), person, link, instructor, now + LIFETIME_S, learner),
        )
    return Visitor(
        token, person, link, instructor, launch.name, assignment, launch.platform.tool_url, learner
    )


def find(database: Database, token: str) -> Visitor | None:
    row = database.first(
        """SELECT person, link, instructor, name, assignment, tool_url, learner, links.deployment, deployments
           FROM sessions JOIN people ON people.id = person JOIN links ON links.id = link
           JOIN platforms ON platforms.id = links.platform WHERE token_sha256 = ? AND expires > ?""",
        *(digest(token), time.time()),
    )
    if not row or row["deployment"] not in json.loads(row["deployments"]):
        return None
    person, link, instructor, name, assignment, tool_url, learner = row[:7]
    return Visitor(token, person, link, bool(instructor), name, assignment, tool_url, bool(learner))


def _person(database: Database, launch: Launch) -> int:
    key = launch.platform.id, launch.deployment, launch.sub
    database.run(
        """INSERT INTO people (platform, deployment, sub, label, name) VALUES (?1, ?2, ?3, ?4, ?5)
           ON CONFLICT (platform, deployment, sub) DO UPDATE SET label = ?4, name = ?5""",
        *(*key, launch.label, launch.name),
    )
    return int(
        database.one("SELECT id FROM people WHERE (platform, deployment, sub) = (?, ?, ?)", *key)["id"]
    )


def _link(database: Database, launch: Launch, assignment: str) -> int:
    columns = "platform, deployment, course, resource, assignment"
    key = launch.platform.id, launch.deployment, launch.course, launch.resource, assignment
    database.run(
        f"""INSERT INTO links ({columns}, title) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
            ON CONFLICT ({columns}) DO UPDATE SET title = ?6""",
        *(*key, launch.title),
    )
    link = database.one(f"SELECT * FROM links WHERE ({columns}) = (?, ?, ?, ?, ?)", *key)
    # Some launches carry less than others, an instructor's for one, so nothing known is forgotten.
    known = link["lineitem"], link["lineitems"], link["scopes"]
    scopes = " ".join(sorted({*launch.scopes, *link["scopes"].split()}))
    gradebook = launch.lineitem or link["lineitem"], launch.lineitems or link["lineitems"], scopes
    if gradebook != known:
        database.run(
            "UPDATE links SET (lineitem, lineitems, scopes) = (?, ?, ?) WHERE id = ?", *gradebook, link["id"]
        )
        scores.send_again(database, link["id"])
    return int(link["id"])
