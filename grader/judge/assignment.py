"""An assignment, loaded for grading: its checks, points and fixtures."""

import hashlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.errors import AuthoringError
from grader.judge import fixtures
from grader.judge.checks import Calls, Check
from grader.judge.layout import PACKAGE, Layout, bundled, digest, locate, points_of, read_config

__all__ = ["Assignment", "bundled", "load_assignment"]


class Assignment:
    def __init__(self, layout: Layout, manifest: dict[str, Any]) -> None:
        self.layout, self.manifest, self.folder = layout, manifest, layout.folder
        self.id: str = manifest["id"]
        self.title: str = manifest["title"]
        self.filename: str = manifest["filename"]
        self.template: str = manifest["template"]
        self.names: list[str] = manifest["names"]
        self.stubs: list[str] = manifest["stubs"]
        self.aliases: dict[str, list[str]] = manifest["aliases"]
        self.every_check, self.calls = load_checks(layout)
        points = manifest["points"]
        if layout.extension:
            points = points | points_of(layout.extension, self.every_check)
            self.title = read_config(layout.extension).get("title", self.title)
        weighted = [
            replace(check, points=points.get(id, check.points)) for id, check in self.every_check.items()
        ]
        # A check that is switched off still runs when another needs it.
        self.checks = [check for check in weighted if check.points]
        self.max_score = total(check.points for check in self.checks)
        if not self.checks:
            raise AuthoringError(
                f"{layout.extension or layout.folder} has no check that is worth any points."
            )

    @cached_property
    def probes(self) -> str:
        path = self.folder / "probes.py"
        return path.read_text(encoding="utf-8-sig") if path.exists() else ""

    @cached_property
    def handout(self) -> str:
        return (self.folder / "handout.md").read_text(encoding="utf-8-sig")

    @cached_property
    def public(self) -> dict[str, fixtures.Stored]:
        return self._case_set(self.layout.fixtures / "public.json")

    @cached_property
    def hidden(self) -> dict[str, fixtures.Stored] | None:
        """None in a students' kit, which grades on the public cases."""
        return self._case_set(self._hidden_path) if self.manifest["hidden"] else None

    @cached_property
    def lookalikes(self) -> dict[str, Any]:
        return fixtures.read(self.layout.fixtures / "lookalikes.json")

    @cached_property
    def rubric(self) -> str:
        engine = sorted(path for part in ("judge", "worker") for path in (PACKAGE / part).rglob("*.py"))
        files = digest([*engine, self.layout.fixtures / "public.json", self._hidden_path])
        points = [(check.id, check.points) for check in self.checks]
        return hashlib.sha256(f"{files}{self.manifest['source']}{self.title}{points}".encode()).hexdigest()[
            :16
        ]

    @property
    def _hidden_path(self) -> Path:
        own = self.layout.own_hidden
        return own if own.exists() else self.layout.fixtures / "hidden.json"

    def _case_set(self, path: Path) -> dict[str, fixtures.Stored]:
        content = fixtures.read(path)
        if content["source"] != self.manifest["source"]:
            raise _stale(self.layout.extension or self.folder)
        return fixtures.case_set(content)


def total(points: Iterable[float]) -> float:
    """A sum that shows as 96, not 96.0 or 95.99999999999999."""
    value = round(sum(points), 6)
    return int(value) if value == int(value) else value


def _stale(folder: Path) -> AuthoringError:
    return AuthoringError(
        f"The fixtures are missing or out of date. Run `grader build --assignment {folder}`."
    )


def load_assignment(name: str) -> Assignment:
    layout = locate(name)
    path = layout.fixtures / "manifest.json"
    manifest = fixtures.read(path) if path.exists() else None
    if manifest is None or (manifest["hidden"] and manifest["source"] != layout.source_digest()):
        raise _stale(layout.folder)
    return Assignment(layout, manifest)


def authoring_error(error: BaseException, folder: Path) -> AuthoringError:
    """An exception from an author's code, with their file and line."""
    frames = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno))
    own = [f"{name}, line {line}" for name, line in frames if name.startswith(str(folder))]
    return AuthoringError(f"{own[-1] if own else folder}: {type(error).__name__}: {error}")


def load_checks(layout: Layout) -> tuple[dict[str, Check], dict[str, Calls]]:
    """Imports checks.py or checks/__init__.py, and collects what it holds."""
    path = layout.folder / "checks.py"
    path = path if path.exists() else layout.folder / "checks" / "__init__.py"
    if not path.exists():
        raise AuthoringError(f"{layout.folder} has no checks.py.")
    name = "_checks_" + hashlib.sha256(os.fsencode(f"{path}{digest(layout.check_files)}")).hexdigest()[:12]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise authoring_error(error, layout.folder) from None
    checks: dict[str, Check] = {}
    calls: dict[str, Calls] = {}
    for found, group in _declared(vars(module).values(), getattr(module, "GROUP", "Checks")):
        if isinstance(found, Check):
            first = checks.setdefault(found.id, replace(found, group=found.group or group))
            if first.judge is not found.judge:
                raise AuthoringError(f"{place_of_check(found)}: there is already a check {found.id!r}.")
        own = found.calls if isinstance(found, Check) else found
        if own and calls.setdefault(own.name, own) is not own:
            raise AuthoringError(
                f"{place_of_function(own.cases)}: there are already calls named {own.name!r}."
            )
    return checks, calls


def _declared(values: Iterable[Any], group: str, listed: bool = False) -> Iterator[tuple[Check | Calls, str]]:
    """Checks and calls among a module's values, in its lists, and in the modules that those list."""
    for value in values:
        if isinstance(value, Check | Calls):
            yield value, group
        elif isinstance(value, list):
            yield from _declared(value, group, listed=True)
        elif isinstance(value, ModuleType) and listed:
            yield from _declared(vars(value).values(), getattr(value, "GROUP", group))


def place_of_function(function: Any) -> str:
    return f"{function.__code__.co_filename}, line {function.__code__.co_firstlineno}"


def place_of_check(check: Check) -> str:
    return place_of_function(check.calls.cases if check.calls else check.judge)
