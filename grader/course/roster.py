"""Joins a download's entries to the gradebook's students and the course file's decisions."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Generic, TypeVar

from grader.course.rules import Course, Decision, suggestion
from grader.errors import UnusableInput
from grader.lms.download import PLAIN, Download
from grader.lms.entries import Entry
from grader.lms.gradebook import Gradebook, Student

_UNDECIDED = Decision()
_SHARE_IDS = ("Canvas", "Moodle", "Blackboard")  # their downloads carry the gradebook's own id
_Item = TypeVar("_Item")


@dataclass(slots=True)
class Person:
    """One line of the results: someone who is in the download, the gradebook or both."""

    student: str  # unique in the class
    name: str
    entry: Entry | None = None
    listed: Student | None = None
    decision: Decision = _UNDECIDED
    doubt: str = ""  # why it is unclear whose work this is
    might_be: tuple[Student, ...] = ()
    deadline: datetime | None = None  # their own, from the gradebook

    @property
    def keys(self) -> tuple[str, ...]:
        return (
            self.student,
            *(self.entry.keys if self.entry else ()),
            *(self.listed.keys if self.listed else ()),
        )


def roster(download: Download, gradebook: Gradebook | None, course: Course) -> list[Person]:
    """Everyone, once. Raises UnusableInput if the course file names someone who is not there."""
    taken: Counter[str] = Counter()
    people = [Person(_unique(entry.student, taken), entry.name, entry) for entry in download.entries]
    # Who is who must be decided before the join. All else may use the ids that the join brings.
    first = {
        key: decision for key, decision in course.students.items() if decision.gradebook or decision.ignore
    }
    unmatched = _decide(people, first)
    if unknown := [key for key in unmatched if first[key].gradebook]:
        raise _unknown(unknown[0], people, "the download")
    if gradebook:
        _check_pair(download, gradebook, people)
        if download.system == "Moodle":
            people = _split_groups(people, gradebook.students, taken)
        people = _join(people, download.system, gradebook, taken)
    rest = {
        key: decision for key, decision in course.students.items() if key in unmatched or key not in first
    }
    if unknown := _decide(people, rest):
        raise _unknown(unknown[0], people, "the download or the gradebook" if gradebook else "the download")
    return people


def _unique(student: str, taken: Counter[str]) -> str:
    taken[student] += 1
    return student if taken[student] == 1 else _unique(f"{student} ({taken[student]})", taken)


class _Index(Generic[_Item]):
    """Finds items by their words, trying each spelling in turn, from the strictest, until one matches."""

    def __init__(
        self, items: list[_Item], words: Callable[[_Item], Iterable[str]], *spellings: Callable[[str], str]
    ) -> None:
        self._items, self._words, self._spellings = items, words, spellings
        self._tables: dict[Callable[[str], str], dict[str, list[_Item]]] = {}

    def find(self, *words: str) -> list[_Item]:
        for spell in self._spellings if any(words) else ():
            if spell not in self._tables:
                self._tables[spell] = defaultdict(list)
                for item in self._items:
                    for word in set(map(spell, self._words(item))) - {""}:
                        self._tables[spell][word].append(item)
            if found := {
                id(item): item for word in words for item in self._tables[spell].get(spell(word), ())
            }:
                return list(found.values())
        return []


def _by_id(items: list[_Item], keys: Callable[[_Item], Iterable[str]]) -> _Index[_Item]:
    return _Index(items, keys, str, _loose_id)


def _by_name(items: list[_Item], name: Callable[[_Item], str]) -> _Index[_Item]:
    return _Index(items, lambda item: [name(item)], _name, _loose_name)


def _loose_id(key: str) -> str:
    """Spreadsheets drop leading zeros."""
    key = unicodedata.normalize("NFC", key).strip().removeprefix("#").casefold()
    return key.lstrip("0") if key.isdigit() else key


def _name(name: str) -> str:
    """Systems differ on whether the family name comes first, so order is judged apart, over the class."""
    return " ".join(sorted(re.split(r"[\s,_]+", unicodedata.normalize("NFC", name).casefold()))).strip()


def _loose_name(name: str) -> str:
    return _name(" ".join(_in_order(name)))


def _in_order(name: str) -> list[str]:
    """Its words without accents and apostrophes, with "Quill, Ada" as "Ada Quill"."""
    letters = re.sub("[\u0300-\u036f'`\u2019\u02bc]", "", unicodedata.normalize("NFKD", name))
    family, _, given = letters.casefold().partition(",")
    # Other marks, such as the vowels of Thai and Hindi, are no accents.
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in f"{given} {family}").split()


def _decide(people: list[Person], decisions: dict[str, Decision]) -> list[str]:
    """Gives each decision to the person whom its key names, and returns the keys that name nobody."""
    ids, names = _by_id(people, lambda person: person.keys), _by_name(people, lambda person: person.name)
    unmatched = []
    for key, decision in decisions.items():
        found = ids.find(key) or names.find(key)
        if len(found) > 1:
            options = _either(f"{person.student} ({person.name})".removesuffix(" ()") for person in found)
            raise UnusableInput(
                f'In the course file, "{key}" could be {options}; use an id that is theirs alone.'
            )
        if not found:
            unmatched.append(key)
            continue
        earlier = vars(found[0].decision)
        changes = {name: value for name, value in vars(decision).items() if value != vars(_UNDECIDED)[name]}
        if clash := [
            name for name in changes if earlier[name] not in (changes[name], vars(_UNDECIDED)[name])
        ]:
            raise UnusableInput(
                f'The course file gives {clash[0]} for "{key}" twice, under two of their ids.'
            )
        found[0].decision = replace(found[0].decision, **changes)
    return unmatched


def _unknown(key: str, people: list[Person], where: str) -> UnusableInput:
    options = [word for person in people for word in (*person.keys, person.name)]
    return UnusableInput(f'The course file names "{key}", who is not in {where}.{suggestion(key, options)}')


def _check_pair(download: Download, gradebook: Gradebook, people: list[Person]) -> None:
    if download.system not in (gradebook.system, PLAIN, "Gradescope"):
        raise UnusableInput(
            f"The submissions are from {download.system}, but the gradebook is from {gradebook.system}."
        )
    identified = any(person.decision.gradebook or (person.entry and person.entry.keys) for person in people)
    if download.system == "D2L" and not gradebook.dialect.names and not identified:
        raise UnusableInput(
            "A D2L download can be matched to the gradebook only by name; "
            "export the grades again with Last Name and First Name ticked."
        )


def _join(people: list[Person], system: str, gradebook: Gradebook, taken: Counter[str]) -> list[Person]:
    students = gradebook.students
    ids = _by_id(students, lambda student: student.keys)
    own_ids = _by_id(students, lambda student: [student.id])
    names = _by_name(students, lambda student: student.name)
    claims: dict[str, list[Person]] = defaultdict(list)
    suspected: dict[str, str] = {}
    by_name: list[tuple[Person, Student]] = []
    for person in list(people):
        if person.decision.gradebook:
            found = [
                _chosen(key, own_ids.find(key) or ids.find(key), students)
                for key in person.decision.gradebook
            ]
            person.listed = found[0]
            claims[found[0].id].append(person)
            for member in found[1:]:
                people.append(
                    replace(person, student=_unique(member.id, taken), name=member.name, listed=member)
                )
                claims[member.id].append(people[-1])
        elif person.entry and person.entry.recognised:
            keys = person.entry.keys
            if system in _SHARE_IDS:
                found = own_ids.find(*keys)
            elif not (found := ids.find(*keys)):
                found = names.find(person.name or person.student)
                by_name += [(person, found[0])] if len(found) == 1 else []
            person.doubt, person.might_be = _doubt(person, found, system), tuple(found)
    _doubt_odd_orders(by_name)
    for person in people:
        if person.might_be and not person.doubt:
            claims[person.might_be[0].id].append(person)
        elif not person.decision.ignore:
            suspected.update(dict.fromkeys((student.id for student in person.might_be), person.student))
    for student in students:
        rivals = [person for person in claims[student.id] if not person.decision.ignore] or claims[
            student.id
        ][:1]
        if len(rivals) == 1:
            rivals[0].listed = _with_zeros(student, rivals[0], system)
            rivals[0].name = student.name if system == "Canvas" else rivals[0].name or student.name
            continue
        for person in rivals:
            everyone = _either((rival.student for rival in rivals), "and")
            person.listed, person.might_be = None, ()
            person.doubt = f"{everyone} all match {_described(student)} in the gradebook."
        author = rivals[0].student if rivals else suspected.get(student.id)
        doubt = f"May have handed in {author}; settle that one first." if author else ""
        people.append(Person(_unique(student.id, taken), student.name, listed=student, doubt=doubt))
    return people


def _chosen(key: str, found: list[Student], students: list[Student]) -> Student:
    if len(found) == 1:
        return found[0]
    hint = "" if found else suggestion(key, [other for student in students for other in student.keys])
    raise UnusableInput(
        f'The course file has gradebook = "{key}", '
        f"but {len(found) or 'no'} students in the gradebook have that id.{hint}"
    )


def _doubt(person: Person, found: list[Student], system: str) -> str:
    if not found:
        return "Not found in the gradebook."
    if len(found) > 1:
        return f"Could be {_either(map(_described, found))} in the gradebook."
    # A Moodle group's id can equal a student's, and an id can be mistyped. Canvas runs names together.
    theirs, listed = person.name, found[0].name
    comparable = system != "Canvas" and theirs and listed and theirs != listed
    if comparable and set(_loose_name(theirs).split()).isdisjoint(_loose_name(listed).split()):
        return f"Has the id of {_described(found[0])} in the gradebook, but another name."
    # In a worksheet in another language, it is not known which cell is the name.
    if (
        system == "Moodle"
        and not listed
        and not {*_in_order(theirs)} <= {*_in_order(" ".join(found[0].cells))}
    ):
        return f"Has the id {found[0].id}, but that row of the worksheet does not have this name."
    return ""


def _doubt_odd_orders(matches: list[tuple[Person, Student]]) -> None:
    """Thomas James is not James Thomas, unless the download turns most names round."""
    pairs = [(person, _in_order(person.name or person.student), student) for person, student in matches]
    turned = [
        (person, words != _in_order(each.name), each) for person, words, each in pairs if len({*words}) > 1
    ]
    usually = 2 * sum(is_turned for _, is_turned, _ in turned) > len(turned)
    for person, is_turned, student in turned:
        if is_turned != usually:
            person.doubt = (
                f"Matches {_described(student)} only in another word order than the rest of the class."
            )


def _split_groups(people: list[Person], students: list[Student], taken: Counter[str]) -> list[Person]:
    """Each member of a Moodle group gets its work, under their own id. The group's id is no student's."""
    grouped = [student for student in students if student.terms.group]
    # Moodle takes punctuation out of a folder's name.
    groups = _Index(
        grouped, lambda student: [student.terms.group], str, lambda name: "".join(_in_order(name))
    )
    others, entries = [], []
    for person in people:
        entry = person.entry
        is_open = entry and entry.keys and not (person.decision.gradebook or person.decision.ignore)
        members = groups.find(person.name) if is_open else []
        if not entry or len({member.terms.group for member in members}) != 1:
            others.append(person)
            continue
        taken[person.student] -= 1
        entries += [replace(entry, student=each.id, name=each.name, keys=(each.id,)) for each in members]
    return others + [Person(_unique(entry.student, taken), entry.name, entry) for entry in entries]


def _with_zeros(student: Student, person: Person, system: str) -> Student:
    """Blackboard's download still has the leading zeros that a spreadsheet took from a numeric username."""
    if system == "Blackboard" and person.student != student.id == person.student.lstrip("0"):
        return student._replace(id=person.student, cells=[person.student])
    return student


def _described(student: Student) -> str:
    return f"{student.name} ({', '.join(student.keys[:2])})".lstrip()


def _either(options: Iterable[str], word: str = "or") -> str:
    return f" {word} ".join(islice(options, 6))
