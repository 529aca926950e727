"""The students' kit: what it holds, and each way of running it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy
import pytest
from installed import installed, wheel  # noqa: F401

from grader.authoring.catalogue import load_catalogue
from grader.authoring.template import split
from grader.cli import main
from grader.judge.assignment import bundled, load_assignment
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission

TEMPLATE = "NN578_network2.py"


def unzipped(folder, *options):
    assert main(["kit", "--out", str(folder / "kit.zip"), *map(str, options)]) == 0
    shutil.unpack_archive(folder / "kit.zip", folder / "a student's földer")
    [kit] = (folder / "a student's földer").iterdir()
    return kit


def python(kit, *arguments, text=None, **environment):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=kit,
        input=text,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )


def checked(kit, *arguments):
    return json.loads(python(kit, "check.py", "--json", *arguments).stdout)


def run_pytest(kit, *arguments):
    """As the `pytest` command does, with the folder off the path. Other plugins would only cost time."""
    start = "import sys; del sys.path[0]; import pytest; sys.exit(pytest.main())"
    return python(kit, "-c", start, *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


@pytest.fixture
def kit(tmp_path):
    return unzipped(tmp_path)


@pytest.fixture
def flawed(solution):
    return solution.replace("0.3 * z", "0.01 * z")


@pytest.mark.parametrize("name", bundled())
def test_a_kit_holds_no_solution_line_mistake_or_hidden_case(name, tmp_path):
    assignment = load_assignment(name)
    kit = unzipped(tmp_path, "--assignment", name)
    files = {path: path.read_text(encoding="utf-8") for path in kit.rglob("*") if path.is_file()}
    assert not [path for path in files if path.suffix == ".toml" or path.stem in ("solution", "hidden")]
    everything = "\n".join(files.values())
    parts = split(assignment.folder / "solution.py")
    lines = [parts.solution.split("\n")[number - 1] for number in parts.secret_lines]
    lines += [line for mistake in load_catalogue(assignment).mistakes for line in mistake.source.split("\n")]
    # Any program may hold `except ValueError:` or `for i in range(n):`.
    secrets = {
        line.strip() for line in lines if len(line.strip()) > 24 and line.strip() not in parts.template
    }
    assert len(secrets) > 30
    assert not [line for line in secrets if line in everything or json.dumps(line)[1:-1] in everything]
    hidden = (assignment.layout.fixtures / "hidden.json").read_text()
    public = (assignment.layout.fixtures / "public.json").read_text()
    numbers = {text.strip("[]{}-") for text in hidden.split(",")} - {
        t.strip("[]{}-") for t in public.split(",")
    }
    telling = sorted(text for text in numbers if len(text) > 10 and text.replace(".", "").isdigit())
    assert telling and not [text for text in telling[:: len(telling) // 200 + 1] if text in everything]
    for seed in [json.loads(hidden)["seed"], *(stored.seed for stored in assignment.hidden.values())]:
        assert f":{seed}" not in everything.replace(" ", "") and f"={seed}" not in everything.replace(" ", "")


def test_only_listed_files_are_packed_and_a_repeated_solution_line_is_pointed_out(tmp_path, capsys):
    folder = tmp_path / "hw"
    main(["new", str(folder)])
    for name in ["answers.py", "notes.md", "fixtures/old_hidden.json"]:
        (folder / name).write_text("PRIVATE")
    (folder / "handout.md").write_text("Try\nnp.mean(np.sqrt(np.sum((x - y) ** 2, axis=1)))\n")
    kit = unzipped(tmp_path, "--assignment", folder)
    assert not [path for path in kit.rglob("*.*") if b"PRIVATE" in path.read_bytes()]
    assert "handout.md, line 2 repeats a line of the solution" in capsys.readouterr().out


GRADE_ALL = """
import json, sys
sys.path[0] = "_kit/site-packages"
from grader.commands.selfcheck import ASSIGNMENT
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission
with Grader(Settings(str(ASSIGNMENT), "none")) as grader:
    for text, cells in json.load(open("samples.json")):
        print(grader.grade(Submission("work.py", text, tuple(cells))).to_json())
"""


@pytest.mark.parametrize("name", bundled())
def test_every_variant_and_mistake_scores_as_it_does_for_the_instructor(name, tmp_path):
    def verdicts(report):
        return report["score"], [(c["id"], c["status"], c["points"], c["mistake"]) for c in report["checks"]]

    kit = unzipped(tmp_path, "--assignment", name)
    with Grader(Settings(name)) as grader, (tmp_path / "reports").open("w") as output:
        catalogue = load_catalogue(grader.assignment)
        samples = [*catalogue.variants, *catalogue.mistakes]
        (kit / "samples.json").write_text(json.dumps([(s.source, s.submission.cells) for s in samples]))
        with subprocess.Popen([sys.executable, "-c", GRADE_ALL], cwd=kit, stdout=output):
            ours = [json.loads(grader.grade(sample.submission).to_json()) for sample in samples]
    theirs = map(json.loads, (tmp_path / "reports").read_text().splitlines())
    for sample, our, their in zip(samples, ours, theirs, strict=True):
        assert verdicts(their) == verdicts(our), sample.id


def test_check_gives_the_instructors_report_and_exit_codes(kit, grader, solution, flawed):
    untouched = python(kit, "check.py")
    assert (untouched.returncode, untouched.stderr) == (1, "")
    assert "0/100" in untouched.stdout and "ran on your computer" in untouched.stdout
    assert "sandbox" not in untouched.stdout and "handed in" not in untouched.stdout
    (kit / TEMPLATE).write_text(flawed)
    report, ours = checked(kit), json.loads(grader.grade(Submission(TEMPLATE, flawed)).to_json())
    assert report == ours | {"sandbox": "none", "rubric": report["rubric"]}
    (kit / TEMPLATE).write_text(solution)
    assert python(kit.parent, kit / "check.py").returncode == 0
    absent = python(kit, "check.py", "absent.py")
    assert (absent.returncode, absent.stdout, absent.stderr) == (2, "", "grader: absent.py does not exist.\n")


@pytest.mark.parametrize("name", ["my work (1).py", "Untitled.ipynb", "src/net.py"])
def test_renamed_work_is_preferred_to_the_untouched_template(kit, flawed, name):
    (kit / name).parent.mkdir(exist_ok=True)
    (kit / name).write_text(notebook(flawed) if name.endswith("ipynb") else flawed)
    report = checked(kit)
    assert (report["submission"], report["score"]) == (name, 96)


def test_an_earlier_hand_in_does_not_hide_later_edits(kit, solution, flawed):
    with zipfile.ZipFile(kit / "hand-in.zip", "w") as archive:
        archive.writestr(TEMPLATE, solution)
    (kit / "work.py").write_text(flawed)
    assert (checked(kit)["score"], checked(kit, "hand-in.zip")["score"]) == (96, 100)


@pytest.mark.parametrize("name", bundled())
def test_the_whole_kit_folder_can_be_handed_in(name, tmp_path, capsys):
    kit = unzipped(tmp_path, "--assignment", name)
    handed_in = shutil.make_archive(tmp_path / "student", "zip", kit)
    capsys.readouterr()
    assert main(["check", handed_in, "--assignment", name, "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    assert (report["submission"], report["flags"]) == (f"student.zip/{load_assignment(name).filename}", [])


def test_files_named_like_modules_and_another_grader_change_nothing(kit, solution, tmp_path):
    (kit / TEMPLATE).write_text(solution)
    (tmp_path / "other/grader").mkdir(parents=True)
    names = ["random", "numpy", "json", "grader", "argparse", "importlib", "__future__", "test_mine"]
    for path in [*(kit / f"{name}.py" for name in names), tmp_path / "other/grader/__init__.py"]:
        path.write_text("raise SystemExit(9)")
    assert python(kit, "check.py", PYTHONPATH=str(tmp_path / "other")).returncode == 0
    assert "31 passed" in run_pytest(kit).stdout


def test_check_needs_only_numpy_and_says_so_when_it_is_absent(kit, solution, tmp_path):
    (kit / TEMPLATE).write_text(solution)
    bare = python(kit, "-S", "check.py")
    assert bare.returncode == 2 and bare.stderr.startswith("numpy is not installed")
    (tmp_path / "only").mkdir()
    for path in Path(numpy.__file__).parents[1].glob("numpy*"):
        (tmp_path / "only" / path.name).symlink_to(path)
    assert python(kit, "-S", "check.py", PYTHONPATH=str(tmp_path / "only")).returncode == 0


AS_ON_A_MAC = """
import runpy, subprocess, sys, numpy.random
sys.platform = "darwin"
sys.modules.update(dict.fromkeys(["resource", "fcntl", "pwd", "grader.sandbox.forked"]))
sys.argv = ["check.py", "--json"]
runpy.run_path("check.py", run_name="__main__")
"""


def test_spawned_workers_survive_a_hang_a_crash_and_prints(kit, flawed):
    for old, new in [
        ("return -np.log(", "while True: pass\n        return -np.log("),
        ("return (a - y) / (", "import os; os.write(1, b'noise'); os.abort()\n        return (a - y) / ("),
    ]:
        assert flawed.count(old) == 1
        flawed = flawed.replace(old, new)
    (kit / TEMPLATE).write_text(flawed)
    report = json.loads(python(kit, "-c", AS_ON_A_MAC).stdout)
    lost = {check["id"]: check for check in report["checks"] if check["status"] != "passed"}
    assert {id: check["status"] for id, check in lost.items()} == {
        "cross_entropy.derivative": "error",
        "log_likelihood.fn": "timeout",
        "leaky_relu.fn": "failed",
    }
    assert "while True" in "".join(lost["log_likelihood.fn"]["location"]["code"])


def test_a_cp1252_console_shows_the_report(kit, flawed):
    (kit / TEMPLATE).write_text(flawed.replace("0.01 * z)", "0.01 * z)  # α"), encoding="utf-8")  # noqa: RUF001
    for command in (["-X", "warn_default_encoding", "check.py"], ["-m", "pytest", "-q"]):
        done = python(kit, *command, PYTHONIOENCODING="cp1252")
        assert (done.returncode, done.stderr) == (1, "")
        assert "96/100" in done.stdout and "\\u03b1" in done.stdout


def test_pytest_has_one_test_for_each_check(kit, grader, flawed):
    ids = [check.id for check in grader.assignment.checks]
    for options, wanted in [([], ids), (["-k", "dropout"], [id for id in ids if id.startswith("dropout.")])]:
        lines = run_pytest(kit, "--collect-only", "-q", *options).stdout.splitlines()
        assert [line for line in lines if "::" in line] == [f"test_checks.py::test[{id}]" for id in wanted]
    (kit / TEMPLATE).write_text(flawed)
    done = run_pytest(kit)
    assert done.returncode == 1 and "1 failed, 30 passed in" in done.stdout
    assert "Hint: The slope for negative z looks like 0.01" in done.stdout
    assert not [text for text in ["Traceback", "_kit", "pytest.fail", "conftest"] if text in done.stdout]
    assert "1 failed, 30 deselected" in run_pytest(kit, "--lf").stdout
    assert f"1 failed, {ids.index('leaky_relu.fn')} passed" in run_pytest(kit, "-x").stdout


def test_pytest_grades_once(kit, solution, tmp_path):
    (kit / TEMPLATE).write_text(solution)
    with (kit / "_kit/site-packages/grader/judge/results.py").open("a") as file:
        count = f"with open({str(tmp_path / 'runs')!r}, 'a') as runs: runs.write('x')"
        file.write(f"\nreal = make_report\ndef make_report(*args):\n    {count}\n    return real(*args)\n")
    assert run_pytest(kit).returncode == 0
    assert (tmp_path / "runs").read_text() == "x"


def test_pytest_gives_one_sentence_for_unusable_input(kit):
    (kit / TEMPLATE).write_bytes(b"")
    done = run_pytest(kit, "-q")
    assert done.returncode == 2 and done.stdout.count(f"{TEMPLATE} is empty.") == 1
    assert len(done.stdout.strip().splitlines()) == 2 and not done.stderr


def test_the_json_report_carries_the_points(kit, flawed, tmp_path):
    (tmp_path / "elsewhere.py").write_text(flawed)
    run_pytest(
        kit, "-p", "pytest_jsonreport.plugin", "--json-report", f"--submission={tmp_path}/elsewhere.py"
    )
    report = json.loads((kit / ".report.json").read_text())
    assert (report["score"], report["max_score"], report["report"]["schema"]) == (96, 100, 1)
    tests = {test["metadata"]["id"]: test["metadata"] for test in report["tests"]}
    assert sum(test["points"] for test in tests.values()) == 96
    assert tests["leaky_relu.fn"] == {"id": "leaky_relu.fn", "status": "failed", "points": 0, "max_points": 4}


IN_IPYTHON = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
shell = InteractiveShell.instance()
with capture_output() as captured:
    for cell in json.load(sys.stdin):
        shell.run_cell(cell, store_history=True)
print(json.dumps([[output.data for output in captured.outputs], captured.stderr]))
"""
CHECK = "from check import check\ncheck()"


def in_ipython(kit, *cells):
    done = python(kit, "-c", IN_IPYTHON, text=json.dumps(cells), IPYTHONDIR=str(kit.parent / "ipython"))
    return json.loads(done.stdout)


def test_a_notebook_shows_the_report_on_a_file(kit, flawed):
    (kit / "work.py").write_text(flawed)
    shown, errors = in_ipython(kit, CHECK, f"check({TEMPLATE!r})", "check('absent.py')")
    assert '<div class="score">96<' in shown[0]["text/html"] and "looks like 0.01" in shown[0]["text/html"]
    assert "Score: 0/100" in shown[1]["text/plain"]
    assert (len(shown), errors) == (2, "absent.py does not exist.\n")


def test_a_notebook_grades_what_its_cells_define_now(kit, solution, flawed):
    halved = "%%time\nclass Tanh(Tanh):\n    fn = staticmethod(lambda z: z / 2)"
    repair = "Tanh.fn = staticmethod(np.tanh)"
    stale = [
        f"{flawed}\nundefined_name  # {'.' * 250_000}"
    ] * 4  # more code in all than a submission may hold
    cells = [*stale, "def broken(:", "1 / 0", flawed, CHECK, solution, CHECK, halved, CHECK, repair, CHECK]
    texts = [output["text/plain"] for output in in_ipython(kit, *cells)[0]]
    assert [text.rpartition("Score: ")[2].partition("/")[0] for text in texts] == ["96", "100", "97", "100"]
    assert "Your code, cell 7, line" in texts[0]
    assert [text.count("Note:") for text in texts[:2]] == [1, 1]


def test_a_kit_has_the_points_and_title_of_an_extension(tmp_path, solution):
    (tmp_path / "course").mkdir()
    (tmp_path / "course/assignment.toml").write_text(
        'extends = "backprop"\ntitle = "HW {3}"\n[points]\nleaky_relu.fn = 0\ntanh.fn = 7.5\n'
    )
    kit = unzipped(tmp_path, "--assignment", tmp_path / "course")
    (kit / TEMPLATE).write_text(solution.replace("0.3 * z", "0.01 * z"))
    report = checked(kit)
    assert (report["title"], report["score"], report["max_score"]) == ("HW {3}", 100.5, 100.5)
    assert "30 passed" in run_pytest(kit).stdout
    assert (kit / "README.md").read_text().startswith("# HW {3}")


def test_a_kit_allows_the_packages_that_grading_does(tmp_path, solution):
    kit = unzipped(tmp_path, "--allow", "iniconfig", "--allow", "not_installed_here")
    (kit / TEMPLATE).write_text("import iniconfig\n" + solution)
    assert checked(kit)["notes"] == []


def test_an_installed_wheel_writes_the_same_kit(installed, tmp_path):  # noqa: F811
    subprocess.run([installed.grader, "kit", "--out", "theirs.zip"], cwd=tmp_path, check=True)
    main(["kit", "--out", str(tmp_path / "ours.zip")])
    assert (tmp_path / "theirs.zip").read_bytes() == (tmp_path / "ours.zip").read_bytes()


@pytest.mark.parametrize("out", ["kit.tar", "file/kit.zip"])
def test_an_unusable_out_is_refused(out, tmp_path, capsys):
    (tmp_path / "file").write_text("")
    assert main(["kit", "--out", str(tmp_path / out)]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1
