"""Where workers run: one small interface, and the choice among its implementations."""

import sys
from collections.abc import Callable
from typing import Protocol

from grader.errors import GraderFault
from grader.settings import Settings


class Unavailable(GraderFault):
    """A sandbox cannot be set up on this machine. The message is a clause that says why."""


class Stopped(Exception):
    """The worker gave no valid reply, and is gone."""

    def __init__(self, cause: str, exit_code: int, stacks: str, spent_s: float) -> None:
        self.cause = cause  # "busy", "idle", "died", "garbled" or "oversized"
        self.exit_code = exit_code  # negative for a signal
        self.stacks = stacks  # faulthandler's dumps: a claim, like everything from a worker
        self.spent_s = spent_s


class Worker(Protocol):
    def ask(self, request: bytes, limit_s: float) -> tuple[bytes, float]:
        """The reply and the time that it took, or Stopped."""

    def close(self) -> None: ...


class Sandbox(Protocol):
    name: str

    def ready(self) -> dict[str, str]:
        """Waits for the sandbox to come up. Returns its "python" and "numpy" versions, or is Unavailable."""

    def start(self) -> Worker:
        """A new worker that has seen nothing. Close it before starting another."""

    def close(self) -> None: ...


def open_sandbox(settings: Settings, meanwhile: Callable[[], object] = lambda: None) -> Sandbox:
    """A sandbox that is ready. `meanwhile` runs while its interpreter starts, once for each that is tried."""
    reasons = []
    for name in ["native", "docker"] if settings.sandbox == "auto" else [settings.sandbox]:
        sandbox = None
        try:
            sandbox = _launch(name, settings)
            meanwhile()
            sandbox.ready()
            return sandbox
        except BaseException as error:
            if sandbox:
                sandbox.close()
            if not isinstance(error, Unavailable):
                raise
            reasons.append(f"{name}: {error}")
            last = error
    raise Unavailable(
        f"No sandbox could be set up, so nothing was graded ({'; '.join(reasons)}). Use Linux 5.13 or later "
        "with libseccomp, or install and start Docker. For your own code only, there is --sandbox none."
    ) from last


def _launch(name: str, settings: Settings) -> Sandbox:
    if name == "docker":
        from grader.sandbox.docker import DockerSandbox

        return DockerSandbox(settings)
    if sys.platform == "linux":
        from grader.sandbox.forked import ForkedSandbox

        return ForkedSandbox(settings, confine=name != "none")
    if name != "none":
        raise Unavailable("it needs Linux")
    from grader.sandbox.spawned import SpawnedSandbox

    return SpawnedSandbox(settings)
