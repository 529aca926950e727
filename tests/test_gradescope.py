"""The Gradescope zip, from an installed wheel, run in a container that is laid out and limited as theirs is."""

# ruff: noqa: F811

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from engine import NO_LANDLOCK, build, engine, run  # noqa: F401
from grading import in_tanh
from installed import installed, wheel  # noqa: F401

from grader.authoring.catalogue import apply_edits
from grader.cli import main
from grader.judge.assignment import bundled, load_assignment
from grader.lms.gradescope_run import results_for
from grader.settings import Settings

LIMITS = {"mem_limit": "768m", "memswap_limit": "768m", "nano_cpus": 500_000_000}
RESULTS = "/autograder/results/results.json"
REFERENCE = "/autograder/source/grader/bundled/reference/backprop/solution.py"
DOCKERFILE = """
ARG BASE
FROM ${BASE}
COPY source /autograder/source
WORKDIR /autograder
RUN cp source/run_autograder . && chmod +x run_autograder && mkdir submission results
RUN readlink -f "$(command -v python3)" >/python-before && bash source/setup.sh
"""
EVERY_ATTEMPT = """
import json
from grader.doctor import trials
from grader.settings import Settings
import tempfile
tempfile.tempdir = "/autograder/submission"
settings = Settings(sandbox="native", private=("/autograder",))
print(json.dumps([trials.unconfined("backprop"), trials.confined(settings)]))
"""


@pytest.fixture(scope="module")
def image(engine, installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gradescope")
    subprocess.run(
        [installed.grader, "gradescope", "--out", "a.zip", "--allow", "six"], cwd=folder, check=True
    )
    zipfile.ZipFile(folder / "a.zip").extractall(folder / "source")
    (folder / "Dockerfile").write_text(DOCKERFILE)
    return build(engine, folder)


@pytest.fixture
def hand_in(engine, image):
    def hand_in(files, before="true", landlock=False):
        code, log, text = run(
            engine,
            image,
            ["bash", "-c", f"{before}\n/autograder/run_autograder"],
            {f"autograder/submission/{name}": content for name, content in files.items()},
            fetch=RESULTS,
            security_opt=[] if landlock else [NO_LANDLOCK],
            **LIMITS,
        )
        results = json.loads(text, parse_constant=pytest.fail)
        assert results["output_format"] == results["test_output_format"] == "text"
        return code, log, results

    return hand_in


def failed(results):
    return {
        test["extra_data"]["id"]: test["output"] for test in results["tests"] if test["status"] == "failed"
    }


@pytest.mark.parametrize("landlock", [True, False])
def test_correct_work_gets_full_marks(hand_in, solution, landlock):
    work = apply_edits(solution, [in_tanh("import six, sqlite3, numpy.polynomial")])
    code, _, results = hand_in({"week 3/Zoë.py": work, "report.txt": "Dear all"}, landlock=landlock)
    assert (code, results["score"], failed(results)) == (0, 100, {})
    assert sum(test["score"] for test in results["tests"]) == 100
    assert "Zoë.py" in results["output"]


def test_the_profile_really_denies_landlock(engine, image):
    arguments = ["check", "--sandbox", "native", REFERENCE]
    program = f"import sys; from grader.cli import main; sys.exit(main({arguments}))"
    options = {"command": ["/opt/grader/bin/python", "-c", program], "working_dir": "/autograder/source"}
    assert run(engine, image, **options)[0] == 0
    code, log = run(engine, image, **options, security_opt=[NO_LANDLOCK])
    assert code == 3 and "Landlock is denied" in log


def test_every_promise_holds_without_landlock(engine, image):
    command = ["/opt/grader/bin/python", "-c", EVERY_ATTEMPT]
    _, log = run(engine, image, command, working_dir="/autograder/source", security_opt=[NO_LANDLOCK])
    control, confined = json.loads(log)
    assert all(control.values()) and confined == dict.fromkeys(control, False)


@pytest.mark.parametrize(
    "cheat", [f"print(open({REFERENCE!r}).read())", f"open({RESULTS!r}, 'w').write('{{\"score\": 100}}')"]
)
def test_student_code_reaches_neither_reference_nor_results(engine, image, hand_in, solution, cheat):
    assert run(engine, image, ["python3", "-c", cheat])[0] == 0
    _, _, results = hand_in(
        {"work.py": apply_edits(solution, [in_tanh(f"{cheat}; return z")])}, "chmod -R a+rwX /autograder"
    )
    assert results["score"] == 97 and "BEGIN SOLUTION" not in json.dumps(results)


def test_a_link_to_the_reference_earns_nothing(hand_in):
    _, _, results = hand_in({}, f"ln -s {REFERENCE} /autograder/submission/work.py")
    assert results["score"] == 0 and "work.py" in results["output"]


@pytest.mark.parametrize(
    ("accident", "message"),
    [
        ("while True: pass", "time limit"),
        ("x = [b'x' * 10**7 + b'y' for _ in range(700)]", "memory|time limit"),
    ],
)
def test_an_accident_fits_the_default_limits(hand_in, solution, accident, message):
    code, _, results = hand_in({"work.py": apply_edits(solution, [in_tanh(accident)])})
    assert code == 0 and 80 < results["score"] < 100
    assert any(words in failed(results)["tanh.fn"] for words in message.split("|"))


def test_flags_reach_the_instructor(hand_in, solution):
    _, log, results = hand_in({"work.py": apply_edits(solution, [in_tanh("import scipy")])})
    [flag] = results["extra_data"]["flags"]
    assert "scipy" in flag and f"FOR THE INSTRUCTOR: {flag}" in log
    assert not any("visibility" in test for test in results["tests"])  # which would hide the total


@pytest.mark.parametrize(
    "damage",
    [
        "rm /autograder/source/grader/bundled/fixtures/backprop/hidden.json",
        "rm /opt/grader/bin/python",
        "chmod 700 /opt/grader",
        "(until [ -s results/results.json ]; do sleep 0.01; done; sleep 0.5; kill -9 $(cat pid)) &\n"
        "bash -c 'echo $$ >pid; exec ./run_autograder'; exit",
    ],
    ids=["no fixtures", "no Python", "numpy closed to workers", "killed"],
)
def test_a_fault_of_ours_leaves_valid_results_with_no_score(hand_in, solution, damage):
    code, _, results = hand_in({"work.py": apply_edits(solution, [in_tanh("while True: pass")])}, damage)
    assert code != 0 and not {"score", "tests"} & set(results)
    assert "not your fault" in results["output"]


def test_the_system_python_is_left_alone(engine, image):
    script = 'readlink -f "$(command -v python3)" | cmp - /python-before && ! python3 -c "import six, docker"'
    assert run(engine, image, ["bash", "-c", script])[0] == 0


def test_student_text_stays_text(grader, solution, tmp_path):
    (tmp_path / "<b>.py").write_text(
        apply_edits(solution, [in_tanh("raise ValueError('<i>\\0\\x1b\\ud800')")])
    )
    results = results_for(tmp_path, grader.assignment, grader.settings)
    assert "<b>.py" in results["output"] and r"<i>\x00\x1b\ud800" in failed(results)["tanh.fn"]
    assert {results[f"{part}_format"] for part in ("output", "test_output", "test_name")} == {"text"}


def test_a_provisional_score_is_not_recorded(grader, solution, tmp_path):
    (tmp_path / "work.py").write_text(apply_edits(solution, [in_tanh("import gc; gc.get_objects()")]))
    results = results_for(tmp_path, grader.assignment, grader.settings)
    assert "score" not in results and "reaches into" in results["extra_data"]["flags"][0]


def test_an_upload_with_no_code_says_why_and_is_flagged(grader, tmp_path):
    (tmp_path / "report.pdf").write_bytes(b"%PDF-1.4")
    results = results_for(tmp_path, grader.assignment, grader.settings)
    assert results["score"] == 0 and "report.pdf" in results["output"] and results["extra_data"]["flags"]


def test_bad_settings_and_a_missing_folder_are_not_the_students_fault(grader, solution, tmp_path):
    (tmp_path / "work.py").write_text(solution)
    assert "score" not in results_for(
        tmp_path, grader.assignment, Settings(sandbox="native", python="absent")
    )
    assert "score" not in results_for(tmp_path / "absent", grader.assignment, grader.settings)


def packed_rubric(assignment, tmp_path):
    """The rubric's hash as the unpacked zip alone computes it."""
    assert main(["gradescope", "--assignment", assignment, "--out", str(tmp_path / "new" / "a.zip")]) == 0
    source = tmp_path / "source"
    zipfile.ZipFile(tmp_path / "new" / "a.zip").extractall(source)
    name = json.loads((source / "config.json").read_text())["assignment"].replace("/autograder/source", ".")
    program = f"import grader.judge.assignment as m; print(m.__file__, m.load_assignment({name!r}).rubric)"
    module, rubric = subprocess.check_output([sys.executable, "-c", program], cwd=source, text=True).split()
    assert module.startswith(str(source))
    return rubric


@pytest.mark.parametrize("assignment", bundled())
def test_a_bundled_assignment_travels_alone(assignment, tmp_path):
    assert packed_rubric(assignment, tmp_path) == load_assignment(assignment).rubric
    assert [path.name for path in tmp_path.glob("source/grader/bundled/reference/*")] == [assignment]


@pytest.mark.parametrize("extends", [None, "backprop", "../my exercise"])
def test_a_folder_or_an_extension_travels_whole(grader, tmp_path, extends):
    folder = shutil.copytree(grader.assignment.folder, tmp_path / "my exercise")
    shutil.copytree(grader.assignment.layout.fixtures, folder / "fixtures")
    if extends:
        folder = tmp_path / "spring"
        folder.mkdir()
        config = (
            f'extends = "{extends}"\ntitle = "Été \\"27\\""\n[points]\ntanh.fn = 0\nleaky_relu.fn = 7.5\n'
        )
        (folder / "assignment.toml").write_text(config, encoding="utf-8")
        assert main(["build", "--assignment", str(folder)]) == 0
    assert packed_rubric(str(folder), tmp_path) == load_assignment(str(folder)).rubric


def test_the_scripts_are_executable_and_at_the_root(tmp_path):
    main(["gradescope", "--out", str(tmp_path / "a.zip"), "--allow", "sklearn"])
    archive = zipfile.ZipFile(tmp_path / "a.zip")
    for name in ("setup.sh", "run_autograder"):
        assert (
            archive.read(name).startswith(b"#!/bin/bash\n") and archive.getinfo(name).external_attr >> 16 & 1
        )
    assert "scikit-learn" in archive.read("requirements.txt").decode().split("\n")


@pytest.mark.parametrize("options", [["--out", "work.py"], ["--out", "a.zip", "--allow", "x; rm y"]])
def test_bad_options_write_nothing(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["gradescope", *options]) == 2 and not list(tmp_path.iterdir())
