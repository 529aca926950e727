"""Reads a class's submissions from a zip or a folder, and recognises which system wrote them."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Container
from pathlib import Path
from typing import NamedTuple

from grader.archive import File, folder_files, zip_files
from grader.errors import UnusableInput
from grader.lms import layouts
from grader.lms.entries import Collector, Entry, renamed
from grader.submission import is_clutter

PLAIN = "plain"
_GRADESCOPE_INDEX = "submission_metadata.yml"


class Download(NamedTuple):
    system: str  # "D2L", "Canvas", "Moodle", "Blackboard", "Gradescope" or PLAIN
    entries: list[Entry]


def read_download(
    source: Path, known: Container[str] = (), skip: Callable[[Path], bool] = lambda path: False
) -> Download:
    """Everything in `source`, as entries. `known` holds the gradebook's ids; `skip` leaves paths out."""
    if source.is_dir():
        files = folder_files(source, lambda name: is_clutter(name) or skip(source / name))
    else:
        files = [file for file in zip_files(source) if not is_clutter(file.name)]
    inner = files
    while not (download := _recognise(inner, known)):
        top = inner[0].name.partition("/")[0] + "/" if inner else ""
        if not top or not all(file.name.startswith(top) for file in inner):
            break
        inner = [renamed(file, file.name[len(top) :]) for file in inner]
    download = download or _plain(source, files, skip)
    if not download.entries:
        raise UnusableInput(f"{source} holds no submissions.")
    return download


def _recognise(files: list[File], known: Container[str]) -> Download | None:
    if index := next((file for file in files if file.name == _GRADESCOPE_INDEX), None):
        from grader.lms.gradescope_export import gradescope

        return _with_strays("Gradescope", gradescope(files, index))
    candidates: dict[str, Callable[[list[File]], Collector]] = {
        "D2L": layouts.d2l,
        "Moodle": layouts.moodle,
        "Blackboard": layouts.blackboard,
        "Canvas": lambda files: layouts.canvas(files, known),  # last, as its pattern is the loosest
    }
    for system, layout in candidates.items():
        found = layout(files)
        if found.entries and len(found.entries) >= len(
            {file.name.partition("/")[0] for file in found.strays}
        ):
            return _with_strays(system, found)
    return None


def _with_strays(system: str, found: Collector) -> Download:
    strays = layouts.plain(found.strays).entries
    for entry in strays:
        entry.recognised, entry.keys = False, ()
    return Download(system, found.entries + strays)


def _plain(source: Path, files: list[File], skip: Callable[[Path], bool]) -> Download:
    """A folder with no files in it is a student too."""
    if source.is_dir():
        filled = {file.name.partition("/")[0] for file in files}
        empty = [
            path.name
            for path in source.iterdir()
            if path.is_dir()
            and _label(path.name) not in filled
            and not any(map(skip, [path, *path.rglob("*")]))
        ]
    else:
        empty = _empty_folders(source)
        # Zipping a folder puts its name in front of everything.
        names = [file.name for file in files] + empty
        if len({name.partition("/")[0] for name in names}) == 1 and all("/" in name for name in names):
            files = [renamed(file, file.name.partition("/")[2]) for file in files]
            empty = [name.partition("/")[2] for name in empty]
    entries = layouts.plain(files).entries
    others = {_label(name).partition("/")[0] for name in empty} - {entry.student for entry in entries}
    return Download(PLAIN, entries + [Entry(name, keys=(name,)) for name in others if not is_clutter(name)])


def _empty_folders(source: Path) -> list[str]:
    """Those in a zip's first two levels."""
    with zipfile.ZipFile(source) as archive:
        names = archive.namelist()
    folders: dict[str, bool] = {}
    for name in names:
        for depth in range(1, min(name.count("/"), 2) + 1):
            folder = "/".join(name.split("/")[:depth])
            folders[folder] = folders.get(folder, False) or not (name.endswith("/") or is_clutter(name))
    return [folder for folder, filled in folders.items() if not (filled or is_clutter(folder))]


def _label(name: str) -> str:
    return File.of(name, b"").name
