"""Linux workers, forked from a warm interpreter and timed by the CPU that they use."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import time

from grader.errors import GraderFault
from grader.sandbox import Stopped, Unavailable, interpreter
from grader.settings import Settings
from grader.worker import HEADER, MAX_REPLY_BYTES

TICK_S = 0.005
STACK_SAMPLES = 4


class ForkedSandbox:
    def __init__(self, settings: Settings, confine: bool) -> None:
        self.name = "native" if confine else "none"
        self._versions: dict[str, str] = {}
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            config = {"fork": True, "confine": confine, "private": settings.private}
            self._process = interpreter.start(settings, config, theirs.fileno(), subprocess.DEVNULL)

    def ready(self) -> dict[str, str]:
        if not self._versions:
            greeting = self._control.recv(1024)
            if not greeting:
                raise Unavailable(interpreter.last_words(self._process))
            self._versions = json.loads(greeting)
        return self._versions

    def start(self) -> "ForkedWorker":
        return ForkedWorker(self)

    def command(self, message: bytes, *descriptors: int) -> int:
        try:
            socket.send_fds(self._control, [message], descriptors)
            return int(self._control.recv(32))
        except (OSError, ValueError):
            raise GraderFault("The sandbox's warm interpreter has gone away.") from None

    def close(self) -> None:
        self._control.close()
        with self._process:
            self._process.kill()


class ForkedWorker:
    def __init__(self, sandbox: ForkedSandbox) -> None:
        self._sandbox = sandbox
        self._channel, their_channel = socket.socketpair()
        self._stacks, their_stacks = socket.socketpair()
        with their_channel, their_stacks:
            self._pid = sandbox.command(b"fork", their_channel.fileno(), their_stacks.fileno())
        self._channel.setblocking(False)
        self._stacks.setblocking(False)
        self._poll = select.poll()
        self._dumps = b""
        self._exit_code: int | None = None
        self._used_s = 0.0

    def ask(self, request: bytes, limit_s: float) -> tuple[bytes, float]:
        serial = int.from_bytes(os.urandom(8), "little")
        unsent = memoryview(HEADER.pack(serial, len(request), limit_s) + request)
        received = bytearray()
        started_s, idle_s, tick = self._used_s, 0.0, time.monotonic()
        self._dumps = b""
        cause = ""
        while not cause:
            try:
                if unsent:
                    unsent = unsent[self._channel.send(unsent, socket.MSG_NOSIGNAL) :]
                self._poll.register(self._channel, select.POLLIN | (select.POLLOUT if unsent else 0))
                if any(events != select.POLLOUT for _, events in self._poll.poll(TICK_S * 1000)):
                    chunk = self._channel.recv(2**16)
                    received += chunk
                    cause = "" if chunk else "died"
            except BlockingIOError:
                self._poll.poll(TICK_S * 1000)
            except ConnectionError:
                cause = "died"
            busy_s = self._cpu_s() - started_s
            if len(received) >= HEADER.size:
                echo, size, _ = HEADER.unpack_from(received)
                if echo != serial or len(received) > HEADER.size + size:
                    cause = "garbled"
                elif size > MAX_REPLY_BYTES:
                    cause = "oversized"
                elif len(received) == HEADER.size + size:
                    return bytes(received[HEADER.size :]), busy_s + idle_s
            if not cause and time.monotonic() - tick >= TICK_S:
                tick = time.monotonic()
                # Waiting for a core costs nothing, so a loaded machine gives the same verdict.
                idle_s += TICK_S if self._is_asleep() else 0
                if busy_s + idle_s > limit_s:
                    cause = "idle" if idle_s > busy_s else "busy"
                    self._sample_stacks()
        exit_code = self._end()
        raise Stopped(cause, exit_code, self._dumps.decode(errors="replace"), busy_s + idle_s)

    def _cpu_s(self) -> float:
        try:
            self._used_s = time.clock_gettime(~self._pid << 3 | 2)  # the process's CPU clock
        except OSError:
            raise GraderFault("A worker was ended from outside.") from None
        return self._used_s

    def _is_asleep(self) -> bool:
        with contextlib.suppress(OSError), open(f"/proc/{self._pid}/stat", "rb") as status:
            return status.read().rpartition(b")")[2].split()[0] not in (b"R", b"D")
        return True

    def _read_stacks(self) -> bytes:
        with contextlib.suppress(OSError):
            self._dumps = (self._dumps + self._stacks.recv(2**16))[-(2**16) :]
        return self._dumps

    def _sample_stacks(self) -> None:
        """Several samples tell the function that loops from those that it calls."""
        for _ in range(100):
            if self._read_stacks().count(b"Stack (") > STACK_SAMPLES:
                return
            os.kill(self._pid, signal.SIGUSR1)
            time.sleep(0.001)

    def _end(self) -> int:
        if self._exit_code is None:
            self._exit_code = 0
            with self._channel, self._stacks:
                self._exit_code = self._sandbox.command(b"%d" % self._pid)
                self._read_stacks()
        return self._exit_code

    def close(self) -> None:
        self._end()
