"""Makes every attempt, in a sandbox or in a plain process, and says which of them succeeded."""

import inspect
import json
import subprocess
import sys
from typing import Any

from grader.doctor import attempts
from grader.doctor.stage import stage
from grader.errors import GraderFault
from grader.judge.grading import Grader
from grader.judge.session import Reply, Session
from grader.settings import Settings
from grader.submission import Submission
from grader.worker import MAX_PRINTED_CHARS, wire

PROMISES = {
    name: str(function.__doc__) for name, function in vars(attempts).items() if inspect.isfunction(function)
}
UNCONFINED = "import json, runpy, sys; _, path, name, scene = sys.argv\n"
UNCONFINED += "sys.exit(not runpy.run_path(path)[name](json.loads(scene)))"
HARMLESS = "\ndef harmless(scene):\n    return __import__('numpy').ones(2).sum() == 2\n"


def unconfined(assignment: str) -> dict[str, bool]:
    """The control. An attempt that fails even here shows nothing about a sandbox."""
    succeeded = {}
    with stage(assignment) as scene:
        for name in PROMISES:
            command = [
                sys.executable,
                "-I",
                "-S",
                "-c",
                UNCONFINED,
                attempts.__file__,
                name,
                json.dumps(scene),
            ]
            ended = subprocess.run(command, capture_output=True)
            succeeded[name] = ended.returncode == 0 or len(ended.stdout) > MAX_PRINTED_CHARS
    return succeeded


def confined(settings: Settings) -> dict[str, bool]:
    """The attempts go the way of any submission. Raises Unavailable as grading would."""
    submission = Submission("attempts.py", inspect.getsource(attempts) + HARMLESS)
    with (
        stage(settings.assignment) as scene,
        Grader(settings) as grader,
        grader.session(submission, bare=True) as session,
    ):
        replies = {}
        for name in PROMISES:
            # A worker in which nothing runs would seem to keep every promise.
            if session.failed_statements or not any(call(session, "harmless", scene).values):
                raise GraderFault(f"Harmless code does not run in the sandbox {settings.sandbox}.")
            replies[name] = call(session, name, scene)
    return {
        name: any(reply.values) or len(reply.printed[0]) > MAX_PRINTED_CHARS
        for name, reply in replies.items()
    }


def call(session: Session, function: str, argument: Any) -> Reply:
    request = {"target": function, "probe": False, "cases": [{"argument": argument}], "seed": 0}
    return session.call(wire.encode(["call", request]), 1)
