"""The output folder: atomic writes, and a ledger of which files are ours and what each report was made from."""

from __future__ import annotations

import csv
import hashlib
import os
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from grader.errors import UnusableInput

FORMAT = 2
STATE = ".grader-batch"
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def is_output(folder: Path) -> bool:
    """A student who ran a batch in their own folder has code there too."""
    return os.path.isdir(folder / STATE) and not any(
        path.suffix in (".py", ".ipynb") for path in folder.iterdir()
    )


def report_stems(students: Iterable[str]) -> Iterator[str]:
    """For each student, a path without its suffix that is theirs alone on any file system."""
    taken: set[str] = set()
    for student in students:
        stem = re.sub(r"[^\w.@+ -]|^[. ]", "_", student)[:50]
        if stem != student or not stem or stem.casefold() in taken or _DEVICE.match(stem):
            stem = f"{stem.replace('.', '_')}~{hashlib.sha256(ascii(student).encode()).hexdigest()[:10]}"
        taken.add(stem.casefold())
        yield f"reports/{stem}"


@contextmanager
def open_output(folder: Path) -> Iterator[Output]:
    """Holds the folder for this run alone."""
    try:
        (folder / STATE).mkdir(parents=True, exist_ok=True)
        ledger = sqlite3.connect(folder / STATE / "ledger.sqlite", timeout=0)
    except (OSError, sqlite3.Error) as error:
        raise UnusableInput(f"{folder} cannot be used as the output folder: {error}.") from None
    try:
        try:
            _lock(ledger, folder)
        except sqlite3.Error as error:
            if "locked" in str(error):
                raise UnusableInput(f"Another run is writing to {folder}; wait for it to end.") from None
            raise UnusableInput(
                f"The ledger in {folder} cannot be used ({error}); choose another --out."
            ) from None
        yield Output(folder, ledger)
    except sqlite3.Error as error:
        raise UnusableInput(
            f"The ledger in {folder} cannot be written ({error}); make room on its disk, and run again."
        ) from None
    finally:
        ledger.close()


def _lock(ledger: sqlite3.Connection, folder: Path) -> None:
    ledger.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT")
    version = ledger.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise UnusableInput(
            f"{folder} is in format {version}, from a newer grader; this one reads format {FORMAT}."
        )
    # Format 1 did not note its course file. The path "." stands for one that is unknown.
    unknown = "INSERT INTO course VALUES ('.');" * (version == 1 and _has_adjustments(folder))
    ledger.executescript(
        f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN; PRAGMA user_version = {FORMAT};
        CREATE TABLE IF NOT EXISTS files (name TEXT PRIMARY KEY, seal TEXT) WITHOUT ROWID;
        CREATE TABLE IF NOT EXISTS other_attempts (name TEXT, key BLOB, report BLOB, PRIMARY KEY (name, key));
        CREATE TABLE IF NOT EXISTS course (path BLOB); {unknown} COMMIT"""
    )


def _has_adjustments(folder: Path) -> bool:
    with (
        suppress(OSError, csv.Error),
        open(folder / "grades.csv", encoding="utf-8", errors="replace") as table,
    ):
        return any(
            row.get("penalty") not in (None, "", "0") or row.get("override") for row in csv.DictReader(table)
        )
    return False


class Output:
    """A name enters the ledger before its file exists and leaves after it is gone, so a kill orphans nothing."""

    def __init__(self, folder: Path, ledger: sqlite3.Connection) -> None:
        self.folder, self._ledger = folder, ledger

    @property
    def course(self) -> Path | None:
        """The course file that the grades were made with. It is kept relative, so the two can move together."""
        for (path,) in self._ledger.execute("SELECT path FROM course"):
            return Path(os.path.normpath(os.path.join(os.path.realpath(self.folder), os.fsdecode(path))))
        return None

    @course.setter
    def course(self, course: Path) -> None:
        path = os.path.realpath(course)
        with suppress(ValueError):  # on another drive
            path = os.path.relpath(path, os.path.realpath(self.folder))
        with self._ledger:
            self._ledger.execute("DELETE FROM course")
            self._ledger.execute("INSERT INTO course VALUES (?)", [os.fsencode(path)])

    def owns(self, name: str) -> bool:
        return self._ledger.execute("SELECT 1 FROM files WHERE name = ?", [name]).fetchone() is not None

    def claim(self, names: set[str]) -> None:
        """Makes these the folder's files: refuses if one is someone else's, and removes our others."""
        owned = {name for (name,) in self._ledger.execute("SELECT name FROM files")}
        for name in sorted(names - owned):
            if os.path.lexists(os.path.join(self.folder, name)):
                raise UnusableInput(
                    f"{self.folder / name} was not written by the grader, and would be overwritten. "
                    "Move it, or choose another --out."
                )
        self.discard(*(owned - names))
        with self._ledger:
            self._ledger.executemany("INSERT INTO files VALUES (?, NULL)", ([name] for name in names - owned))
        with self._failing("reports"):
            (self.folder / "reports").mkdir(exist_ok=True)

    def discard(self, *names: str) -> None:
        with self._ledger:
            for name in names:
                with self._failing(name):
                    (self.folder / name).unlink(missing_ok=True)
                self._ledger.execute("DELETE FROM files WHERE name = ?", [name])
                self._ledger.execute("DELETE FROM other_attempts WHERE name = ?", [name])

    def rename(self, name: str, new_name: str) -> None:
        if os.path.exists(self.folder / name):
            with self._failing(name):
                os.replace(self.folder / name, self.folder / new_name)

    @contextmanager
    def writing(self, name: str) -> Iterator[IO[bytes]]:
        scratch = os.path.join(self.folder, STATE, "partial")
        with self._failing(name):
            with open(scratch, "wb") as stream:
                yield stream
            os.replace(scratch, os.path.join(self.folder, name))

    def write(self, name: str, data: bytes) -> None:
        with self.writing(name) as stream:
            stream.write(data)

    @property
    def has_reports(self) -> bool:
        return self._ledger.execute("SELECT 1 FROM files WHERE seal NOT NULL").fetchone() is not None

    def store(self, stem: str, key: bytes, json: bytes, html: bytes) -> None:
        self.write(stem + ".html", html)
        self.write(stem + ".json", json)
        with self._ledger:
            self._ledger.execute(
                "UPDATE files SET seal = ? WHERE name = ?", [_seal(key, json, html), stem + ".json"]
            )

    def stored(self, stem: str, key: bytes) -> bytes | None:
        """The report's JSON, if both of its files are just as they were stored under this key."""
        (seal,) = self._ledger.execute("SELECT seal FROM files WHERE name = ?", [stem + ".json"]).fetchone()
        if not seal:
            return None
        try:
            json, html = self.read(stem + ".json"), self.read(stem + ".html")
        except OSError:
            return None
        return json if seal == _seal(key, json, html) else None

    def other_attempts(self, stem: str) -> dict[bytes, bytes]:
        """By key, the JSON of each report that was made for this student but does not count."""
        rows = self._ledger.execute("SELECT key, report FROM other_attempts WHERE name = ?", [stem + ".json"])
        return {key: zlib.decompress(report) for key, report in rows}

    def store_other_attempts(self, stem: str, reports: dict[bytes, bytes]) -> None:
        rows = [(stem + ".json", key, zlib.compress(report)) for key, report in reports.items()]
        with self._ledger:
            self._ledger.execute("DELETE FROM other_attempts WHERE name = ?", [stem + ".json"])
            self._ledger.executemany("INSERT INTO other_attempts VALUES (?, ?, ?)", rows)

    def read(self, name: str) -> bytes:
        with open(os.path.join(self.folder, name), "rb") as stream:
            return stream.read()

    @contextmanager
    def _failing(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            hint = (
                " Is it open in a spreadsheet?"
                if isinstance(error, PermissionError) and ".csv" in name
                else ""
            )
            raise UnusableInput(f"{self.folder / name} cannot be written: {error.strerror}.{hint}") from None


def _seal(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()
