"""Who is who between a download, a gradebook and the course file."""

import pytest
from lms_samples import ADA, CLASS, MISSING, SAM, ZOE, gradebook, write_table

from grader.course.roster import roster
from grader.course.rules import Course, Decision
from grader.errors import UnusableInput
from grader.lms.download import PLAIN, Download
from grader.lms.entries import Entry
from grader.lms.gradebook import read_gradebook


@pytest.fixture
def join(tmp_path):
    def join(entries, system=PLAIN, book="D2L", rows=None, **decisions):
        path = write_table(tmp_path / "book.csv", rows or gradebook(book))
        book = read_gradebook(path, "Grade" if book == "Moodle" else "HW1")
        entries = [Entry(entry, keys=(entry,)) if isinstance(entry, str) else entry for entry in entries]
        return {p.student: p for p in roster(Download(system, entries), book, Course(students=decisions))}

    return join


@pytest.mark.parametrize("stem", ["00123456", "123456", "Z_OVALE", "Zoë O'Vale-Núñez", "ovale_nunez_zoe"])
def test_a_plain_file_may_be_named_by_id_username_or_name(join, stem):
    people = join([stem])
    assert people[stem].listed.id == ZOE.sid
    assert len(people) == len(CLASS)


def test_d2ls_own_id_is_never_taken_for_a_student_number(join):
    assert join([Entry(ADA.sid, ZOE.name)], "D2L")[ADA.sid].listed.id == ZOE.sid


def test_one_submission_between_two_namesakes_is_not_guessed(join):
    people = join([Entry("1", SAM.name)], "D2L")
    assert people["1"].listed is None
    assert sorted(key for key, person in people.items() if person.doubt) == ["00123458", "00123459", "1"]


def test_two_submissions_for_one_student_wait_until_one_is_ignored(join):
    people = join(["aquill", "00123457"])
    assert all(people[key].doubt and not people[key].listed for key in ("aquill", "00123457"))
    people = join(["aquill", "00123457"], aquill=Decision(ignore=True))
    assert people["00123457"].listed.id == ADA.sid
    assert not any(person.doubt for person in people.values())


@pytest.mark.parametrize("is_turned", [False, True])
def test_a_name_in_another_order_than_the_classs_is_doubted(join, is_turned):
    def written(pupil, turned):
        return f"{pupil.family} {pupil.given}" if turned else pupil.name

    names = [written(ZOE, is_turned), written(ADA, is_turned), written(MISSING, not is_turned)]
    people = join([Entry(str(number), name) for number, name in enumerate(names)], "D2L")
    assert [people[key].listed and people[key].listed.id for key in "012"] == [ZOE.sid, ADA.sid, None]
    assert "another word order" in people["2"].doubt


def test_names_that_differ_only_in_their_vowel_marks_are_different_people(join):
    rows = gradebook("D2L", [ADA._replace(given="रीना", family="शाह")])
    assert join([Entry("1", "राना शाह")], "D2L", rows=rows)["1"].listed is None


def test_a_moodle_group_with_a_students_id_is_not_that_student(join):
    team = Entry("4021", "Team 3", ("4021",))
    assert "another name" in join([team], "Moodle", "Moodle")["4021"].doubt
    people = join([team], "Moodle", "Moodle", **{"Team 3": Decision(gradebook=("4022", "4023"))})
    assert [person.listed.id for person in people.values() if person.entry] == ["4022", "4023"]
    assert len(people) == len(CLASS)


def test_zeros_that_a_spreadsheet_dropped_come_back_from_the_download(join):
    rows = gradebook("Blackboard", [ADA._replace(username="457")])
    assert join(["00457"], "Blackboard", "Blackboard", rows)["00457"].listed.cells == ["00457"]


def test_a_decision_may_use_any_of_a_students_ids(join):
    person = join(
        [Entry("1", ADA.name)], "D2L", aquill=Decision(accept=True), **{"1": Decision(days_late=2)}
    )["1"]
    assert person.decision == Decision(accept=True, days_late=2)


@pytest.mark.parametrize(
    ("decisions", "message"),
    [
        ({"aquil": Decision(accept=True)}, 'not in the download or the gradebook. Did you mean "aquill"'),
        ({"nobody": Decision(ignore=True)}, "not in the download or the gradebook"),
        ({"slee1": Decision(gradebook=("slee2",))}, "not in the download"),
        ({"aquill": Decision(gradebook=("slee3",))}, "no students in the gradebook have that id"),
        ({"Sam Lee": Decision(accept=True)}, "could be 00123458 .* or 00123459"),
        ({"aquill": Decision(days_late=1), ADA.sid: Decision(days_late=2)}, "gives days_late .* twice"),
    ],
)
def test_a_decision_that_names_nobody_or_several_is_refused(join, decisions, message):
    with pytest.raises(UnusableInput, match=message):
        join(["aquill"], **decisions)


def test_a_gradebook_that_cannot_be_matched_is_refused(join):
    with pytest.raises(UnusableInput, match="from Canvas, but the gradebook is from D2L"):
        join(["4021"], "Canvas")
    with pytest.raises(UnusableInput, match="Last Name and First Name"):
        join([Entry("1", ADA.name)], "D2L", rows=[row[:2] + row[4:] for row in gradebook("D2L")])
