"""Finds an assignment's files, and reads its assignment.toml."""

import hashlib
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from grader.errors import AuthoringError, UnusableInput

FORMAT = 1
KEYS = {
    "format": int,
    "title": str,
    "filename": str,
    "hidden_seed": int,
    "aliases": dict,
    "extends": str,
    "points": dict,
}
PACKAGE = Path(__file__).parent.parent
# A wheel carries the three folders inside the package; a checkout has them beside it.
ROOT = PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else PACKAGE.parent


class Layout(NamedTuple):
    id: str
    folder: Path  # solution.py, checks, probes.py, handout.md and the catalogue
    fixtures: Path
    template: Path
    extension: Path | None = (
        None  # a folder that reweights this assignment, and may hold its own hidden cases
    )

    @property
    def own_hidden(self) -> Path:
        return (self.extension / "fixtures" if self.extension else self.fixtures) / "hidden.json"

    @property
    def check_files(self) -> list[Path]:
        return sorted([*self.folder.glob("checks.py"), *self.folder.glob("checks/*.py")])

    def source_digest(self) -> str:
        """Covers every file that the fixtures are made from."""
        others = [self.folder / name for name in ("assignment.toml", "solution.py", "probes.py")]
        return digest([*self.check_files, *others, *sorted(self.folder.glob("mistakes/*.toml"))])


def digest(paths: Iterable[Path]) -> str:
    """The same whatever line endings a checkout gave the files."""
    contents = (path.read_bytes().replace(b"\r\n", b"\n") for path in paths if path.exists())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()[:16]


def bundled() -> list[str]:
    return sorted(path.parent.name for path in ROOT.glob("reference/*/assignment.toml"))


def locate(name: str, relative_to: Path = Path()) -> Layout:
    """`name` is a bundled id or a folder's path. A folder never stands in for an id, lest a student's do."""
    folder = (relative_to / name).resolve()
    if name in bundled():
        if relative_to == Path() and folder != ROOT / "reference" / name and _is_source(folder):
            raise UnusableInput(
                f"{name} is both a bundled assignment and a folder here. Write --assignment ./{name} for the "
                "folder, or rename it."
            )
        folder = ROOT / "reference" / name
    if folder.parent == ROOT / "reference" and folder.is_dir():
        return Layout(
            folder.name, folder, ROOT / "fixtures" / folder.name, ROOT / "student_template" / folder.name
        )
    if _is_source(folder):
        base = read_config(folder).get("extends")
        if base is not None:
            if base not in bundled() and (
                not _is_source(folder / base) or "extends" in read_config(folder / base)
            ):
                raise AuthoringError(
                    f"{place_of(folder / 'assignment.toml', 'extends')}: extends takes {' or '.join(bundled())}, "
                    "or the path from this folder to an assignment that extends no other."
                )
            return locate(base, folder)._replace(extension=folder)
    elif not (folder / "fixtures" / "manifest.json").is_file():  # a students' kit has only what was generated
        raise UnusableInput(
            f"There is no assignment {name!r}. Give {' or '.join(bundled())}, or a folder with an assignment.toml."
        )
    return Layout(folder.name, folder, folder / "fixtures", folder / "student_template")


def _is_source(folder: Path) -> bool:
    return (folder / "assignment.toml").is_file()


def read_toml(path: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        line = re.search(r" \(at (line \d+)", str(error))
        place = f"{path}, {line[1]}" if line else path
        raise AuthoringError(f"{place}: {getattr(error, 'strerror', error)}") from None


def place_of(path: Path, text: str) -> str:
    """ "FILE, line N" for the first line that holds `text` outside a comment."""
    lines = [line.partition("#")[0] for line in path.read_text(encoding="utf-8-sig").split("\n")]
    return f"{path}, line {next((n for n, line in enumerate(lines, 1) if text in line), 1)}"


def read_config(folder: Path) -> dict[str, Any]:
    path = folder / "assignment.toml"
    config = read_toml(path)
    if config.get("format", FORMAT) != FORMAT:
        raise AuthoringError(f"{place_of(path, 'format')}: this grader reads format {FORMAT} only.")
    allowed = ["format", "title", "extends", "points"] if "extends" in config else list(KEYS)
    for key, value in config.items():
        if key not in allowed:
            raise AuthoringError(f"{place_of(path, key)}: unknown key {key!r}; use {', '.join(allowed)}.")
        if not isinstance(value, KEYS[key]):
            kind = {int: "a whole number", str: "text in quotes", dict: "a table"}[KEYS[key]]
            raise AuthoringError(f"{place_of(path, key)}: {key} must be {kind}.")
    if config.get("hidden_seed", 1) < 1:
        raise AuthoringError(f"{place_of(path, 'hidden_seed')}: hidden_seed must be positive.")
    for name, others in config.get("aliases", {}).items():
        if not isinstance(others, list) or not all(isinstance(other, str) for other in others):
            raise AuthoringError(f'{place_of(path, name)}: write an alias as name = ["other"], with no dots.')
    return config


def points_of(folder: Path, known: Iterable[str]) -> dict[str, float]:
    """The [points] table. A dotted id may be written with or without quotes."""
    points: dict[str, float] = {}
    pending = list(read_config(folder).get("points", {}).items())
    for key, value in pending:
        if isinstance(value, dict):
            pending += [(f"{key}.{inner}", item) for inner, item in value.items()]
            continue
        place = place_of(folder / "assignment.toml", key)
        if key not in known:
            raise AuthoringError(f"{place}: there is no check {key!r}. The checks are {', '.join(known)}.")
        if type(value) not in (int, float) or not 0 <= value < 1e6:
            raise AuthoringError(f"{place}: points must be a number, with 0 to switch the check off.")
        points[key] = value
    return points
