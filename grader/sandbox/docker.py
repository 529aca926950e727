"""Workers in one locked-down container, which lives as long as the judge's connection to it."""

import contextlib
import struct
import uuid
from collections.abc import Iterator
from typing import Any

import docker
from docker.errors import APIError, DockerException
from docker.types import LogConfig

from grader.errors import GraderError, GraderFault
from grader.sandbox import Stopped, Unavailable, relay
from grader.sandbox.image import worker_image
from grader.settings import Settings
from grader.worker import MAX_MEMORY_BYTES, MAX_REPLY_BYTES

LABEL = "grader.sandbox"
USER = "65534:65534"
MEMORY_BYTES = MAX_MEMORY_BYTES + 2**30  # Python, numpy and allowed packages come on top of a worker's share
LOCKDOWN: dict[str, Any] = {
    "network_mode": "none",
    "ipc_mode": "none",
    "read_only": True,
    "cap_drop": ["ALL"],
    "security_opt": ["no-new-privileges"],
    "mem_limit": MEMORY_BYTES,
    "memswap_limit": MEMORY_BYTES,
    "pids_limit": 64,
    "tmpfs": {"/tmp": "size=32m"},  # some packages write as they are imported; a worker cannot
    "log_config": LogConfig(type="none"),  # the engine would keep every reply on its disk
    "auto_remove": True,
}
SILENCE_S = 120  # far beyond any call's limit, even on a loaded machine
ABANDONED_S = 600
FRAME = struct.Struct(">BxxxI")  # the engine's own: which stream, and how many bytes
STDOUT = 1


class DockerSandbox:
    name = "docker"

    def __init__(self, settings: Settings) -> None:
        self._versions: dict[str, str] = {}
        self._output, self._complaints = bytearray(), b""
        self._container = f"grader-{uuid.uuid4().hex}"  # known beforehand, so Ctrl-C cannot lose it
        self._engine = connect()
        self._undo = contextlib.ExitStack()
        self._undo.callback(self._engine.close)
        try:
            with _failing_as(Unavailable, "{}"):
                self._launch(worker_image(self._engine, settings), settings)
        except BaseException:
            self.close()
            raise

    def _launch(self, image: str, settings: Settings) -> None:
        self._undo.callback(self._remove)
        self._engine.create_container(
            image,
            list(settings.allow),
            name=self._container,
            user=USER,
            labels=[LABEL],
            stdin_open=True,  # and closed for good when this connection is, which ends the relay
            network_disabled=True,
            use_config_proxy=False,  # a proxy's address may hold a password
            host_config=self._engine.create_host_config(**LOCKDOWN),
        )
        streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
        self._attached: Any = self._engine.attach_socket(self._container, streams)
        # A Unix socket comes wrapped in a file. A named pipe, TLS or SSH connection comes as it is.
        self._socket = getattr(self._attached, "_sock", self._attached)
        self._socket.settimeout(SILENCE_S)
        self._reader = self._socket.makefile("rb")
        for opened in (self._socket, self._attached, self._reader):
            self._undo.callback(opened.close)
        self._engine.start(self._container)
        self._sweep()

    def _sweep(self) -> None:
        """A judge that was killed between creating a container and starting it leaves one that never ran."""
        containers = self._engine.containers(all=True, filters={"label": LABEL})
        now = max((container["Created"] for container in containers), default=0)  # by the engine's clock
        for container in containers:
            if container["State"] == "created" and container["Created"] < now - ABANDONED_S:
                with contextlib.suppress(APIError):
                    self._engine.remove_container(container["Id"], v=True)

    def ready(self) -> dict[str, str]:
        if not self._versions:
            with _failing_as(Unavailable, "its container did not start: {}"):
                (_, self._versions), _ = relay.unpack(self._read)
        return self._versions

    def start(self) -> "DockerWorker":
        self.ready()
        self.tell(["start"])
        return DockerWorker(self)

    def tell(self, fields: list[Any], payload: bytes = b"") -> None:
        with _failing_as(GraderFault, "The Docker sandbox has gone away ({})."):
            self._socket.sendall(relay.pack(fields, payload))

    def hear(self) -> tuple[list[Any], bytes]:
        with _failing_as(GraderFault, "The Docker sandbox has gone away ({})."):
            return relay.unpack(self._read)

    def _read(self, size: int) -> bytes:
        """Exactly `size` bytes of the relay's stdout."""
        if size > MAX_REPLY_BYTES:
            raise ValueError("it sent too much")
        while len(self._output) < size:
            header = self._reader.read(FRAME.size)
            if len(header) < FRAME.size:
                last_words = self._complaints.decode(errors="replace").strip().splitlines()
                raise EOFError(last_words[-1] if last_words else "the container or its engine stopped")
            stream, length = FRAME.unpack(header)
            if stream == STDOUT:
                self._output += self._reader.read(length)
            else:
                self._complaints = (self._complaints + self._reader.read(length))[-2000:]
        data = bytes(self._output[:size])
        del self._output[:size]
        return data

    def _remove(self) -> None:
        try:
            self._engine.remove_container(self._container, force=True, v=True)
        except APIError as error:
            if error.status_code == 409:  # the engine is already at it
                self._engine.wait(self._container, timeout=SILENCE_S, condition="removed")

    def close(self) -> None:
        with contextlib.suppress(Exception):  # the container may be gone already, and the engine too
            self._undo.close()


class DockerWorker:
    def __init__(self, sandbox: DockerSandbox) -> None:
        self._sandbox = sandbox
        self._is_open = True

    def ask(self, request: bytes, limit_s: float) -> tuple[bytes, float]:
        try:
            self._sandbox.tell(["ask", limit_s], request)
            (kind, *details), reply = self._sandbox.hear()
        except BaseException:
            self._sandbox.close()  # or the reply that is still to come would answer the next request
            raise
        if kind == "stopped":
            raise Stopped(*details)
        return reply, details[0]

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            with contextlib.suppress(GraderFault):  # then the worker is gone too
                self._sandbox.tell(["close"])


def connect() -> docker.APIClient:
    """The engine that the `docker` command would use, or Unavailable."""
    try:
        engine = docker.from_env(timeout=SILENCE_S).api
        system = engine.version()["Os"]
    except Exception as error:  # the SDK lets through whatever its transport raises
        if isinstance(error, DockerException) and "PermissionError" in str(error):
            raise Unavailable("this user may not use the Docker engine; join the docker group") from None
        if "Error while fetching server API version" in str(error):
            raise Unavailable("no Docker engine is running") from None
        raise Unavailable(f"the Docker engine cannot be reached: {error}") from None
    if system != "linux":
        raise Unavailable("the Docker engine must be switched to Linux containers")
    return engine


@contextlib.contextmanager
def _failing_as(kind: type[GraderFault], message: str) -> Iterator[None]:
    """Transports share no base of errors: a Windows pipe's are not even OSErrors."""
    try:
        yield
    except GraderError:
        raise
    except Exception as error:
        raise kind(message.format(getattr(error, "explanation", None) or error)) from None
