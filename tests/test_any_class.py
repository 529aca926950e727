"""Over generated classes, each uploaded grade is that student's own work under their own deadline, and no
better work goes unmentioned."""

import io
import json
import random
from datetime import datetime, timedelta
from typing import NamedTuple

import pytest
from lms_samples import Pupil, batch, download, gradebook, grades, read_table, write_table, write_zip

NAME = "NN578_network2.py"
DEADLINE = datetime(2026, 10, 3, 23, 59)
NAMES = [("Thomas", "James"), ("James", "Thomas"), ("Sam", "Lee"), ("Sam", "Lee"), ("Zoë", "Núñez")]
NAMES += [
    ("Zoe", "Nunez"),
    ("İrem", "Kaya"),
    ("สมศักดิ์", "ใจดี"),
    ("Ada", "Quill"),
    ("Bo", "Reed"),
    ("Cy", "Marsh"),
]
FUNCTIONS = {
    5: "class Softmax:\n    def fn(z): return np.exp(z) / np.exp(z).sum()",
    3: "class Tanh:\n    def fn(z): return np.tanh(z)",
    4: "class LeakyReLU:\n    def fn(z): return np.maximum(z, 0.3 * z)",
    10: "class LogLikelihood:\n    fn = lambda a, y: -np.log(a.T @ y).item()\n    def derivative(a, y): return -y / a",
}
# The gradebook that each download is matched to, and the upload's columns for the student and the grade.
BOOKS = {
    "D2L": "D2L",
    "Canvas": "Canvas",
    "Moodle": "Moodle",
    "Blackboard": "Blackboard",
    "Gradescope": "Canvas",
}
BOOKS["plain"] = "D2L"
COLUMNS = {
    "D2L": ("sid", 0, 2),
    "Canvas": ("lms_id", 1, 5),
    "Moodle": ("lms_id", 0, 3),
    "Blackboard": ("username", 0, 1),
}


class Work(NamedTuple):
    name: str
    content: bytes
    score: int | None  # None if it cannot be read


def some_work(rng, name):
    chosen = rng.sample(list(FUNCTIONS), rng.randint(1, 4))
    head = "import numpy as np\n"
    text = head + "\n".join(FUNCTIONS[points] for points in chosen)
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": text}]}).encode()
    packed, first = io.BytesIO(), FUNCTIONS[chosen[0]]
    write_zip(packed, {"main.py": "from parts import *\n" + first, "parts.py": text.replace(first, "")})
    return rng.choice(
        [
            *[Work(name + ".py", text.encode(rng.choice(["utf-8", "utf-16"])), sum(chosen))] * 4,
            Work(name + ".ipynb", notebook, sum(chosen)),
            Work(name + ".zip", packed.getvalue(), sum(chosen)),
            rng.choice([Work(name + ".ipynb", notebook[:-9], None), Work(name + ".rar", b"Rar!", None)]),
        ]
    )


def some_attempts(rng, count):
    times = sorted(rng.sample([DEADLINE + timedelta(hours=hours) for hours in (-50, -5, 7, 31, 55)], count))
    return {
        when: [some_work(rng, name) for name in rng.sample([NAME[:-3], "final", "old"], rng.randint(1, 2))]
        for when in times
    }


@pytest.mark.parametrize("policy", ["", "best", "latest"])
@pytest.mark.parametrize("system", BOOKS)
def test_no_wrong_grade_is_uploaded(system, policy, tmp_path):
    rng, book = random.Random(system + policy), BOOKS[system]
    pupils = [Pupil(*name, f"u{n}", f"00{n}7", 40 + n) for n, name in enumerate(NAMES) if rng.random() < 0.9]
    has_times, most = system not in ("Canvas", "plain"), 3 if system in ("D2L", "Blackboard") else 1
    work = {pupil: some_attempts(rng, rng.randint(1, most)) for pupil in pupils if rng.random() < 0.9}
    deadlines = {pupil: DEADLINE + timedelta(days=rng.choice([0, 0, 1, 2]) * has_times) for pupil in pupils}
    handed_in = [
        (pupil, when, *file[:2])
        for pupil, attempts in work.items()
        for when, files in attempts.items()
        for file in [*files, ("report.pdf", b"%PDF")]
    ]
    plain = {f"{pupil.username}/{name}": content for pupil, _, name, content in handed_in}
    entries = (plain if system == "plain" else download(system, handed_in)) | {"emailed.py": FUNCTIONS[3]}
    course = f'attempts = "{policy}"\n' * bool(policy)
    course += f'timezone = "UTC"\ndeadline = "{DEADLINE}"\n[late]\npercent_per_day = 2\n' * has_times
    listed = [
        pupil for pupil in pupils if pupil.given != "James" or system != "D2L"
    ]  # he has left the course
    rows = gradebook(book, listed)
    for pupil, cells in zip(listed, rows[-len(listed) :], strict=True):
        if system == "Moodle":
            cells[2] += f" - Extension granted until: {deadlines[pupil]:%A, %d %B %Y, %I:%M %p}"
            cells[5] = "".join(f"{when:%A, %d %B %Y, %I:%M %p}" for when in work.get(pupil, ()))
        elif has_times:
            course += f'[students.{pupil.username}]\nextension = "{deadlines[pupil]}"\n'
    (tmp_path / "course.toml").write_text(course)
    options = {"gradebook": write_table(tmp_path / "book.csv", rows), "course": tmp_path / "course.toml"}
    out, column = tmp_path / "out", "Grade" if book == "Moodle" else "HW1"
    if system == "Gradescope":
        entries["assignment_9_export/emailed.py"] = entries.pop("emailed.py")
    assert batch(write_zip(tmp_path / "download.zip", entries), out, column=column, **options) == 1

    def worth(pupil, when, score):
        days = max(0, -((deadlines[pupil] - when) // timedelta(days=1))) * has_times
        return max(0, score - 2 * days)

    field, key, grade = COLUMNS[book]
    by_key = {str(getattr(pupil, field)): pupil for pupil in listed}
    uploaded = [cells for cells in read_table(out / "upload.csv")[1:] if cells[key]]
    assert uploaded
    for cells in uploaded:
        pupil, points = by_key[cells[key].split()[-1].strip("#")], round(5 * float(cells[grade]))
        attempts = work[pupil]
        counting = [max(attempts)] if policy == "latest" else list(attempts)
        assert all(file.score is not None for when in counting for file in attempts[when])
        assert points == max(worth(pupil, when, file.score) for when in counting for file in attempts[when])
        # A better attempt that the policy passes over is named.
        own = next(
            row
            for row in grades(out).values()
            if row["student"] in (pupil.username, pupil.sid, str(pupil.lms_id))
        )
        for when, files in attempts.items():
            if any(worth(pupil, when, file.score or 0) > points for file in files):
                assert "The attempt" in own["reason"]
