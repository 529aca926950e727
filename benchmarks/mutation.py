"""Mutates the student-written lines of an assignment's solution, and lists the mutants that keep full marks.

    pip install cosmic-ray
    python benchmarks/mutation.py [ASSIGNMENT]

The mutants are those of every cosmic-ray operator that takes no arguments, plus each statement dropped.
"""

import ast
import sys

import parso
from cosmic_ray.ast import ast_nodes
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator, operator_names

from grader.authoring.template import split
from grader.judge.grading import Grader
from grader.settings import Settings
from grader.submission import Submission


def mutants(source, lines):
    """Yields (line, text of the mutant)."""
    nodes = list(ast_nodes(parso.parse(source)))
    for kind in map(get_operator, operator_names()):
        if not kind.arguments():
            operator = kind()
            places = [start for node in nodes for start, _ in operator.mutation_positions(node)]
            for occurrence, (line, _) in enumerate(places):
                if line in lines:
                    yield line, mutate_code(source, operator, occurrence)
    texts = source.split("\n")
    for node in ast.walk(ast.parse(source)):
        is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if isinstance(node, ast.stmt) and node.lineno in lines and not is_docstring:
            dropped = [*texts[: node.lineno - 1], " " * node.col_offset + "pass", *texts[node.end_lineno :]]
            yield node.lineno, "\n".join(dropped)


def main(assignment="backprop"):
    with Grader(Settings(assignment)) as grader:
        parts = split(grader.assignment.folder / "solution.py")
        every = sorted(set(mutants(parts.solution, parts.secret_lines)))
        survivors = 0
        for line, text in every:
            report = grader.grade(Submission("mutant.py", text))
            if report.score == report.max_score:
                survivors += 1
                before, after = (version.split("\n")[line - 1].strip() for version in (parts.solution, text))
                print(f"line {line}: {before}\n       -> {after}")
    print(f"{len(every)} mutants, {len(every) - survivors} lose points, {survivors} survive")


if __name__ == "__main__":
    main(*sys.argv[1:])
