"""The main process of a worker container: drives a native sandbox as the judge says on stdin and stdout.

Workers are thus timed and confined by the same code everywhere, and the trip through the engine costs them
no time. The relay ends when stdin does, and the container with it, however the judge ended.
"""

import ctypes
import json
import os
import struct
import sys
from collections.abc import Callable
from typing import Any

from grader.errors import GraderError
from grader.sandbox import Stopped
from grader.settings import Settings

PR_SET_DUMPABLE = 4
SIZES = struct.Struct("<II")  # of a message's two parts: a JSON list that starts with its kind, and bytes


def pack(fields: list[Any], payload: bytes = b"") -> bytes:
    head = json.dumps(fields).encode()
    return SIZES.pack(len(head), len(payload)) + head + payload


def unpack(read: Callable[[int], bytes]) -> tuple[list[Any], bytes]:
    head_size, payload_size = SIZES.unpack(read(SIZES.size))
    return json.loads(read(head_size)), read(payload_size)


def _send(fields: list[Any], payload: bytes = b"") -> None:
    sys.stdout.buffer.write(pack(fields, payload))
    sys.stdout.buffer.flush()


def _relay(allow: list[str]) -> None:
    from grader.sandbox.forked import ForkedSandbox

    # Workers run as this same user. This keeps them from its memory and descriptors under /proc.
    if ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0)):
        sys.exit("the relay cannot hide its memory from workers")
    # Some engines lack Landlock. It is needed only if the base image has the grader, with its solutions.
    has_secrets = any(os.path.isdir(os.path.join(path, "grader", "bundled")) for path in sys.path)
    sandbox = ForkedSandbox(Settings(allow=tuple(allow), private=None if has_secrets else ()), confine=True)
    _send(["ready", sandbox.ready()])
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        (kind, *arguments), request = unpack(sys.stdin.buffer.read)
        if kind == "start":
            worker = sandbox.start()
        elif kind == "close":
            worker.close()
        else:
            try:
                reply, spent_s = worker.ask(request, *arguments)
                _send(["reply", spent_s], reply)
            except Stopped as stopped:
                _send(["stopped", stopped.cause, stopped.exit_code, stopped.stacks, stopped.spent_s])


if __name__ == "__main__":
    try:
        _relay(sys.argv[1:])
    except GraderError as error:
        sys.exit(str(error))
