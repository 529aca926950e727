"""The Submission: the one file to grade, chosen from all that a student handed in by what it defines."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from grader.archive import MAX_ENTRIES, MAX_FILE_BYTES, MB, File, folder_files, zip_files
from grader.errors import NothingToGrade, UnusableInput
from grader.source import MAX_CODE_BYTES, MAX_NOTEBOOK_BYTES, outline, read_code, statements

__all__ = [
    "MAX_CODE_BYTES",
    "MAX_NOTEBOOK_BYTES",
    "MAX_ZIP_BYTES",
    "Submission",
    "choose_submission",
    "is_clutter",
    "read_submission",
]

MAX_ZIP_BYTES = MAX_FILE_BYTES
MAX_ZIP_DEPTH = 4
# For all the files of one submission together.
MAX_TOTAL_BYTES = 400 * MB
MAX_TOTAL_CODE_BYTES = 20 * MB
MAX_OPENED_FILES = 2_000

# Not a folder named venv as a whole: some editors lead students to keep their own work there.
_CLUTTER = re.compile(
    r"(?:^|/)(?:(?:__MACOSX|__pycache__|site-packages|dist-packages|node_modules|lib/python3\.\d+"
    r"|\.ipynb_checkpoints|\.virtual_documents|\.history|\.git|\.DS_Store|Thumbs\.db|desktop\.ini)(?:/|$)|\._)"
)
_CODE = (".py", ".ipynb", ".zip", ".py.txt", ".ipynb.txt", ".ipynb.json")
_OTHER_ARCHIVES = (".rar", ".7z", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ZIPPED_DOCUMENTS = (".docx", ".pptx", ".xlsx", ".odt", ".pages", ".npz")
_PERHAPS_CODE = re.compile(r"\.py|\.ipynb|\.txt$|\.json$|^[^.]*$")  # as browsers and mail rename code
_UNDECODED_CODE = re.compile("^[^#\n\ufffd]*\ufffd", re.MULTILINE)


@dataclass(frozen=True)
class Submission:
    name: str
    text: str
    cells: tuple[int, ...] = ()  # the 1-based line of `text` at which each notebook code cell starts
    notes: tuple[str, ...] = ()  # for the student
    flags: tuple[str, ...] = ()  # for the instructor

    @property
    def sha256(self) -> str:
        """Identifies the code, whatever its file's name, encoding or stored outputs."""
        import hashlib

        return hashlib.sha256(self.text.encode("utf-8", errors="surrogatepass")).hexdigest()


class Wanted(Protocol):
    """What choosing a file needs to know of an assignment."""

    @property
    def filename(self) -> str: ...
    @property
    def template(self) -> str: ...
    @property
    def names(self) -> Collection[str]: ...
    @property
    def stubs(self) -> Collection[str]: ...
    @property
    def aliases(self) -> Mapping[str, Collection[str]]: ...


def read_submission(path: Path, assignment: Wanted) -> Submission:
    """The submission in a file, folder or zip. Raises as `choose_submission` does."""
    file = File.at(path)
    return choose_submission(folder_files(path, is_clutter) if path.is_dir() else [file], assignment)


def choose_submission(files: list[File], assignment: Wanted) -> Submission:
    """The file that holds most of the assignment, whatever the order of `files`.

    Raises NothingToGrade if no file defines any of it, and UnusableInput if the work may be in a file that
    cannot be read.
    """
    search = _Search(assignment)
    search.add(files)
    ranked = sorted(search.candidates, key=lambda candidate: _preference(candidate, assignment))
    if search.problems and not (ranked and ranked[0].written):
        # Grading the starter that lies beside a damaged notebook would give real work a zero.
        raise UnusableInput(next(iter(search.problems.values())))
    if not ranked:
        raise search.nothing_found()
    best = ranked[0]
    return replace(best.submission, notes=_notes(best, search), flags=_flags(best, ranked[1:], search))


def is_clutter(name: str) -> bool:
    """Whether a path is one that systems and tools leave beside a person's files."""
    return _CLUTTER.search(name) is not None


class _Candidate(NamedTuple):
    submission: Submission
    defined: frozenset[str]  # of the assignment's names
    written: frozenset[str]  # of its stubs, those that have a body here


class _Search:
    """Reads the files that may hold code, within one budget for them all."""

    def __init__(self, assignment: Wanted) -> None:
        self.assignment = assignment
        self.candidates: list[_Candidate] = []
        self.problems: dict[str, str] = {}  # why a file that may hold the work was not read
        self.names: list[str] = []
        self.empty: list[str] = []
        self.bytes = self.code_bytes = self.opened = self.entries = 0

    def add(self, files: list[File], prefix: str = "", depth: int = 0, alone: bool = True) -> None:
        self.entries += len(files)
        files = [file for file in files if not is_clutter(file.name)]
        alone = alone and len(files) == 1
        # The likeliest go first, so that it is the others which a spent budget leaves out.
        for file in sorted(files, key=lambda file: (_name_order(file.name, self.assignment), file.size)):
            base = _base(file.name)
            file = replace(file, name=prefix + file.name)
            self.names.append(file.name)
            certain = alone or base.endswith(_CODE + _OTHER_ARCHIVES)
            if certain or _PERHAPS_CODE.search(base):
                try:
                    self._read(file, depth, alone)
                except UnusableInput as error:
                    if certain:
                        self.problems[file.name] = str(error)

    def _read(self, file: File, depth: int, alone: bool) -> None:
        base = _base(file.name)
        if base.endswith(_OTHER_ARCHIVES):
            raise UnusableInput(f"{file.name} is a kind of archive that the grader does not open; use a zip.")
        if base.endswith(_ZIPPED_DOCUMENTS):
            return
        limit = MAX_ZIP_BYTES if base.endswith(".zip") else MAX_NOTEBOOK_BYTES
        self._spend(file.name, file.size if file.size <= limit else 0)
        data = file.read(limit)
        if re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*", data):
            self.empty.append(file.name)
        elif base.endswith(".zip") or data.startswith(b"PK\x03\x04"):
            if depth == MAX_ZIP_DEPTH:
                raise UnusableInput(f"{file.name} lies inside more zips than the limit of {MAX_ZIP_DEPTH}.")
            self.add(zip_files(data, file.name), file.name + "/", depth + 1, alone)
        elif base.endswith(_CODE) or not data.startswith(b"%PDF"):
            self._consider(Submission(file.name, *read_code(file.name, data)))

    def _spend(self, name: str, size: int) -> None:
        if (
            self.bytes + size > MAX_TOTAL_BYTES
            or self.code_bytes > MAX_TOTAL_CODE_BYTES
            or self.opened >= MAX_OPENED_FILES
            or self.entries > MAX_ENTRIES
        ):
            raise UnusableInput(
                f"{name} was not read, because one submission is limited to {MAX_OPENED_FILES:,} code files, "
                f"{MAX_TOTAL_CODE_BYTES // MB} MB of code and {MAX_TOTAL_BYTES // MB} MB unpacked."
            )
        self.bytes += size
        self.opened += 1

    def _consider(self, submission: Submission) -> None:
        self.code_bytes += len(submission.text)
        if bodies := outline(submission.text, self.assignment.names, self.assignment.aliases):
            written = frozenset(name for name in self.assignment.stubs if bodies.get(name))
            self.candidates.append(_Candidate(submission, frozenset(bodies), written))

    def nothing_found(self) -> UnusableInput:
        advice = f"hand in your completed {self.assignment.filename}, or a notebook that holds its code"
        if not self.names:
            return NothingToGrade(f"There are no files here; {advice}.")
        if self.names == self.empty:
            return UnusableInput(f"{_listed(self.empty)} {'is' if len(self.empty) == 1 else 'are'} empty.")
        example = next(iter(self.assignment.stubs or self.assignment.names))
        return NothingToGrade(
            f"Nothing that the assignment asks for, such as {example}, is defined in {_listed(self.names)}; "
            f"{advice}."
        )


def _base(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _name_order(name: str, assignment: Wanted) -> tuple[bool, bool, bool, int, str]:
    base = _base(name)
    unexpected = base != assignment.filename.lower()
    return unexpected, not base.endswith(".py"), not base.endswith(_CODE), name.count("/"), name


def _progress(candidate: _Candidate, assignment: Wanted) -> tuple[bool, int]:
    """Any work on the stubs beats none. After that, the more working definitions the better."""
    given = candidate.defined.difference(assignment.stubs)
    return bool(candidate.written), len(given) + len(candidate.written)


def _is_starter(candidate: _Candidate, assignment: Wanted) -> bool:
    return not candidate.written and statements(candidate.submission.text) == statements(assignment.template)


def _is_other_work(candidate: _Candidate, assignment: Wanted) -> bool:
    """Whether this looks like an earlier homework, which shares a few names with this one."""
    defined = candidate.defined
    return defined.isdisjoint(assignment.stubs) and 2 * len(defined) < len(assignment.names)


def _preference(candidate: _Candidate, assignment: Wanted) -> tuple[object, ...]:
    started, definitions = _progress(candidate, assignment)
    return (
        not started,
        _is_other_work(candidate, assignment),
        _is_starter(candidate, assignment),
        -definitions,
        _name_order(candidate.submission.name, assignment),
        candidate.submission.text,
    )


def _notes(best: _Candidate, search: _Search) -> tuple[str, ...]:
    name, text = best.submission.name, best.submission.text
    notes = []
    if sum(not other.lower().endswith(".zip") for other in search.names) > 1:
        notes.append(f"Of the files handed in, {name} was graded.")
    notes += list(search.problems.values())[:3]
    if _is_other_work(best, search.assignment):
        notes.append(f"{name} defines little of this assignment. Is it the file that you meant to hand in?")
    if "\ufffd" in text and _UNDECODED_CODE.search(text):
        notes.append(f"{name} has characters that are not UTF-8. They do no harm in comments and strings.")
    return tuple(notes)


def _flags(best: _Candidate, others: list[_Candidate], search: _Search) -> tuple[str, ...]:
    assignment, name = search.assignment, best.submission.name
    expected = assignment.filename.lower()

    def is_rival(other: _Candidate) -> bool:
        if other.written:
            close = not other.written < best.written or _base(other.submission.name) == expected
        else:
            close = not (best.written or _is_starter(other, assignment) or _is_other_work(other, assignment))
        return close and statements(other.submission.text) != statements(best.submission.text)

    flags = []
    if rivals := [other.submission.name for other in others if is_rival(other)]:
        flags.append(f"{name} was graded, but a different version of the work is in {_listed(rivals)}.")
    stem = expected.rpartition(".")[0]
    if unread := [other for other in search.problems if _base(other).rpartition(".")[0] == stem]:
        flags.append(f"{name} was graded, because {_listed(unread)} could not be read.")
    if _is_other_work(best, assignment):
        flags.append(
            f"{name} may be the wrong file: it has {len(best.defined)} of the "
            f"{len(assignment.names)} definitions in {assignment.filename}."
        )
    return tuple(flags)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
