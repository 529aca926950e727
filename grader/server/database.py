"""The service's one file: a private SQLite database, shared by threads that can wait for a change."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from grader.errors import UnusableInput

FILENAME = "grader.db"

VERSION_1 = """
CREATE TABLE keys (pem TEXT NOT NULL);
CREATE TABLE platforms (
    id INTEGER PRIMARY KEY, issuer TEXT NOT NULL, client_id TEXT NOT NULL, deployments TEXT NOT NULL,
    auth_url TEXT NOT NULL, token_url TEXT NOT NULL, keys_url TEXT NOT NULL, audience TEXT NOT NULL,
    tool_url TEXT NOT NULL, UNIQUE (issuer, client_id)
);
CREATE TABLE nonces (nonce TEXT PRIMARY KEY, expires REAL NOT NULL);
CREATE TABLE people (
    id INTEGER PRIMARY KEY, platform INTEGER NOT NULL REFERENCES platforms, deployment TEXT NOT NULL,
    sub TEXT NOT NULL, label TEXT NOT NULL, name TEXT NOT NULL,
    stamp INTEGER NOT NULL DEFAULT 0, -- the timestamp of the last score posted
    UNIQUE (platform, deployment, sub)
);
CREATE TABLE links ( -- an assignment as placed in one course
    id INTEGER PRIMARY KEY, platform INTEGER NOT NULL REFERENCES platforms, deployment TEXT NOT NULL,
    course TEXT NOT NULL, resource TEXT NOT NULL, assignment TEXT NOT NULL, title TEXT NOT NULL,
    policy TEXT NOT NULL DEFAULT 'best', lineitem TEXT, lineitems TEXT, scopes TEXT NOT NULL DEFAULT '',
    UNIQUE (platform, deployment, course, resource, assignment)
);
CREATE TABLE sessions (
    token_sha256 TEXT PRIMARY KEY, person INTEGER NOT NULL REFERENCES people,
    link INTEGER NOT NULL REFERENCES links, instructor INTEGER NOT NULL, expires REAL NOT NULL
);
CREATE TABLE attempts ( -- link and person are NULL for uploads made with no LMS registered
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, link INTEGER REFERENCES links,
    person INTEGER REFERENCES people, trial INTEGER NOT NULL, assignment TEXT NOT NULL,
    filename TEXT NOT NULL, size INTEGER NOT NULL, sha256 TEXT NOT NULL, received REAL NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', -- then graded, unusable (the file's fault) or failed (ours)
    tries INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0, message TEXT NOT NULL DEFAULT '',
    score REAL, max_score REAL, held INTEGER NOT NULL DEFAULT 0,
    nothing_to_grade INTEGER NOT NULL DEFAULT 0 -- unusable, though it could be read
);
CREATE INDEX attempts_by_link ON attempts (link, person);
CREATE INDEX attempts_by_person ON attempts (person, received);
CREATE INDEX attempts_queued ON attempts (number) WHERE state = 'queued';
CREATE TABLE uploads (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE reports (attempt INTEGER PRIMARY KEY REFERENCES attempts, json TEXT NOT NULL);
CREATE TABLE scores ( -- the attempt that counts, and whether the LMS has it
    link INTEGER NOT NULL REFERENCES links, person INTEGER NOT NULL REFERENCES people,
    attempt INTEGER NOT NULL REFERENCES attempts,
    state TEXT NOT NULL DEFAULT 'pending', -- then delivered or refused
    tries INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0, problem TEXT NOT NULL DEFAULT '',
    newest_delivered INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (link, person)
);
CREATE INDEX scores_pending ON scores (tries, due) WHERE state = 'pending';
"""
# A score may also be `typed` (the LMS holds a grade that we did not send) or `kept` (and that grade stays).
# `confirmed` says that it was read back after delivery. `typed` and `share` are shares of full marks.
VERSION_2 = """
ALTER TABLE sessions ADD learner INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET learner = NOT instructor;
ALTER TABLE scores ADD confirmed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE scores ADD typed REAL;
CREATE TABLE replaceable ( -- grades that may stand in the LMS through us, or that an instructor gave up
    link INTEGER NOT NULL REFERENCES links, person INTEGER NOT NULL REFERENCES people,
    share REAL NOT NULL, PRIMARY KEY (link, person, share)
);
INSERT OR IGNORE INTO replaceable SELECT link, person, score / max_score FROM attempts JOIN scores USING (link, person)
    WHERE attempts.state = 'graded' AND NOT trial AND NOT held AND number <= max(attempt, newest_delivered);
"""
MIGRATIONS = [VERSION_1, VERSION_2]
VERSION = len(MIGRATIONS)


class Database:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.changed = threading.Condition()  # guards the connection, and is notified by every commit
        path = folder / FILENAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
            path.chmod(0o600)  # a restored backup may be wider; SQLite gives its side files the same mode
            self._connection = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise UnusableInput(f"Cannot keep the service's data in {folder}: {error}.") from error

    def _prepare(self) -> None:
        with self.transaction():
            version = self.all("PRAGMA user_version")[0][0]
            if version > VERSION:
                raise UnusableInput(
                    f"The database in {self.folder} is in format {version}, from a newer grader; "
                    f"this one reads format {VERSION}."
                )
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                for statement in [*script.split(";\n"), f"PRAGMA user_version = {number}"]:
                    self.run(statement)
        # An upload is acknowledged after its commit, so a commit must outlast a power cut (fullfsync: macOS).
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "foreign_keys = ON"):
            self.all(f"PRAGMA {setting}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commit everything in the block or nothing. An inner block joins the outer one."""
        with self.changed:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield
            self.changed.notify_all()

    def run(self, sql: str, *values: object) -> int:
        """Write, and return how many rows changed."""
        with self.transaction():
            return self._connection.execute(sql, values).rowcount

    def all(self, sql: str, *values: object) -> list[sqlite3.Row]:
        with self.changed:
            return self._connection.execute(sql, values).fetchall()

    def first(self, sql: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.all(sql, *values)), None)

    def one(self, sql: str, *values: object) -> sqlite3.Row:
        """The row, where it is a bug for there to be none."""
        return self.all(sql, *values)[0]

    def close(self) -> None:
        with self.changed:
            self._connection.close()

    @contextmanager
    def sole_service(self) -> Iterator[None]:
        """Keep a second service off this folder. SQLite's lock is portable, and dies with the process."""
        path = self.folder / "service.lock"
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=1)) as lock:
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.OperationalError as error:
                raise UnusableInput(f"Another `grader serve` is already using {self.folder}.") from error
            yield
