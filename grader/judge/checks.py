"""What an assignment's `checks` module is written with."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from grader.report import Picture, Status

if TYPE_CHECKING:
    from numpy.random import Generator

    from grader.judge.trial import Trial

Case = dict[str, Any]
Cases = Callable[["Generator"], Iterable[Case]]
Reader = Callable[[Case, Any], Any]


class Mistake(NamedTuple):
    id: str
    text: str


@dataclass(eq=False)
class Failure(Exception):
    """Raised by a check that does not pass. `about` names the student's function to point at."""

    message: str
    mistake: Mistake | None = None
    about: str = ""
    near: str = ""  # a regular expression for the line to point at, sought from `about` onwards
    picture: Picture | None = None
    _: KW_ONLY
    status: Status = "failed"
    line: int = 0
    printed: str = ""
    flag: str = ""  # holds the grade for a person; completes "The code for CHECK ..."
    evidence: tuple[Calls, Case] | None = None  # the comparison that failed, and its extra arguments


@dataclass(frozen=True, eq=False)
class Calls:
    """A set of calls whose inputs, and the solution's answers, are stored in the fixtures."""

    name: str
    cases: Cases  # generators of the same name get the same random numbers
    about: str  # the student's function that is called, or that the probe exercises
    probe: str | None = None  # a function of probes.py, which runs beside the student's code
    show: str = ""  # how messages describe a call; may hold {fields} of the case
    random: bool = False  # whether correct answers vary, so that only their shapes are stored
    read: Reader | None = None  # turns a case, and what the probe returned for it, into the value to judge


@dataclass(frozen=True)
class Check:
    id: str
    title: str
    points: float
    judge: Callable[[Trial], None]
    group: str = ""
    calls: Calls | None = None

    def __post_init__(self) -> None:
        _require_points(self.points)


def _require_points(points: object) -> None:
    """The decorators call this before they are applied, so that an error names their line on every Python."""
    if type(points) not in (int, float) or not 0 <= cast(float, points) < 1e6:
        raise ValueError(f"points must be a number, 0 or more, not {points!r}")


def _title(source: Callable[..., Any], fallback: str) -> str:
    return (source.__doc__ or fallback).strip().partition("\n")[0]


def function(name: str, points: float, id: str = "", title: str = "") -> Callable[[Cases], Check]:
    """Grades a plain function. Decorates a generator that yields its arguments, in order, as dicts."""
    _require_points(points)

    def decorate(cases: Cases) -> Check:
        own = Calls(id or name, cases, name)
        heading = title or _title(cases, f"{name} returns the right values.")
        return Check(own.name, heading, points, lambda trial: trial.match(own), calls=own)

    return decorate


def calls(
    about: str, probe: str | None = None, show: str = "", random: bool = False, read: Reader | None = None
) -> Callable[[Cases], Calls]:
    """Declares calls for checks to make. Decorates a generator that yields their arguments as dicts."""
    return lambda cases: Calls(cases.__name__, cases, about, probe, show, random, read)


def check(id: str, points: float) -> Callable[[Callable[[Trial], None]], Check]:
    """Grades one rule. Decorates a function that takes a Trial and raises Failure, or returns to pass."""
    _require_points(points)
    return lambda judge: Check(id, _title(judge, id), points, judge)
