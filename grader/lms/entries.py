"""What a download holds once its layout is understood: each student's attempts, and their files."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime

from grader.archive import File

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WRITTEN_TIME = re.compile(
    r"(?:[a-z]+day,? )?(?:(?P<month>[a-z]+)\.? (?P<day>\d\d?)|(?P<day2>\d\d?) (?P<month2>[a-z]+)\.?),? "
    r"(?P<year>\d{4}),? (?P<hour>\d\d?)[:_]?(?P<minute>\d\d)(?: ?(?P<half>[ap])\.?m\.?)?(?: ?\(\d+\))?"
)


@dataclass(slots=True)
class Attempt:
    label: str = ""  # as the download writes it; tells one student's attempts apart
    time: datetime | None = None  # has no zone if the download gives none
    late: bool | None = None  # the LMS's own verdict, where it gives one
    files: list[File] = field(default_factory=list)  # under the names that the student gave them
    # For each file, what the LMS put before its name. The feedback upload wants that back.
    stamps: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class Entry:
    """One student's part of a download."""

    student: str
    name: str = ""
    keys: tuple[str, ...] = ()  # ids that a gradebook may know the student by
    attempts: list[Attempt] = field(default_factory=list)
    recognised: bool = True  # false for something that lies among an LMS's files but is not named like them


class Collector:
    """Gathers files into entries while a layout is tried on them."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], Entry] = {}
        self.strays: list[File] = []

    def add(self, entry: Entry, attempt: Attempt, *files: File, stamp: str = "") -> None:
        entry = self._entries.setdefault((entry.student, entry.name), entry)
        known = next((other for other in entry.attempts if other.label == attempt.label), None)
        if known is None:
            entry.attempts.append(attempt)
        (known or attempt).files.extend(files)
        (known or attempt).stamps.update((file.name, stamp) for file in files if stamp)

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries.values())


def renamed(file: File, name: str) -> File:
    return File(name, file.size, file.open)


def written_time(text: str) -> datetime | None:
    """A time such as "Oct 3, 2026 915 PM" or "Saturday, 3 October 2026, 21:15"; None for other forms."""
    match = _WRITTEN_TIME.fullmatch(" ".join(text.lower().split()))
    if not match:
        return None
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] == "p")
    try:
        month = _MONTHS.index((match["month"] or match["month2"])[:3]) + 1
        return datetime(
            int(match["year"]), month, int(match["day"] or match["day2"]), hour, int(match["minute"])
        )
    except ValueError:
        return None
