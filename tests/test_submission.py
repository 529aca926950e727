"""Reading what students hand in, and choosing the file to grade."""

import io
import json
import os
import pickle
import tarfile
import zipfile
from contextlib import suppress
from itertools import permutations
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import archive, source, submission
from grader.archive import File, folder_files, zip_files
from grader.errors import NothingToGrade, UnusableInput
from grader.source import defined_names
from grader.submission import Submission, choose_submission, read_submission

TEMPLATE = '''import numpy as np

class Tanh:
    @staticmethod
    def fn(z):
        """The activation."""
        pass  # your code here

    @classmethod
    def derivative(cls, z):
        pass

class Network:
    def feedforward(self, a):
        return a

    def total_cost(self, data):
        return 0

    def accuracy(self, data):
        return 0
'''
STUBS = ["Tanh.fn", "Tanh.derivative"]
ASSIGNMENT = SimpleNamespace(
    filename="net.py",
    template=TEMPLATE,
    names=[*STUBS, "Network.feedforward", "Network.total_cost", "Network.accuracy"],
    stubs=STUBS,
    aliases={"Tanh": ["HyperbolicTangent"]},
)
HALF = TEMPLATE.replace("pass", "return np.tanh(z)", 1)
WORK = HALF.replace("pass", "return 1 - cls.fn(z) ** 2")
OTHER_WORK = WORK.replace("np.tanh(z)", "np.sinh(z) / np.cosh(z)")
OLD_STARTER = TEMPLATE.replace("pass", "## STUDENT\n        raise NotImplementedError").replace("data", "d")


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as writer:
        for name, content in files.items():
            writer.writestr(name, content)
    return out.getvalue()


def tarred(files, method=""):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{method}") as writer:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            writer.addfile(entry, io.BytesIO(as_bytes(content)))
    return out.getvalue()


def encrypted(files):
    data = bytearray(zipped(files))
    data[data.index(b"PK\x01\x02") + 8] |= 1
    return bytes(data)


def notebook(*sources, outputs=()):
    cells = [{"cell_type": "markdown", "source": ["class Tanh:\n", "    def fn(z): pass"]}]
    cells += [{"cell_type": "code", "source": text, "outputs": list(outputs)} for text in sources]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1)


def choose(files):
    return choose_submission([File.of(name, as_bytes(data)) for name, data in files.items()], ASSIGNMENT)


@pytest.mark.parametrize("name", ["net.py", "hw 5 (1).PY", "homework", "net.py.txt", "net.ipynb", "net.v2"])
def test_a_file_of_any_name_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(WORK.encode())
    found = read_submission(tmp_path / name, ASSIGNMENT)
    assert found == Submission(name, WORK) == pickle.loads(pickle.dumps(found))


@pytest.mark.parametrize(
    "data",
    [
        WORK.encode("utf-8-sig"),
        WORK.replace("\n", "\r\n").encode("utf-16"),
        WORK.encode("utf-16-be"),
        WORK.replace("\n", "\r\n"),
        WORK.replace("\n", "\r"),
        WORK.replace(" ", "\xa0"),
    ],
)
def test_byte_order_marks_line_endings_and_pasted_spaces_change_nothing(data):
    assert choose({"net.py": data}) == Submission("net.py", WORK)


def test_a_windows_accent_in_a_comment_costs_nothing():
    found = choose({"net.py": ("# Zoë\n" + WORK).encode("cp1252")})
    assert found == Submission("net.py", "# Zo\ufffd\n" + WORK)


def test_a_windows_accent_outside_a_comment_is_named():
    assert "not UTF-8" in choose({"net.py": (WORK + "é = 1\n").encode("cp1252")}).notes[0]


@pytest.mark.parametrize("name", ["hw.ipynb", "hw.py", "hw.ipynb.txt", "hw.json"])
def test_a_notebook_gives_its_code_cells_and_where_they_start(name):
    data = notebook(["!pip install x\r\n", "%time a = 1"], [], WORK, "# \ud800", outputs=[{"text": HALF}])
    found = choose({name: data, "report.pdf": b"%PDF\0"})
    assert found.text == "!pip install x\n%time a = 1\n\n" + WORK + "# ?\n"
    assert found.cells == (1, 3, 4, 4 + WORK.count("\n"))


def test_stored_outputs_do_not_count_as_code():
    assert choose({"hw.ipynb": notebook(WORK, outputs=[{"text": "x" * 5_000_000}])}).text == WORK


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("net.py", b"", "is empty"),
        ("net.py", b"\xef\xbb\xbf \r\n", "is empty"),
        ("net.py", b"\x7fELF\0\0", "binary"),
        ("hw.tar.gz", tarred({"net.py": WORK}, "gz")[:-30], "damaged"),
        ("hw.tar", b"no tar at all", "not a tar"),
        ("net.py", WORK + "#" * 1_000_000, "1 MB of code"),
        ("hw.ipynb", notebook(WORK)[:-30], "JSON breaks at line"),
        ("hw.ipynb", '{"cells": [1]}', "not a notebook"),
        ("hw.ipynb", '{"cells": ' + "[" * 200_000, "not a notebook"),
        ("hw.ipynb", '{"cells": [' + "[]," * 4_100_000, "too much output"),
        ("hw.zip", zipped({"net.py": WORK})[:-30], "damaged"),
        ("hw.zip", zipped({"net.py": WORK}, zipfile.ZIP_STORED).replace(b"tanh", b"sinh"), "damaged"),
        ("hw.zip", encrypted({"net.py": WORK}), "password"),
        ("hw.zip", zipped({"net.py": WORK}, zipfile.ZIP_BZIP2), "unusual method"),
        ("hw.rar", b"Rar!\0", "use a zip"),
    ],
    ids=lambda value: value if len(value) < 25 and isinstance(value, str) else "",
)
def test_an_unusable_file_gets_one_sentence_with_its_name_and_the_cause(name, data, cause):
    with pytest.raises(UnusableInput, match=cause) as caught:
        choose({name: data})
    assert caught.type is UnusableInput
    assert str(caught.value).startswith(name) and "\n" not in str(caught.value)
    beside = choose({name: data, "mine.py": WORK})
    assert (beside.text, beside.unread) == (WORK, () if "empty" in cause else (str(caught.value),))


def test_a_missing_path_is_named(tmp_path):
    with pytest.raises(UnusableInput, match=r"gone\.py does not exist"):
        read_submission(tmp_path / "gone.py", ASSIGNMENT)


def test_an_oversized_file_is_refused_unread():
    huge = File("hw.ipynb", source.MAX_NOTEBOOK_BYTES + 1, lambda: pytest.fail("opened"))
    with pytest.raises(UnusableInput, match="limit of 50 MB"):
        choose_submission([huge], ASSIGNMENT)


def test_a_file_that_understates_its_size_is_still_limited():
    with pytest.raises(UnusableInput, match="larger than"):
        File("a", 1, lambda: io.BytesIO(bytes(11))).read(10)


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"report.pdf": b"%PDF-1.7\0"},
        {"report.docx": zipped({"word/document.xml": "<a/>"})},
        {"run.ipynb": notebook("import net\nnet.Network([1])"), "model.json": '{"sizes": [1]}'},
        {"hw.zip": zipped({"__MACOSX/._net.py": b"\0", "iris.csv": "1,2", "__init__.py": ""})},
    ],
)
def test_files_without_the_assignment_are_nothing_to_grade(files):
    with pytest.raises(NothingToGrade, match=r"hand in your completed net\.py"):
        choose(files)


@pytest.mark.parametrize(
    "others",
    [
        {"net.py": TEMPLATE},
        {"old/final.py": WORK},
        {"run.ipynb": notebook("import final"), "report.pdf": b"%PDF\0", "data.csv.gz": b"\x1f\x8b"},
        {".ipynb_checkpoints/net.py": OTHER_WORK, "__MACOSX/._net.py": b"\0", "README": "Hello"},
        {"env/lib/python3.11/site-packages/net.py": OTHER_WORK, "env/bin/python": b"\0"},
    ],
)
def test_the_work_is_found_beside_other_files_in_any_order(others):
    for order in permutations({"final.py": WORK, **others}.items()):
        found = choose(dict(order))
        assert (found.name, found.text, found.rivals, found.unread) == ("final.py", WORK, (), ())
        assert found.notes[0] == "Of the files handed in, final.py was graded."


def test_every_version_is_a_candidate_in_any_order():
    files = {"a.py": OTHER_WORK, "b.ipynb": notebook(WORK), "net-1.py": HALF, "old.py": OLD_STARTER}
    found = choose(files)
    assert found == choose(dict(reversed(files.items())))
    assert [each.name for each in (found, *found.rivals)] == ["net-1.py", "a.py", "old.py", "b.ipynb"]


def test_versions_past_the_limit_count_as_unread():
    found = choose({f"v{number}.py": f"{WORK}# {number}" for number in range(submission.MAX_CANDIDATES + 1)})
    assert len(found.rivals) + 1 == submission.MAX_CANDIDATES
    assert ["was not graded" in why for why in found.unread] == [True]


@pytest.mark.parametrize("method", ["", "gz", "bz2", "xz"])
def test_tar_archives_are_read(method):
    name = f"hw.tar.{method}".rstrip(".")
    assert choose({name: tarred({"./hw/net.py": WORK}, method)}) == Submission(f"{name}/hw/net.py", WORK)


def test_a_tar_that_expands_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(File.read, "__defaults__", (10**6,))
    with pytest.raises(UnusableInput, match="larger than the limit of 1 MB"):
        choose({"hw.tar.bz2": tarred({"net.py": WORK, "zeros": bytes(2 * 10**6)}, "bz2")})


def test_an_untouched_starter_is_graded():
    assert choose({"net.py": TEMPLATE}) == Submission("net.py", TEMPLATE)


def test_work_outside_the_stubs_beats_the_starter():
    assert (
        choose({"net.py": TEMPLATE, "mine.py": TEMPLATE.replace("return a", "return -a")}).name == "mine.py"
    )


def test_a_starter_does_not_stand_in_for_work_that_cannot_be_read():
    with pytest.raises(UnusableInput, match=r"mine\.ipynb is a damaged notebook"):
        choose({"net.py": TEMPLATE, "mine.ipynb": notebook(WORK)[:-9]})


@pytest.mark.parametrize("name", ["tan_H", "hyperbolic_tangent"])
def test_a_name_is_found_in_any_accepted_spelling(name):
    assert defined_names(f"class {name}:\n\tdef Fn(z): pass\n", STUBS, ASSIGNMENT.aliases) == {"Tanh.fn"}


def test_nested_zips_are_opened_to_a_stated_depth():
    data = zipped({"src\\net.py": WORK})
    assert choose({"a.zip": zipped({"b.zip": data})}) == Submission("a.zip/b.zip/src/net.py", WORK)
    for _ in range(submission.MAX_ARCHIVE_DEPTH):
        data = zipped({"in.zip": data})
    with pytest.raises(UnusableInput, match="more archives than the limit"):
        choose({"a.zip": data})


@pytest.mark.parametrize("limit", ["MAX_TOTAL_BYTES", "MAX_TOTAL_CODE_BYTES", "MAX_OPENED_FILES"])
def test_a_spent_budget_refuses_clearly_but_spares_the_expected_file(monkeypatch, limit):
    monkeypatch.setattr(submission, limit, 3 if limit == "MAX_OPENED_FILES" else 5000)
    filler = {f"a{index}.py": "x = 1\n" * 100 for index in range(20)}
    with pytest.raises(UnusableInput, match="one submission is limited"):
        choose({"hw.zip": zipped(filler)})
    assert choose({"hw.zip": zipped({**filler, "net.py": WORK + "#" * 300})}).name == "hw.zip/net.py"


def test_too_many_entries_are_refused(monkeypatch, tmp_path):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 1)
    data = zipped({"a": "", "b": ""})
    for name in ("a.zip", "b.zip"):
        (tmp_path / name).write_bytes(data)
    for read, where in [(zip_files, data), (zip_files, tmp_path / "a.zip"), (folder_files, tmp_path)]:
        with pytest.raises(UnusableInput, match="limit of 1 files"):
            read(where)


def test_zip_names_are_relative_posix_paths_in_nfc(tmp_path):
    data = zipped(
        {"dir/": "", "../../a.py": "1", "/b\\c.py": "2", "ZoeXX.py": "3", "RenY.py": "4", "李.py": "5"}
    )
    (tmp_path / "a.zip").write_bytes(data.replace(b"eXX", "e\u0308".encode()).replace(b"RenY", b"Ren\x82"))
    found = {file.name: file.read() for file in zip_files(tmp_path / "a.zip")}
    assert found == {"a.py": b"1", "b/c.py": b"2", "Zoë.py": b"3", "René.py": b"4", "李.py": b"5"}


@pytest.mark.skipif(os.name != "posix", reason="needs links and named pipes")
def test_links_and_pipes_in_a_folder_are_not_followed(tmp_path):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    mine.mkdir()
    theirs.mkdir()
    (theirs / "net.py").write_text(WORK)
    (mine / "net.py").symlink_to(theirs / "net.py")
    (mine / "folder").symlink_to(theirs)
    os.mkfifo(mine / "pipe.py")
    assert [file.name for file in folder_files(mine)] == ["folder", "net.py", "pipe.py"]
    with pytest.raises(UnusableInput, match="is a link"):
        read_submission(mine, ASSIGNMENT)
    assert read_submission(mine / "net.py", ASSIGNMENT).text == WORK  # the user's own choice


def test_work_is_found_in_a_subfolder_even_one_named_venv(tmp_path):
    (tmp_path / "venv").mkdir()
    (tmp_path / "venv" / "mine.py").write_text(WORK)
    assert read_submission(tmp_path, ASSIGNMENT) == Submission("venv/mine.py", WORK)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([zipped({"net.py": WORK}), notebook(WORK).encode(), WORK.encode()]),
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 255)), max_size=6),
)
def test_any_damage_gives_a_submission_or_a_clean_refusal(clean, changes):
    data = bytearray(clean)
    for position, value in changes:
        data[position % len(data)] = value
    with suppress(UnusableInput):
        text = choose({"hw": bytes(data)}).text
        assert b"\r" not in text.encode() and defined_names(text, ASSIGNMENT.names, {})
