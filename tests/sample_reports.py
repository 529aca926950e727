"""Made-up reports and rows for the tests of their views."""

import random
from dataclasses import replace
from types import SimpleNamespace

from grader.report import Location, Picture, Report, Result
from grader.reports.classroom import Row

HOSTILE = "</noscript></script></td><img src=x onerror=alert(1)>\"'&amp; \x1b[2J\u202e\ud800\r"
HOSTILE_SHOWN = "</noscript></script></td><img src=x onerror=alert(1)>\"'&amp; \\x1b[2J\\u202e\\ud800\\r"

SLOPE = Result(
    "leaky.fn",
    "LeakyReLU has the handout's slope",
    "Activations",
    "failed",
    0,
    4,
    message="LeakyReLU.fn(z) gave -0.02 for z = -2; expected -0.6.",
    mistake="The slope for negative z looks like 0.01; the handout asks for 0.3.",
    mistake_id="leaky.slope",
    location=Location(
        "line 99", 99, 98, ["    def fn(z):", "        return np.where(z > 0, z, 0.01 * z)", ""]
    ),
    printed="z is [[-2.]]\n",
)
MASKS = Result(
    "dropout.fresh",
    "Each mini-batch gets a new mask",
    "Dropout",
    "failed",
    0,
    2.5,
    message="Over 3 mini-batches, the same units were dropped every time.",
    picture=Picture("Units kept, batch by batch", ["batch 1", "batch 2", "batch 3"], ["99099905 0990"] * 3),
)
CHECKS = [
    Result("tanh.fn", "Tanh squashes into (-1, 1)", "Activations", "passed", 3, 3),
    SLOPE,
    Result("relu.fn", "ReLU clips at zero", "Activations", "not_implemented", 0, 3),
    MASKS,
    Result("dropout.count", "The right share is kept", "Dropout", "blocked", 0, 4, "SGD has to run first."),
    Result("dropout.scale", "Kept units are scaled", "Dropout", "blocked", 0, 3.5, "SGD has to run first."),
]
RUBRIC = SimpleNamespace(
    title="Backprop Hyperparameters",
    max_score=20,
    checks=[SimpleNamespace(id=c.id, title=c.title, group=c.group, points=c.max_points) for c in CHECKS],
)


def make_report(checks=CHECKS, **fields):
    score = sum(check.points for check in checks)
    report = Report(
        "demo", RUBRIC.title, score, 20, "native", "hw.py", "ab" * 32, "c" * 16, "3.11", "2.4", [], [], checks
    )
    return replace(report, **fields)


def passing(check):
    return Result(check.id, check.title, check.group, "passed", check.max_points, check.max_points)


def hostile_report():
    """HOSTILE in every field that can hold a student's text."""
    text = HOSTILE
    location, picture = Location(text, 1, 1, [text]), Picture(text, [text], [text])
    check = replace(SLOPE, message=text, mistake=text, printed=text, location=location, picture=picture)
    checks = [CHECKS[0], check, *CHECKS[2:]]
    return make_report(checks, submission=text, notes=[text], flags=[text + "."], python=text, numpy=text)


def make_rows(count):
    generator = random.Random(1)
    rows = []
    for index in range(count):
        report = make_report([passing(check) if generator.random() < 0.7 else check for check in CHECKS])
        rows.append(
            Row.of(report, student=f"s{index}", name=f"Student {index:05}", link=f"reports/{index}.html")
        )
    return rows
