"""Shows how much of each time limit correct code in plain loops uses, and whether load changes a score.

python benchmarks/limits.py [--copies N]
"""

import argparse
import ast
import os
import subprocess
import sys
from collections import Counter

from grader.authoring.catalogue import apply_edits, load_catalogue
from grader.judge import session
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission

HELPERS = """
def dot(A, B):
    C = np.zeros((A.shape[0], B.shape[1]))
    for i in range(A.shape[0]):
        for j in range(B.shape[1]):
            for k in range(A.shape[1]):
                C[i][j] += A[i][k] * B[k][j]
    return C
"""
HANG = [
    ("decay = eta * self.lmbda / n * np.sign(w)", "for _ in range(10**12): pass"),
    ("zs, activations = [], [x]", "sum(range(60000)); zs, activations = [], [x]"),
]


class Loops(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        is_product = isinstance(node.op, ast.MatMult)
        return ast.Call(ast.Name("dot", ast.Load()), [node.left, node.right], []) if is_product else node


def with_loops(source):
    """Every matrix product as three Python loops."""
    return ast.unparse(Loops().visit(ast.parse(source.replace("np.dot(", "dot(")))) + HELPERS


def usage(grader, source):
    """The score, and the seconds of the longest set of calls and of all of them."""
    spent, real = [], session.Session._ask

    def ask(self, request, limit_s):
        before = self._run.budget_s
        try:
            return real(self, request, limit_s)
        finally:
            spent.append(before - self._run.budget_s)

    session.Session._ask = ask
    try:
        return grader.grade(Submission("work.py", source)).score, max(spent), sum(spent)
    finally:
        session.Session._ask = real


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=50)
    copies = parser.parse_args().copies
    with Grader(Settings("backprop")) as backprop, Grader(Settings("rbm")) as rbm:
        solutions = {each: load_catalogue(each.assignment).solution for each in (backprop, rbm)}
        files = [(each, "plain loops", with_loops(source)) for each, source in solutions.items()]
        for grader, name, source in files:
            score, longest_s, total_s = usage(grader, source)
            print(
                f"{grader.assignment.id}, {name}: {score} points. "
                f"Longest set of calls {longest_s:.2f} of {session.CALL_LIMIT_S} s; "
                f"all {total_s:.2f} of {session.DECIDING_BUDGET_S} s."
            )
        files.append((backprop, "a hang beside slow code", apply_edits(solutions[backprop], HANG)))
        load = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
        try:
            for grader, name, source in files:
                reports = (grader.grade(Submission("work.py", source)) for _ in range(copies))
                scores = Counter(f"{report.score}{' (held)' * report.is_held}" for report in reports)
                print(f"{grader.assignment.id}, {name}, with every core busy: {dict(scores)}")
        finally:
            for process in load:
                process.kill()


if __name__ == "__main__":
    main()
