"""An assignment's known mistakes and correct variants, as submissions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from grader.authoring.template import split
from grader.errors import AuthoringError
from grader.judge.assignment import Assignment
from grader.judge.layout import place_of, read_toml
from grader.submission import Submission, read_submission

KEYS = {
    "mistakes": {"edits", "fails", "hint", "named", "combines"},
    "variants": {"edits", "base"},
}
Edits = Sequence[Sequence[str]]


class Sample(NamedTuple):
    id: str
    submission: Submission
    place: str
    edits: Edits = ()
    fails: frozenset[str] = frozenset()  # exactly the checks that it loses
    hint: str = ""  # shown to students whose outputs are the same as this sample's
    named: frozenset[str] = frozenset()  # the ids of the diagnoses that its report must give

    @property
    def source(self) -> str:
        return self.submission.text


class Catalogue(NamedTuple):
    solution: str
    mistakes: list[Sample]
    variants: list[Sample]


def apply_edits(text: str, edits: Edits) -> str:
    """Each edit is [old, new], where old occurs once; or [after, old, new], for the first old past `after`."""
    for *after, old, new in edits:
        anchor = after[0] if after else old
        if text.count(anchor) != 1:
            raise AuthoringError(f"{anchor!r} occurs {text.count(anchor)} times in the source, not once.")
        start = text.find(old, text.index(anchor))
        if start < 0:
            raise AuthoringError(f"{old!r} does not occur after {anchor!r}.")
        text = text[:start] + new + text[start + len(old) :]
    return text


def load_catalogue(assignment: Assignment) -> Catalogue:
    solution = split(assignment.folder / "solution.py").solution
    variants = {
        path.stem: Sample(path.stem, read_submission(path, assignment), f"{path}, line 1")
        for path in sorted(assignment.folder.glob("variants/*"))
        if path.suffix in (".py", ".ipynb")
    }
    for id, entry, place in _entries(assignment.folder, "variants"):
        if "base" in entry and entry["base"] not in variants:
            raise AuthoringError(f"{place}: no variant {entry['base']!r} comes before this one.")
        base = variants[entry["base"]].source if "base" in entry else solution
        variants[id] = Sample(id, _edited(id, base, entry["edits"], place), place, entry["edits"])
    mistakes: dict[str, Sample] = {}
    entries = _entries(assignment.folder, "mistakes")
    for id, entry, place in sorted(entries, key=lambda item: "combines" in item[1]):
        unknown = {*entry.get("fails", [])} - assignment.every_check.keys() or {
            *entry.get("combines", [])
        } - {*mistakes}
        if unknown:
            kind = "check" if min(unknown) in entry.get("fails", []) else "mistake"
            raise AuthoringError(f"{place}: there is no {kind} {min(unknown)!r}.")
        parts = [mistakes[other] for other in entry.get("combines", [])]
        edits = [edit for part in parts for edit in part.edits] + entry["edits"]
        fails = frozenset(entry.get("fails") or [check for part in parts for check in part.fails])
        if not fails:
            raise AuthoringError(f"{place}: `fails` must list the checks that this mistake loses.")
        own = [id] if "hint" in entry else [name for part in parts for name in part.named]
        named = frozenset(entry.get("named", own))
        mistakes[id] = Sample(
            id, _edited(id, solution, edits, place), place, edits, fails, entry.get("hint", ""), named
        )
    return Catalogue(solution, list(mistakes.values()), list(variants.values()))


def _entries(folder: Path, kind: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    seen = set()
    for path in sorted(folder.glob(f"{kind}/*.toml")):
        for id, entry in read_toml(path).items():
            place = place_of(path, f"[{id}]")
            if id in seen:
                raise AuthoringError(f"{place}: {id!r} is used in another file too.")
            if not isinstance(entry, dict) or not entry.keys() <= KEYS[kind]:
                raise AuthoringError(f"{place}: [{id}] may hold only {', '.join(sorted(KEYS[kind]))}.")
            for key, value in entry.items():
                if not isinstance(value, str if key in ("hint", "base") else list):
                    raise AuthoringError(
                        f"{place}: {key} must be {'text' if key in ('hint', 'base') else 'a list'}."
                    )
            for edit in entry.setdefault("edits", []):
                if not isinstance(edit, list) or len(edit) not in (2, 3) or {*map(type, edit)} != {str}:
                    raise AuthoringError(
                        f"{place}: edits is a list of [old, new] or [after, old, new] texts."
                    )
            seen.add(id)
            yield id, entry, place


def _edited(id: str, text: str, edits: Edits, place: str) -> Submission:
    try:
        return Submission(f"{id}.py", apply_edits(text, edits))
    except AuthoringError as error:
        raise AuthoringError(f"{place}: {error} Update [{id}] to fit the solution, or delete it.") from None
