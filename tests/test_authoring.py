"""Making an assignment: `grader new`, an author's slips, extensions, and the guides' own text."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from installed import installed, wheel  # noqa: F401

from grader.cli import main
from grader.judge.assignment import load_assignment
from grader.judge.checks import Failure
from grader.judge.layout import KEYS

DOCS = Path(__file__).parents[1] / "docs"
SOLUTION, CHECKS, CONFIG, MISTAKES = "solution.py", "checks.py", "assignment.toml", "mistakes/common.toml"
BEGIN, END = "    # BEGIN SOLUTION\n", "    # END SOLUTION\n"
ONE_CASE = '{"x": rng.normal(size=shape).round(2)}'
IMPORT = "from grader.judge.checks import function"


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new") / "hw"
    assert main(["new", str(folder)]) == 0
    return folder


@pytest.fixture
def run(starter, tmp_path, monkeypatch, capsys):
    """Runs a command beside a copy of the starter, `hw`. Gives its exit code and all that it printed."""
    shutil.copytree(starter, tmp_path / "hw")
    monkeypatch.chdir(tmp_path)

    def run(*arguments, assignment="hw"):
        capsys.readouterr()
        code = main([*arguments, *(["--assignment", assignment] if assignment else [])])
        return code, "".join(capsys.readouterr())

    return run


def edit(name, old, new):
    path = Path("hw", name)
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def added(code):
    """Code that starts on line 4 of checks.py."""
    return CHECKS, IMPORT, f"from grader.judge.checks import *\n{code}"


def rule(body):
    return added(f"@check('rule', 1)\ndef rule(trial):\n    {body}")


def some_calls(decorator):
    return added(f"{decorator}\ndef some(rng):\n    yield {{'x': rng.normal(size=(2, 2))}}")


def test_a_new_assignment_is_built_and_its_rubric_holds(run):
    assert run("build", "--check")[0] == run("verify")[0] == run("check", "hw/solution.py")[0] == 0
    assert "0/10" in run("check", "hw/student_template/hw.py")[1]


def test_each_new_assignment_has_its_own_hidden_cases(run):
    code, text = run("new", "my course/hw 2", assignment=None)
    assert code == 0 and "grader verify --assignment 'my course/hw 2'" in text
    assert (
        load_assignment("my course/hw 2").hidden["unit_rows"].seed
        != load_assignment("hw").hidden["unit_rows"].seed
    )


@pytest.mark.parametrize("name", ["hw", "hw/solution.py", "hw/solution.py/inner", ".", "backprop"])
def test_new_never_overwrites(run, name):
    edit(SOLUTION, "Lengths", "My lengths")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    code, text = run("new", name, assignment=None)
    assert (code, len(text.splitlines())) == (2, 1)
    assert before == {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


SLIPS = [
    ((SOLUTION, END, ""), 8, "has no END SOLUTION"),
    ((SOLUTION, BEGIN, ""), 9, "has no BEGIN SOLUTION"),
    ((SOLUTION, "BEGIN SOLUTION", "begin solution"), 8, "write exactly"),
    ((SOLUTION, "BEGIN SOLUTION", "BEGIN SOLUTON"), 8, "write exactly"),
    ((SOLUTION, '"""\n' + BEGIN, '"""' + BEGIN), 7, "on a line of its own"),
    ((SOLUTION, END, "    # template\n" + END), 10, "write exactly"),
    ((SOLUTION, END, "    # TEMPLATE\n    return x\n" + END), 11, "must be comments"),
    ((SOLUTION, END, "    # TEMPLATE\n    # return x / / 2\n" + END), 11, "the template does not compile"),
    ((SOLUTION, "return x /", "return x / /"), 9, "invalid syntax"),
    ((SOLUTION, "np.sqrt", "np.root"), 9, "has no attribute 'root'"),
    ((SOLUTION, "import numpy as np", "import numpy as np, scipy"), 3, "scipy is not available"),
    ((CONFIG, '"Distances"', "Distances"), 2, "Invalid value"),
    ((CONFIG, "title", "titel"), 2, "unknown key 'titel'"),
    ((CONFIG, '"Distances"', "3"), 2, "text in quotes"),
    ((CONFIG, "format = 1", "format = 2"), 1, "reads format 1 only"),
    ((CONFIG, '# filename = "distances.py', 'filename = "distances'), 3, "ends in .py"),
    ((CONFIG, "format = 1", "hidden_seed = 0"), 1, "must be positive"),
    ((CONFIG, "this folder", '\n[aliases]\nunit_rows = "unit"'), 5, "write an alias as"),
    ((CONFIG, "this folder", "\n[points]\nunit_row = 3"), 5, "The checks are unit_rows, mean_distance"),
    ((CONFIG, "this folder", "\n[points]\nunit_rows = -1"), 5, "points must be a number"),
    ((CONFIG, '# filename = "distances.py"', 'extends = "backprob"'), 3, "extends takes backprop"),
    ((CHECKS, '"unit_rows"', '"unit_row"'), 6, "has no 'unit_row'. It has unit_rows, mean_distance"),
    ((CHECKS, '"unit_rows"', "len"), 6, "in quotes"),
    ((CHECKS, '"mean_distance"', '"unit_rows"'), 13, "already a check"),
    ((CHECKS, "def pairs", "def rows"), 14, "hides the rows of line 7"),
    ((CHECKS, ", points=4", ""), 6, "'points'"),
    ((CHECKS, "points=4", 'points="4"'), 6, "points must be a number"),
    ((CHECKS, "points=4", "points=-4"), 6, "points must be a number"),
    ((CHECKS, "points=4", 'points=4, id="a, b"'), 6, "an id has only"),
    ((CHECKS, "def rows(rng):", "def rows(rng)"), 7, "SyntaxError"),
    ((CHECKS, "def rows(rng):", "def rows():"), 6, "takes 0 positional arguments"),
    ((CHECKS, ONE_CASE, "(rng.normal(size=shape),)"), 6, "yield a dict"),
    ((CHECKS, "yield", "return"), 6, "yield a dict"),
    ((CHECKS, "yield", ""), 6, "yield a dict"),
    ((CHECKS, ONE_CASE, '{"x": len}'), 6, "pass plain data"),
    ((CHECKS, ONE_CASE, '{"x": rng.randn(2, 2)}'), 10, "AttributeError"),
    ((CHECKS, ONE_CASE, '{"x": 0 * rng.normal(size=shape)}'), 6, "finite"),
    ((CHECKS, ONE_CASE, '{"x": __import__("numpy").random.rand(2, 2)}'), 6, "from rng only"),
    ((CHECKS, "(2, 3)", "(1000, 1000)"), 6, "too large"),
    ((CHECKS, ONE_CASE[:-1] + ', "y"', ONE_CASE[:-1].replace("x", "y") + ', "x"'), 13, "takes (x, y)"),
    (rule("1 / 0"), 6, "ZeroDivisionError"),
    (rule("trial.require('absent')"), 6, "'absent'"),
    (rule("return trial.passed('unit_rows')"), 4, "raise a Failure"),
    (rule("raise Failure('No.')"), 4, "the solution fails rule: No."),
    (some_calls("@calls('unit_rows', show='f({z})')"), 4, "only the fields {x}"),
    (some_calls("@calls('unit_rows', probe='absent')"), 4, "probes.py has no function 'absent'"),
    (some_calls("@calls"), 5, 'write @calls("name")'),
    ((MISTAKES, '"x**2, axis=1"', '"x**3"'), 4, "occurs 0 times"),
    ((MISTAKES, '[["x**2, axis=1", "x**2, axis=0"]]', '["x**2", "x"]'), 4, "edits is a list of"),
    ((MISTAKES, '["unit_rows"]', '["unit"]'), 4, "no check 'unit'"),
    ((MISTAKES, "hint =", "hints ="), 4, "may hold only"),
]


@pytest.mark.parametrize(("change", "line", "words"), SLIPS, ids=[words for _, _, words in SLIPS])
def test_a_slip_is_refused_with_its_file_and_line(run, change, line, words):
    edit(*change)
    code, text = run("build")
    assert code == 2 and "Traceback" not in text
    assert re.search(rf"{change[0]}, line {line}\b", text) and words in text


def test_a_graded_function_must_stay_in_the_template(run):
    edit(SOLUTION, BEGIN, "")
    edit(SOLUTION, "def unit_rows", "# BEGIN SOLUTION\ndef unit_rows")
    assert "checks.py, line 6: the template lacks unit_rows" in run("build")[1]


def test_a_method_needs_a_probe(run):
    edit(SOLUTION, "def unit_rows", "class Rows:\n    def scale(self, x):\n        return x\ndef unit_rows")
    edit(CHECKS, '"unit_rows"', '"Rows.scale"')
    assert "checks.py, line 6: Rows.scale needs an object" in run("build")[1]


def test_files_saved_on_windows_with_markers_at_the_margin_give_the_same_template(run):
    template = load_assignment("hw").template
    edit(SOLUTION, BEGIN, BEGIN.lstrip())
    for name in (SOLUTION, CHECKS, CONFIG, MISTAKES):
        path = Path("hw", name)
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert run("build")[0] == run("verify")[0] == 0
    assert load_assignment("hw").template == template


@pytest.mark.parametrize("command", [["check", "hw/solution.py"], ["verify"], ["kit", "--out", "kit.zip"]])
def test_forgetting_to_build_is_refused(run, command):
    edit(CHECKS, "points=4", "points=5")
    code, text = run(*command)
    assert code == 2 and "Run `grader build --assignment" in text
    assert run("build")[0] == run(*command)[0] == 0


def test_a_template_that_earns_points_fails_verify(run):
    edit(SOLUTION, BEGIN, "")
    edit(SOLUTION, END, "")
    run("build")
    code, text = run("verify")
    assert code == 1 and "checks.py, line 6: the template passes unit_rows" in text


def test_a_kit_needs_a_handout_and_keeps_its_own_file_names(run):
    Path("hw/handout.md").unlink()
    assert "handout.md belongs in the kit" in run("kit", "--out", "kit.zip")[1]
    edit(CONFIG, '# filename = "distances', 'filename = "check')
    run("build")
    assert "a kit has its own check.py" in run("kit", "--out", "kit.zip")[1]
    assert not Path("kit.zip").exists()


def test_a_folder_named_like_a_bundled_assignment_is_never_silently_passed_over(run):
    Path("backprop").mkdir()
    assert run("kit", "--out", "kit.zip", assignment="backprop")[0] == 0  # an unzipped kit is no rival
    Path("backprop", CONFIG).write_text('extends = "backprop"\n[points]\ntanh.fn = 13')
    code, text = run("kit", "--out", "kit.zip", assignment="backprop")
    assert code == 2 and "--assignment ./backprop" in text
    assert "110 points" in run("kit", "--out", "kit.zip", assignment="./backprop")[1]


def extension(points):
    Path("course").mkdir(exist_ok=True)
    Path("course", CONFIG).write_text(f'extends = "../hw"\n[points]\n{points}')


def test_an_extension_reweights_and_switches_off_without_a_build(run):
    extension("unit_rows = 0\nmean_distance = 2.5")
    Path("work.py").write_text(Path("hw", SOLUTION).read_text().replace("x / np", "x * np"))
    code, text = run("check", "work.py", "--json", assignment="course")
    report = json.loads(text)
    assert (code, report["score"], [check["id"] for check in report["checks"]]) == (0, 2.5, ["mean_distance"])
    assert report["rubric"] != load_assignment("hw").rubric
    assert run("verify", assignment="course")[0] == 0
    extension("unit_rows = 0\nmean_distance = 0")
    assert "no check that is worth any points" in run("verify", assignment="course")[1]


def test_an_extension_keeps_hidden_cases_of_its_own(run):
    extension("")
    base = Path("hw/fixtures/hidden.json").read_bytes()
    assert run("build", "--seed", "77", assignment="course")[0] == run("verify", assignment="course")[0] == 0
    ours, theirs = (load_assignment(name).hidden["unit_rows"].cases[0]["x"] for name in ("course", "hw"))
    assert (ours != theirs).any() and Path("hw/fixtures/hidden.json").read_bytes() == base
    edit(CHECKS, "(2, 3)", "(3, 2)")
    run("build")
    code, text = run("verify", assignment="course")
    assert code == 2 and "course`" in text
    assert run("build", assignment="course")[0] == run("verify", assignment="course")[0] == 0
    assert json.loads(Path("course/fixtures/hidden.json").read_text())["seed"] == 77


def test_a_private_hidden_set_is_drawn_from_128_bits(run):
    extension("")
    assert run("build", assignment="course")[0] == 0
    seeds = [json.loads(Path(name, "fixtures/hidden.json").read_text())["seed"] for name in ("course", "hw")]
    assert seeds[0] != seeds[1] and min(seeds) > 2**88  # which fails once in 5e11 runs


def test_a_failure_takes_its_parameters_as_the_guide_gives_them():
    [signature] = re.findall(r"`Failure\((message.*?)\)`", (DOCS / "author.md").read_text())
    names = re.findall(r"(?:^|, )(\w+)", signature)
    assert [getattr(Failure(*names), name) for name in names] == names


def test_a_crash_in_a_probe_is_held_and_not_blamed_on_the_student(run):
    probe = "def look(student, x):\n    return 1.0 / len(student.find('unit_rows')(x)[1:])"
    Path("hw/probes.py").write_text(probe)
    calls = "@calls('unit_rows', 'look')\ndef looks(rng):\n    yield {'x': rng.normal(size=(2, 2))}\n"
    edit(*added(calls + "@check('rule', 1)\ndef rule(trial):\n    trial.match(looks)"))
    assert run("build")[0] == 0
    Path("work.py").write_text("def unit_rows(x): return x[:1]")
    report = json.loads(run("check", "work.py", "--json")[1])
    assert "the assignment's own code raised ZeroDivisionError" in report["flags"][0]


def test_fixtures_of_version_1_that_hold_keys_as_text_still_grade(run):
    solution = f"def tally(x):\n{BEGIN}    return {{1: float(x.sum())}}\n{END}"
    edit(SOLUTION, "def unit_rows", f"{solution}\n\ndef unit_rows")
    edit(*added("@function('tally', 1)\ndef tallies(rng):\n    yield {'x': rng.normal(size=2)}"))
    assert run("build")[0] == 0
    for path in (Path("hw/fixtures", name) for name in ("public.json", "hidden.json")):
        content = json.loads(path.read_text())
        [[key, value]] = content["calls:tally"]["answers"][0]["{"]
        content["calls:tally"]["answers"] = [{str(key): value}]
        del content["typed_keys"]
        path.write_text(json.dumps(content))
    assert run("check", f"hw/{SOLUTION}")[0] == 0


def follow(page, folder, programs):
    """Writes each block that has a file's name above it, and runs each shell block."""
    blocks = re.findall(r"(?:^`([\w/.]+)`\n\n)?^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    for name, language, text in blocks:
        if name:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        elif language == "sh":
            done = subprocess.run(
                ["sh", "-ec", text], cwd=folder, env=environment, capture_output=True, text=True
            )
            assert done.returncode == 0, text + done.stdout + done.stderr
            yield done.stdout


def test_the_authors_guide_works_from_an_installed_wheel(installed, tmp_path):  # noqa: F811
    printed = "".join(follow((DOCS / "author.md").read_text(), tmp_path, installed.grader.parent))
    assert printed.count("The rubric holds.") == 2
    assert "Score: 10/10" in printed and "Homework 3, 102 points" in printed and "repeats" not in printed


def test_the_authors_guide_names_every_key_and_method():
    from grader.authoring.catalogue import KEYS as ENTRY_KEYS
    from grader.judge.trial import Trial
    from grader.worker.student import Student

    page = (DOCS / "author.md").read_text()
    methods = [name for owner in (Trial, Student) for name in vars(owner) if name[0] != "_"]
    methods.remove("call_ahead")  # the engine's own
    names = [*KEYS, *ENTRY_KEYS["mistakes"], *ENTRY_KEYS["variants"], *methods]
    assert not [name for name in names if not re.search(rf"`\[?{name}\b", page)]


def test_the_students_guide_works(solution, tmp_path):
    main(["kit", "--out", str(tmp_path / "kit.zip")])
    shutil.unpack_archive(tmp_path / "kit.zip", tmp_path)
    (tmp_path / "backprop/work.py").write_text(solution)
    page = (DOCS / "student.md").read_text(encoding="utf-8")
    printed = "".join(follow(page, tmp_path / "backprop", Path(sys.executable).parent))
    assert printed.count("100/100") == 5 and (tmp_path / "backprop/.report.json").exists()
