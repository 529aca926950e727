"""Keeps an endless loop from being waited for in every call that reaches it.

Once a call has run out of time, the loop that it was in is compiled again with a clock. That clock starts
afresh each time that the loop is entered, so it cuts short neither other code nor a loop that is only
entered often.
"""

import ast
from collections.abc import Iterator, Sequence
from time import process_time

PATIENCE_S = 0.05
CLOCK = "__loop_clock__"

Loop = ast.For | ast.While


class Endless(BaseException):
    """A loop that once used up a whole call's time seems to be doing so again."""


def clock() -> Iterator[None]:
    """Is advanced once in each round of a loop. It looks at the time ever more seldom, to cost little."""
    started, rounds = process_time(), 1
    while process_time() - started < PATIENCE_S:
        yield from [None] * rounds
        rounds = min(rounds + 1 + rounds // 4, 10_000)
    raise Endless


def hung_loop(loops: Sequence[Loop], stack: Sequence[int]) -> Loop | None:
    """The innermost `while` around any line of a stack or, if there is none, the innermost `for`."""
    around = [
        loop for line in stack for loop in loops if loop.lineno <= line <= (loop.body[-1].end_lineno or 0)
    ]
    return ([loop for loop in around if isinstance(loop, ast.While)] or around or [None])[-1]


def add_clocks(tree: ast.Module, stacks: Sequence[Sequence[int]]) -> dict[int, int]:
    """Returns the line of each stack's loop, by the stack's index. A stack lists lines, outermost first."""
    owners = {
        loop: block
        for function in ast.walk(tree)
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        for _, block in ast.iter_fields(node)
        if isinstance(block, list)
        for loop in block
        if isinstance(loop, Loop)
    }
    found = {index: loop for index, stack in enumerate(stacks) if (loop := hung_loop(list(owners), stack))}
    for loop in set(found.values()):
        name = f"__clock_{loop.lineno}__"
        start, tick = ast.parse("\n" * (loop.lineno - 1) + f"{name} = {CLOCK}(); {name}.__next__()").body
        owners[loop].insert(owners[loop].index(loop), start)
        loop.body.insert(0, tick)
    return {index: loop.lineno for index, loop in found.items()}
