"""Unconfined workers for macOS and Windows: a new interpreter each, timed by the wall clock."""

import contextlib
import json
import subprocess
import time

from grader.sandbox import Stopped, Unavailable, interpreter
from grader.settings import Settings
from grader.worker import HEADER, MAX_REPLY_BYTES

# Wall time includes waiting for a core, so limits are doubled and never very short.
SLACK = 2
SHORTEST_LIMIT_S = 0.5


class SpawnedSandbox:
    name = "none"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._first: SpawnedWorker | None = SpawnedWorker(settings)
        self._versions: dict[str, str] = {}

    def ready(self) -> dict[str, str]:
        if self._first and not self._versions:
            self._versions = self._first.greet()
        return self._versions

    def start(self) -> "SpawnedWorker":
        self.ready()
        worker, self._first = self._first, None
        if worker is None:
            worker = SpawnedWorker(self._settings)
            worker.greet()
        return worker

    def close(self) -> None:
        if self._first:
            self._first.close()


class SpawnedWorker:
    def __init__(self, settings: Settings) -> None:
        self._process = interpreter.start(settings, {"fork": False}, subprocess.PIPE, subprocess.PIPE)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._requests, self._replies, self._stacks = (
            self._process.stdin,
            self._process.stdout,
            self._process.stderr,
        )
        self._serial = 0

    def greet(self) -> dict[str, str]:
        greeting = self._replies.readline()
        if not greeting:
            raise Unavailable(interpreter.last_words(self._process))
        return dict(json.loads(greeting))

    def ask(self, request: bytes, limit_s: float) -> tuple[bytes, float]:
        """The worker's own watchdog ends a call that runs too long."""
        self._serial += 1
        wall_limit_s = max(SHORTEST_LIMIT_S, limit_s * SLACK)
        started = time.monotonic()
        with contextlib.suppress(OSError):
            self._requests.write(HEADER.pack(self._serial, len(request), wall_limit_s) + request)
            self._requests.flush()
        header, cause = self._replies.read(HEADER.size), "died"
        if len(header) == HEADER.size:
            echo, size, _ = HEADER.unpack(header)
            if echo == self._serial and size <= MAX_REPLY_BYTES:
                return self._replies.read(size), (time.monotonic() - started) / SLACK
            cause = "garbled" if echo != self._serial else "oversized"
        self._process.kill()
        stacks = self._stacks.read().decode(errors="replace")
        self.close()
        cause = "busy" if stacks.startswith("Timeout") else cause
        raise Stopped(cause, self._process.returncode, stacks, (time.monotonic() - started) / SLACK)

    def close(self) -> None:
        with contextlib.suppress(OSError), self._process:
            self._process.kill()
