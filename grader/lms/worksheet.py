"""What Moodle's grading worksheet says about a student, besides their grade."""

from __future__ import annotations

import re
from datetime import datetime
from typing import NamedTuple

from grader.lms.entries import written_time

TITLES = ("status", "group", "due date", "last modified (submission)", "grade can be changed")
# Moodle runs the parts of a status together, with " - " between them or nothing.
_EXTENSION = re.compile(r"Extension granted until:\s*(.*?\d:\d\d(?:\s?[AP]M)?|.*)", re.IGNORECASE)


class Terms(NamedTuple):
    """Times have no zone."""

    submitted: datetime | None = None
    due: datetime | None = None
    extension: datetime | None = None
    unread_date: str = ""  # a due date or an extension that is in no known form
    group: str = ""
    is_draft: bool = False
    is_locked: bool = False
    is_submitted: bool = False


NO_TERMS = Terms()


def read_terms(cells: dict[str, str]) -> Terms:
    """`cells` are those of TITLES that the worksheet has."""
    status, group, due, submitted, can_change = (cells.get(title, "").strip() for title in TITLES)
    extension = "".join(_EXTENSION.findall(status)[:1])
    return Terms(
        written_time(submitted),
        written_time(due),
        written_time(extension),
        next((text for text in (extension, due) if text.strip("-") and not written_time(text)), ""),
        group,
        status.casefold().startswith("draft"),
        can_change.casefold() == "no",
        status.casefold().startswith("submitted for grading"),
    )
