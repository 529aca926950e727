"""Which attempt counts for each student. A change puts the score in line for delivery, in the same commit."""

import sqlite3
from collections.abc import Sequence

from grader.server.database import Database

POLICIES = ("best", "latest")


def counted(attempts: Sequence[sqlite3.Row], policy: str) -> sqlite3.Row | None:
    """The one that counts among a student's attempts, oldest first. Of equal bests it is the least late."""
    eligible = [attempt for attempt in attempts if attempt["state"] == "graded" and not attempt["held"]]
    if not eligible:
        return None
    return eligible[-1] if policy == "latest" else max(eligible, key=lambda a: a["score"] / a["max_score"])


def undecided(attempts: Sequence[sqlite3.Row], policy: str) -> list[sqlite3.Row]:
    """A student's held or failed attempts that could still change their score."""
    stuck = [attempt for attempt in attempts if attempt["held"] or attempt["state"] == "failed"]
    if not (current := counted(attempts, policy)):
        return stuck
    if policy == "latest":
        return [attempt for attempt in stuck if attempt["number"] > current["number"]]
    return stuck if current["score"] < current["max_score"] else []


def recount(database: Database, link: int, person: int) -> None:
    with database.transaction():
        policy = database.one("SELECT policy FROM links WHERE id = ?", link)["policy"]
        attempts = database.all(
            "SELECT * FROM attempts WHERE link = ? AND person = ? AND NOT trial ORDER BY number", link, person
        )
        if attempt := counted(attempts, policy):
            database.run(
                """INSERT INTO scores (link, person, attempt) VALUES (?1, ?2, ?3) ON CONFLICT (link, person)
                   DO UPDATE SET attempt = ?3, state = 'pending', tries = 0, due = 0, problem = '', confirmed = 0
                   WHERE attempt != ?3""",
                *(link, person, attempt["number"]),
            )


def set_policy(database: Database, link: int, policy: str) -> None:
    with database.transaction():
        database.run("UPDATE links SET policy = ? WHERE id = ?", policy, link)
        for score in database.all("SELECT person FROM scores WHERE link = ?", link):
            recount(database, link, score["person"])


def release(database: Database, attempt: sqlite3.Row) -> None:
    """Let a held attempt count like any other."""
    with database.transaction():
        if database.run("UPDATE attempts SET held = 0 WHERE number = ? AND held", attempt["number"]):
            recount(database, attempt["link"], attempt["person"])


def send_again(database: Database, link: int, delivered_too: bool = False) -> None:
    database.run(
        """UPDATE scores SET state = 'pending', tries = 0, due = 0
           WHERE link = ? AND state != 'kept' AND (state != 'delivered' OR ?)""",
        *(link, delivered_too),
    )


def settle_typed(database: Database, link: int, person: int, share: float, replace: bool) -> None:
    """Keeps or gives up the typed grade that the instructor was shown. One typed since is asked about anew."""
    where = "WHERE (link, person) = (?1, ?2) AND state IN ('typed', 'kept') AND typed = ?3"
    with database.transaction():
        if replace:
            database.run(
                f"INSERT OR IGNORE INTO replaceable SELECT ?1, ?2, ?3 FROM scores {where}",
                link,
                person,
                share,
            )
        state = "pending" if replace else "kept"
        database.run(f"UPDATE scores SET state = ?4, tries = 0, due = 0 {where}", link, person, share, state)
