"""The course file: the deadline, the late penalty, and the instructor's decisions about single students."""

from __future__ import annotations

import difflib
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from grader.archive import MB, File
from grader.errors import UnusableInput

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FORMAT = 1
MAX_COURSE_BYTES = 10 * MB


@dataclass(frozen=True)
class Late:
    percent_per_day: float  # of the assignment's maximum, for each day or part of one
    grace_minutes: float = 0
    max_percent: float = 100


@dataclass(frozen=True)
class Decision:
    """What the instructor has settled about one student."""

    extension: datetime | None = None
    submitted: datetime | None = None
    days_late: int | None = None
    override: float | None = None
    reason: str = ""
    accept: bool = False
    ignore: bool = False
    gradebook: tuple[str, ...] = ()
    attempt: str | None = None
    file: str | None = None


@dataclass(frozen=True)
class Course:
    """Every time in it is in `timezone`, and names one instant."""

    deadline: datetime | None = None
    timezone: ZoneInfo | None = None
    out_of: float | None = None
    late: Late | None = None
    attempts: str | None = None  # "best" or "latest"
    students: dict[str, Decision] = field(default_factory=dict)


def read_course(path: Path, max_score: float) -> Course:
    try:
        return _course(tomllib.loads(File.at(path).read(MAX_COURSE_BYTES).decode("utf-8-sig")), max_score)
    except UnicodeError:
        raise UnusableInput(f"{path.name} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        advice = "Text, names and times go in straight quotes, and decimals take a point."
        if "twice" in str(error):
            advice = "Put all of one student's lines under one heading."
        raise UnusableInput(f"{path.name} is not valid TOML: {error}. {advice}") from None
    except _Wrong as error:
        raise UnusableInput(f"{path.name}: {error}") from None


def suggestion(word: str, options: list[str]) -> str:
    return "".join(f' Did you mean "{close}"?' for close in difflib.get_close_matches(word, options, 1))


class _Wrong(Exception):
    pass


def _course(data: dict[str, Any], max_score: float) -> Course:
    version = data.pop("format", FORMAT)
    if version != FORMAT:
        raise _Wrong(f"this grader reads format = {FORMAT}, not {version!r}; a newer one may be needed.")
    table = _Table(data, "", Course)
    zone = table.get("timezone", _zone)
    if table.get("out_of", _amount) == 0:
        raise _Wrong("out_of must be more than 0.")
    late = None
    if "late" in data:
        policy = _Table(data["late"], "late.", Late)
        if "percent_per_day" not in policy.data:
            raise _Wrong("[late] needs percent_per_day.")
        late = Late(
            **{key: policy.get(key, _amount if "minutes" in key else _percent) for key in policy.data}
        )
    students = _Table(data.get("students", {}), "students.").data
    course = Course(
        table.get("deadline", lambda value: _time(value, zone)),
        zone,
        data.get("out_of"),
        late,
        table.get("attempts", _policy),
        {key: _decision(key, value, zone, max_score) for key, value in students.items()},
    )
    for key, decision in course.students.items():
        if (decision.extension or decision.submitted) and not course.deadline:
            raise _Wrong(f'students."{key}" has a time, but there is no deadline to compare it with.')
        if decision.days_late and not late:
            raise _Wrong(f'students."{key}" has days_late, but there is no [late] penalty.')
    return course


def _decision(key: str, data: object, zone: ZoneInfo | None, max_score: float) -> Decision:
    where = f'students."{key}"'
    table = _Table(data, where + ".", Decision)
    readers: dict[str, Callable[[Any], Any]] = {
        "extension": lambda value: _time(value, zone),
        "submitted": lambda value: _time(value, zone),
        "days_late": _whole,
        "override": lambda value: _amount(value, max_score),
        "accept": _switch,
        "ignore": _switch,
        "gradebook": lambda value: tuple(map(_text, value if isinstance(value, list) else [value])),
    }
    decision = Decision(**{name: table.get(name, readers.get(name, _text)) for name in table.data})
    if decision.override is not None and not decision.reason:
        raise _Wrong(f"{where} has an override, so it needs a reason.")
    if decision.days_late is not None and (decision.extension or decision.submitted):
        raise _Wrong(f"{where} has both days_late and a time; keep one.")
    if decision.ignore and set(table.data) - {"ignore", "reason"}:
        raise _Wrong(f"{where} is ignored, so it can have nothing else but a reason.")
    return decision


class _Table:
    """A TOML table whose keys are the fields of `shape`, and whose errors name their key."""

    def __init__(self, data: object, prefix: str, shape: type | None = None) -> None:
        if not isinstance(data, dict):
            raise _Wrong(f"{prefix[:-1]} must be a table, under the heading [{prefix[:-1]}].")
        self.data: dict[str, Any] = data
        self.prefix = prefix
        known = [item.name for item in fields(shape)] if shape else list(data)
        for key in data:
            if key not in known:
                hint = suggestion(key, known) or f" The keys here are {', '.join(known)}."
                if prefix and key in ("format", "deadline", "timezone", "out_of", "attempts"):
                    hint = " It belongs above the first [heading]."
                elif shape is Decision and isinstance(data[key], dict):
                    hint = " An id that holds a dot goes in quotes."
                raise _Wrong(f"{prefix}{key} is not a key of the course file.{hint}")

    def get(self, key: str, read: Callable[[Any], Any]) -> Any:
        try:
            return read(self.data[key]) if key in self.data else None
        except _Wrong as error:
            raise _Wrong(f"{self.prefix}{key} = {self.data[key]} {error}") from None


def _amount(value: Any, most: float = math.inf) -> float:
    if type(value) not in (int, float) or not 0 <= value <= min(most, 1e9):
        raise _Wrong(
            f"must be a number from 0{f' to {most:g}' if most < math.inf else ' up'}, without quotes."
        )
    return float(value)


def _percent(value: Any) -> float:
    if 0 < _amount(value, 100) < 0.5:
        raise _Wrong("looks like a fraction; write 10 for 10%.")
    return float(value)


def _whole(value: Any) -> int:
    if _amount(value) % 1:
        raise _Wrong("must be a whole number.")
    return int(value)


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _Wrong("must be true or false, without quotes.")
    return value


def _text(value: Any) -> str:
    if type(value) not in (str, int):
        raise _Wrong("must be text in quotes.")
    return str(value).strip()


def _policy(value: Any) -> str:
    if value not in ("best", "latest"):
        raise _Wrong('must be "best" or "latest".')
    return str(value)


def _zone(value: Any) -> ZoneInfo:
    try:
        zone = ZoneInfo(_text(value))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        zone = None
    # "EST" and "MST" exist, but do not follow daylight saving as the people who type them do.
    if zone is None or ("/" not in zone.key and zone.key != "UTC"):
        raise _Wrong('is not the name of a time zone, such as "America/Chicago".')
    return zone


def _time(value: Any, zone: ZoneInfo | None) -> datetime:
    if isinstance(value, str) and ":" in value:
        try:
            value = datetime.fromisoformat(value.strip().replace("Z", "+00:00"))
        except ValueError:
            value = None
    if not isinstance(value, datetime) or not 2000 <= value.year < 3000:
        raise _Wrong('must be a date and a 24-hour time, as in "2026-10-03 23:59".')
    if zone is None:
        raise _Wrong('needs a time zone; add one at the top, as in timezone = "America/Chicago".')
    if value.tzinfo:
        return value.astimezone(zone)
    local: datetime = value.replace(tzinfo=zone)
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise _Wrong('falls where the clocks change; add its offset, as in "2026-11-01 01:30-05:00".')
    return local
