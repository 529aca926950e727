"""Explains a worker that stopped: what happened, and on which of the student's lines."""

import re
import signal
from typing import NamedTuple

from grader.report import Status
from grader.sandbox import Stopped
from grader.worker import FILENAME, TOO_LARGE

LOOP = re.compile(r"\b(while|for|range)\b")
FRAME = re.compile(rf'File "{FILENAME}", line (\d{{1,9}}) in (\S+)')


class Stop(NamedTuple):
    status: Status
    text: str  # completes a sentence that starts with the call
    line: int
    hung_lines: range


def explain(stopped: Stopped, source: list[str]) -> Stop:
    stack = [line for line in _steady_lines(stopped.stacks) if line <= len(source)] or [0]
    line = stack[-1]
    if stopped.cause in ("busy", "idle"):
        block = _enclosing(source, line)
        if not any(
            LOOP.search(source[number - 1]) for number in block
        ):  # then a caller's loop may be to blame
            outer = (_enclosing(source, caller) for caller in reversed(stack))
            block = next((b for b in outer if b and source[b.start - 1].lstrip().startswith("while")), block)
        if block and source[block.start - 1].lstrip().startswith("while"):
            line = block.start
        doing = (
            "Is there an endless loop?" if stopped.cause == "busy" else "It sleeps or waits for something."
        )
        return Stop("timeout", f"did not finish within the time limit. {doing}", line, block)
    if stopped.cause == "oversized":
        text = TOO_LARGE
    elif stopped.cause == "garbled":
        text = "wrote to the grader's channel instead of returning a value"
    elif stopped.exit_code == -signal.SIGSEGV:
        text = "crashed Python with a segmentation fault"
    else:
        text = f"crashed or exited Python (exit code {stopped.exit_code})"
    return Stop("error", text, line, range(0))


def _steady_lines(dumps: str) -> list[int]:
    """The lines, outermost first, of the frames that stay on the stack in every sample."""
    stacks = [FRAME.findall(dump)[::-1] for dump in dumps.split("most recent call first")]
    stacks = [stack for stack in stacks if stack]
    if len(stacks) > 2:
        stacks.pop()  # it may be cut short
    lines = []
    for frames in zip(*stacks, strict=False):
        if len({name for _, name in frames}) > 1:
            break
        lines.append(min(int(number) for number, _ in frames))
        if len(set(frames)) > 1:
            break
    return lines


def _enclosing(source: list[str], line: int) -> range:
    """The lines of the innermost `while` or `def` around a line, found by indentation."""

    def indent(number: int) -> int:
        text = source[number - 1].expandtabs()
        code = text.lstrip()
        return len(text) - len(code) if code[:1] not in ("", "#") else 10**6

    depth = 10**6
    for start in range(line, 0, -1):
        if indent(start) < depth:
            depth = indent(start)
            if re.match(r"\s*(while|def)\b", source[start - 1]):
                after = (number for number in range(line + 1, len(source) + 1) if indent(number) <= depth)
                return range(start, next(after, len(source) + 1))
    return range(line, line + 1) if line else range(0)
