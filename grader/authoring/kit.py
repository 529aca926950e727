"""Packs the students' kit. Only what is listed here goes in, so a new file in an assignment stays private."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from grader.authoring.template import split
from grader.errors import AuthoringError, UnusableInput
from grader.judge import fixtures
from grader.judge.assignment import Assignment
from grader.judge.layout import PACKAGE

FILES = Path(__file__).parent / "kit_files"
# No search for a student's work enters a site-packages, so the whole folder can be handed in.
LIBRARY = "_kit/site-packages"
ENGINE = {
    ".": ["__init__", "archive", "cli", "errors", "report", "settings", "source", "submission"],
    "commands": ["__init__", "check", "selfcheck"],
    "judge": ["*"],
    "reports": ["__init__", "page", "student", "terminal", "text"],
    "sandbox": ["__init__", "forked", "interpreter", "spawned"],
    "worker": ["**/*"],
}
MANIFEST_KEYS = ["id", "filename", "aliases", "source", "names", "stubs", "opening", "template"]
SHORTEST_TELLING_LINE = 20


def kit_files(assignment: Assignment, allow: Sequence[str] = ()) -> dict[str, bytes]:
    """The kit's files by path, all in one folder that is named after the assignment."""
    if assignment.hidden is None:
        raise UnusableInput(f"{assignment.folder} is part of a students' kit; give the assignment itself.")
    files = {
        name: (FILES / name).read_bytes()
        for name in ("check.py", "conftest.py", "test_checks.py", "pytest.ini")
    }
    if assignment.filename.lower() in files:
        raise AuthoringError(
            f"{assignment.folder / 'assignment.toml'}: a kit has its own {assignment.filename}; "
            "give the template another filename."
        )
    files[assignment.filename] = assignment.template.encode()
    files["README.md"] = _readme(assignment).encode()
    files["_kit/client.py"] = (FILES / "client.py").read_bytes()
    files |= {name: _read(path) for name, path in _authored(assignment).items()}
    for name in ("public.json", "lookalikes.json"):
        files[f"{LIBRARY}/assignment/fixtures/{name}"] = _read(assignment.layout.fixtures / name)
    files[f"{LIBRARY}/assignment/fixtures/manifest.json"] = _manifest(assignment, allow).encode()
    for folder, modules in ENGINE.items():
        for path in sorted(path for module in modules for path in (PACKAGE / folder).glob(f"{module}.py")):
            files[f"{LIBRARY}/grader/{path.relative_to(PACKAGE).as_posix()}"] = path.read_bytes()
    return {f"{assignment.id}/{name}": content for name, content in files.items()}


def repeated_solution(assignment: Assignment) -> Iterator[str]:
    """The places where a file that students get repeats a line that they are meant to write."""
    parts = split(assignment.folder / "solution.py")
    lines = parts.solution.split("\n")
    code = {
        lines[number - 1].partition("#")[0].strip().removeprefix("return ") for number in parts.secret_lines
    }
    secrets = [line for line in code if len(line) >= SHORTEST_TELLING_LINE and line not in parts.template]
    for path in _authored(assignment).values():
        for number, line in enumerate(_read(path).decode(errors="replace").split("\n"), 1):
            if any(secret in line for secret in secrets):
                yield f"{path}, line {number}"


def _authored(assignment: Assignment) -> dict[str, Path]:
    folder = assignment.folder
    code = [*assignment.layout.check_files, *folder.glob("probes.py")]
    named = {f"{LIBRARY}/assignment/{path.relative_to(folder).as_posix()}": path for path in code}
    return {"handout.md": folder / "handout.md", **named}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AuthoringError(f"{path} belongs in the kit, but cannot be read: {error.strerror}.") from None


def _manifest(assignment: Assignment, allow: Sequence[str]) -> str:
    """With the title and points that are in force, since the kit holds no assignment.toml."""
    points = dict.fromkeys(assignment.every_check, 0.0) | {
        check.id: check.points for check in assignment.checks
    }
    own = {"title": assignment.title, "points": points, "hidden": False, "allow": list(allow)}
    return fixtures.document({key: assignment.manifest[key] for key in MANIFEST_KEYS} | own)


def _readme(assignment: Assignment) -> str:
    return (
        (FILES / "README.md")
        .read_text(encoding="utf-8")
        .format(
            title=assignment.title,
            filename=assignment.filename,
            check=assignment.checks[-1].id.partition(".")[0],
            points=assignment.max_score,
        )
    )
