"""Experiments, prints, sleeps and the order of top-level code change no verdict."""

import ast
import random

import pytest
from grading import lost

from grader.authoring.catalogue import load_catalogue
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission

FILES = 30  # for each assignment
CHATTER = ["print('epoch', 1)", "import time; time.sleep(2)", "open('log.txt', 'a').write('x')"]
# {name} is a word that graded code uses for a parameter or an attribute; {kind} is a class of the file.
EXPERIMENTS = [
    "{name} = np.loadtxt('data.csv')",
    "{name} = [sum(range(10**12))]\n{name}.append(1)",
    "for {name} in range(10**12):\n    print({name})",
    "results = {{}}\nresults['{name}'] = {kind}()\nprint(results)",
    "def plot_{name}(x):\n    import matplotlib.pyplot as plt\n    plt.plot(x)\nplot_{name}([1])",
    "if __name__ == '__main__':\n    {name} = {kind}(input())",
    "{kind}.best_score = max(iter(int, 1))",
    "assert False, '{name}'",
    "np.random.seed(0)",
    "import time\ntime.sleep(3600)",
    "%timeit {kind}()",
    "So {name} works best (I think",
]


def names_in(node):
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def reordered(body, rng):
    """Moves plain definitions anywhere between the last that they mention and the first that mentions them."""
    for node in rng.sample(body, len(body)):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            at = body.index(node)
            ties = [
                i
                for i, other in enumerate(body)
                if not hasattr(other, "name")
                or (other is not node and other.name in {node.name, *names_in(node)})
                or node.name in names_in(other)
            ]
            low = max((i + 1 for i in ties if i < at), default=0)
            high = min((i - 1 for i in ties if i > at), default=len(body) - 1)
            body.insert(rng.randint(low, high), body.pop(at))
    return body


def untidy(source, rng):
    """The source as notebook cells."""
    tree = ast.parse(source)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    words = sorted({arg.arg for function in functions for arg in function.args.args})
    kinds = [node.name for node in tree.body if isinstance(node, ast.ClassDef)]
    for function in rng.sample(functions, 4):
        is_stub = all(isinstance(line, ast.Pass | ast.Expr) for line in function.body)
        function.body[:0] = [] if is_stub else ast.parse(rng.choice(CHATTER)).body
    cells = [ast.unparse(node) for node in reordered(tree.body, rng)]
    for experiment in rng.choices(EXPERIMENTS, k=15):
        text = experiment.format(name=rng.choice(words), kind=rng.choice(kinds))
        cells.insert(rng.randint(0, len(cells)), text)
    return cells


def as_submission(cells, is_notebook):
    starts = [1]
    for cell in cells[:-1]:
        starts.append(starts[-1] + cell.count("\n") + 1)
    return Submission("work.py", "\n".join(cells), cells=tuple(starts) if is_notebook else ())


def is_plain(sample):
    """Whether it parses, does not hang, and sets no global that an experiment could rightly replace."""
    try:
        body = ast.parse(sample.source).body
    except SyntaxError:
        return False
    kinds = ast.ClassDef | ast.FunctionDef | ast.Import | ast.ImportFrom | ast.Expr
    return all(isinstance(node, kinds) for node in body) and "while" not in sample.source


@pytest.mark.parametrize("assignment", ["backprop", "rbm"])
def test_no_verdict_changes(assignment):
    with Grader(Settings(assignment, "native")) as grader:
        catalogue = load_catalogue(grader.assignment)
        for seed in range(FILES):
            rng = random.Random(seed)
            sample = rng.choice(
                list(filter(is_plain, catalogue.mistakes if seed % 3 else catalogue.variants))
            )
            report = grader.grade(as_submission(untidy(sample.source, rng), is_notebook=seed % 2))
            assert lost(report) == sample.fails, (seed, sample.id)
            was_run = any("needed" in flag or "experiment" in flag for flag in report.flags)
            assert not was_run or "vars(" in sample.source, (seed, sample.id)  # which may read any attribute
            assert sample.fails or not report.flags, (seed, sample.id)
