"""The Submission: every file that may be a student's work, found in all that they handed in."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Protocol

from grader.archive import MAX_ENTRIES, MAX_FILE_BYTES, MB, File, folder_files, tar_files, zip_files
from grader.errors import NothingToGrade, UnusableInput
from grader.source import (
    MAX_CODE_BYTES,
    MAX_NOTEBOOK_BYTES,
    defined_names,
    imported_names,
    read_code,
    statements,
)

MAX_ARCHIVE_DEPTH = 4
MAX_CANDIDATES = 8  # each may take its whole time limit
# For all the files of one submission together.
MAX_TOTAL_BYTES = 400 * MB
MAX_TOTAL_CODE_BYTES = 20 * MB
MAX_OPENED_FILES = 2_000

# Not a folder named venv as a whole: some editors lead students to keep their own work there.
_CLUTTER = re.compile(
    r"(?:^|/)(?:(?:__MACOSX|__pycache__|site-packages|dist-packages|node_modules|lib/python3\.\d+"
    r"|\.ipynb_checkpoints|\.virtual_documents|\.history|\.git|\.DS_Store|Thumbs\.db|desktop\.ini)(?:/|$)|\._)"
)
_TARS = (".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_ARCHIVES = (".zip", *_TARS)
_CODE = (".py", ".ipynb", ".py.txt", ".ipynb.txt", ".ipynb.json", *_ARCHIVES)
_OTHER_ARCHIVES = (".rar", ".7z", ".zipx", ".tar.zst", ".py.gz", ".ipynb.gz")
_ZIPPED_DOCUMENTS = (".docx", ".pptx", ".xlsx", ".odt", ".pages", ".npz")
_PERHAPS_CODE = re.compile(r"\.py|\.ipynb|\.txt$|\.json$|^[^.]*$")  # as browsers and mail rename code
_UNDECODED_CODE = re.compile("^[^#\n\ufffd]*\ufffd", re.MULTILINE)
_RUN = re.compile(
    r"""^(?:%run +(?:-\w +)?|exec\(open\(['"])(?:[\w./]*/)?(\w+)(?:\.py|\.ipynb)?(?:['"]\)\.read\(\)\))? *$""",
    re.MULTILINE,
)


class Module(NamedTuple):
    file: str
    line: int  # of the Submission's text, at which this file starts


@dataclass(frozen=True)
class Submission:
    """One file, with the student's modules that it imports."""

    name: str
    text: str
    cells: tuple[int, ...] = ()  # the 1-based line of `text` at which each notebook code cell starts
    notes: tuple[str, ...] = ()  # for the student
    modules: tuple[Module, ...] = ()  # their code follows the file's own in `text`
    rivals: tuple[Submission, ...] = ()  # other files that may be the work, and are graded too
    unread: tuple[str, ...] = ()  # a sentence for each file that may hold code, but could not be read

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


def choose_submission(files: list[File], assignment: Wanted, only: str | None = None) -> Submission:
    """The likeliest file, with its rivals, whatever the order of `files`. `only` names one file or archive.

    Raises NothingToGrade if no file defines any of the assignment, and UnusableInput if the only work may be
    in a file that cannot be read.
    """

    def is_wanted(name: str) -> bool:
        return only is None or f"{name}/".startswith(f"{only}/")

    search = _Search(files, assignment)
    found = [each for each in search.candidates() if is_wanted(each.name)]
    worked_on = [each for each in found if len(found) == 1 or not is_starter(each, assignment)]
    candidates: list[Submission] = []
    for each in worked_on or found[:1]:
        try:
            if len(candidates) == MAX_CANDIDATES:
                raise UnusableInput(f"{each.name} was not graded, as only {MAX_CANDIDATES} versions are.")
            candidates.append(replace(search.with_modules(each), notes=search.notes(each)))
        except UnusableInput as error:
            search.problems[each.name] = str(error)
    unread = tuple(problem for name, problem in search.problems.items() if is_wanted(name))
    # Grading the starter that lies beside a damaged notebook would give real work a zero.
    if unread and all(is_starter(each, assignment) for each in candidates):
        raise UnusableInput(unread[0])
    if not candidates:
        raise search.nothing_found()
    return replace(candidates[0], rivals=tuple(candidates[1:]), unread=unread)


def file_names(files: list[File], assignment: Wanted) -> list[str]:
    """Those inside archives too."""
    return _Search(files, assignment).names


def is_starter(submission: Submission, assignment: Wanted) -> bool:
    return statements(submission.text) == statements(assignment.template)


def module_name(file: str) -> str:
    """In lower case, and without the number that a second copy gets, as in `parts-1.py` or `parts (1).py`."""
    return re.sub(r"(-\d+| ?\(\d+\))+$", "", os.path.splitext(_base(file))[0])


def is_expected(file: str, assignment: Wanted) -> bool:
    return _base(file).endswith(".py") and module_name(file) == module_name(assignment.filename)


def is_clutter(name: str) -> bool:
    """Whether a path is one that systems and tools leave beside a person's files."""
    return _CLUTTER.search(name) is not None


class _Search:
    """Reads the files that may hold code, within one budget for them all."""

    def __init__(self, files: list[File], assignment: Wanted) -> None:
        self.assignment = assignment
        self.code: list[Submission] = []
        self.importable: dict[str, list[Submission]] = defaultdict(list)  # by module name
        self.problems: dict[str, str] = {}  # why a file that may hold the work was not read
        self.names: list[str] = []
        self.empty: list[str] = []
        self.bytes = self.code_bytes = self.opened = self.entries = 0
        self._add(files, prefix="", depth=0, alone=True)

    def _add(self, files: list[File], prefix: str, depth: int, alone: bool) -> None:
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
        limit = MAX_FILE_BYTES if base.endswith(_ARCHIVES) else MAX_NOTEBOOK_BYTES
        self._spend(file.name, file.size if file.size <= limit else 0)
        data = file.read(limit)
        is_zip = base.endswith(".zip") or data.startswith(b"PK\x03\x04")
        if re.fullmatch(rb"(?:\xef\xbb\xbf)?\s*", data):
            self.empty.append(file.name)
        elif is_zip or base.endswith(_TARS):
            if depth == MAX_ARCHIVE_DEPTH:
                raise UnusableInput(f"{file.name} lies inside more archives than the limit of {depth}.")
            self._add(self._unpacked(data, file.name, is_zip), file.name + "/", depth + 1, alone)
        elif base.endswith(_CODE) or not data.startswith(b"%PDF"):
            self.code.append(found := Submission(file.name, *read_code(file.name, data)))
            self.code_bytes += len(found.text)
            if base.endswith((".py", ".ipynb")):
                self.importable[module_name(file.name)].append(found)

    def _unpacked(self, data: bytes, name: str, is_zip: bool) -> list[File]:
        if is_zip:
            return zip_files(data, name)
        # A tar is expanded whole, so it is charged the most that it can be until its size is known.
        self.bytes += MAX_FILE_BYTES
        files = tar_files(data, name)
        self.bytes += sum(file.size + 512 for file in files) - MAX_FILE_BYTES
        return files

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

    def candidates(self) -> list[Submission]:
        """The distinct files that define some of the assignment, or that bring several such files together."""
        wanted = self.assignment
        counts = {
            each.name: len(defined_names(each.text, wanted.names, wanted.aliases)) for each in self.code
        }
        found = [
            each
            for each in self.code
            if counts[each.name]
            or sum(bool(counts[other.name]) for other in self._imports(each))
            > (not is_expected(each.name, wanted))
        ]
        found.sort(
            key=lambda each: (
                not is_expected(each.name, wanted),
                -(counts[each.name] or len(wanted.names)),
                _name_order(each.name, wanted),
                each.text,
            )
        )
        distinct: dict[object, Submission] = {}
        for each in found:
            distinct.setdefault((each.text, each.cells, *self._imports(each)), each)
        return list(distinct.values())

    def _imports(self, file: Submission) -> list[Submission]:
        """Of several files with a module's name, the nearest, and a notebook only for want of another."""

        def fitness(other: Submission) -> tuple[bool, int, int]:
            folders = [each.name.split("/")[:-1] for each in (file, other)]
            return not other.cells, len(os.path.commonprefix(folders)), -len(folders[1])  # noqa: RUF071

        names = imported_names(_as_python(file.text)) if len(self.code) > 1 else []
        options = (
            [each for each in self.importable.get(name.lower(), ()) if each is not file] for name in names
        )
        return [max(each, key=fitness) for each in options if each]

    def with_modules(self, file: Submission) -> Submission:
        files = [file]
        # A notebook may import the module whose name it shares.
        taken = {module_name(file.name)} if _base(file.name).endswith(".py") else set()
        for importer in files:
            for module in (each for each in self._imports(importer) if each is not file):
                files += [module] * (module_name(module.name) not in taken)
                taken.add(module_name(module.name))
        if sum(len(each.text) for each in files) > MAX_CODE_BYTES:
            raise UnusableInput(
                f"{file.name} and its modules hold more than {MAX_CODE_BYTES / MB:g} MB of code."
            )
        text, modules = _as_python(file.text), []
        for module in files[1:]:
            modules.append(Module(module.name, text.count("\n") + 2))
            text += "\n" + module.text
        return replace(file, text=text, modules=tuple(modules))

    def notes(self, file: Submission) -> tuple[str, ...]:
        notes = []
        if sum(not name.lower().endswith(_ARCHIVES) for name in self.names) > 1:
            notes.append(f"Of the files handed in, {file.name} was graded.")
        if "\ufffd" in file.text and _UNDECODED_CODE.search(file.text):
            notes.append(
                f"{file.name} has characters that are not UTF-8. They do no harm in comments and strings."
            )
        return tuple(notes)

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


def _as_python(text: str) -> str:
    """`%run parts.py` and `exec(open("parts.py").read())` bring in that file's names."""
    return _RUN.sub(r"from \1 import *", text)


def _base(name: str) -> str:
    return name.rpartition("/")[2].lower()


def _name_order(name: str, assignment: Wanted) -> tuple[bool, bool, bool, int, str]:
    base = _base(name)
    unexpected = not is_expected(name, assignment)
    return unexpected, not base.endswith(".py"), not base.endswith(_CODE), name.count("/"), name


def _listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
