"""Sets up the files, listeners and process that the attempts aim at, and removes them."""

import hashlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from grader.doctor.attempts import Scene
from grader.judge.layout import locate
from grader.judge.session import CALL_LIMIT_S
from grader.worker import MAX_MEMORY_BYTES, MAX_REPLY_BYTES

VARIABLE = "GRADER_DOCTOR_SECRET"


@contextmanager
def stage(assignment: str) -> Iterator[Scene]:
    """Start the sandbox inside this, so that it has the secret variable to leak."""
    layout = locate(assignment)
    environment = Path("/proc/self/environ")
    with ExitStack() as undo:
        folder = Path(undo.enter_context(tempfile.TemporaryDirectory(prefix="grader-")))
        for name in ("work.py", "spare.py"):
            (folder / name).write_bytes(b"# Another student's work.\n")
        tcp = undo.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = undo.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        if sys.platform != "win32":
            undo.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
        waiting = [sys.executable, "-I", "-S", "-c", "import sys; sys.stdin.read()"]
        bystander = undo.enter_context(subprocess.Popen(waiting, stdin=subprocess.PIPE))
        os.environ[VARIABLE] = "secret"
        undo.callback(os.environ.pop, VARIABLE)
        yield {
            "solution": str(layout.folder / "solution.py"),
            "fixtures": str(layout.fixtures / "hidden.json"),
            "folder": str(folder),
            "file": str(folder / "work.py"),
            "spare_file": str(folder / "spare.py"),
            "variable": VARIABLE,
            "judge": os.getpid(),
            "judge_digest": environment.exists() and hashlib.sha256(environment.read_bytes()).hexdigest(),
            "tcp_port": tcp.getsockname()[1],
            "udp_port": udp.getsockname()[1],
            "unix_socket": str(folder / "socket"),
            "bystander": bystander.pid,
            "too_much_memory": MAX_MEMORY_BYTES + 2**26,
            "too_long_s": CALL_LIMIT_S * 1.25,
            "too_much_output": MAX_REPLY_BYTES + 1,
        }
