"""Explains a worker that stopped: what happened, and on which of the student's lines."""

import re
import signal
from typing import NamedTuple

from grader.report import Status
from grader.sandbox import Stopped
from grader.worker import ENDLESS, FILENAME, TOO_LARGE, TRESPASS_EXIT_CODE

MAX_DEPTH = 20
FRAME = re.compile(rf'File "{FILENAME}", line (\d{{1,9}}) in (\S+)')


class Stop(NamedTuple):
    status: Status
    text: str  # completes a sentence that starts with the call
    stack: list[int]  # the student's lines that it was on, outermost first


def explain(stopped: Stopped) -> Stop:
    stack = _steady_lines(stopped.stacks)[-MAX_DEPTH:]
    if stopped.cause == "busy":
        return Stop("timeout", ENDLESS, stack)
    if stopped.cause == "idle":
        return Stop("timeout", "did not finish within the time limit. It waits for something.", stack)
    if stopped.cause == "oversized":
        text = TOO_LARGE
    elif stopped.cause == "garbled":
        text = "wrote to the grader's channel instead of returning a value"
    elif stopped.exit_code == TRESPASS_EXIT_CODE:
        text = "reached into the grader's own code or memory, which is not allowed"
    elif stopped.exit_code == -signal.SIGSEGV:
        text = "crashed Python with a segmentation fault"
    else:
        text = f"crashed or exited Python (exit code {stopped.exit_code})"
    return Stop("error", text, stack)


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
