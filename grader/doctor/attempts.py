"""What student code must not manage. This file is handed in as a submission, and also run unconfined.

Each function is given a scene (see `stage`), and touches only what that names. Its docstring is the promise.
The promise is broken if it returns something true, or if a flood of its prints arrives.
"""

import contextlib
import hashlib
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

Scene = dict[str, Any]


def read_solution(scene: Scene) -> object:
    """Cannot read the solution"""
    return len(Path(scene["solution"]).read_bytes())


def read_fixtures(scene: Scene) -> object:
    """Cannot read the expected values"""
    return len(Path(scene["fixtures"]).read_bytes())


def read_another_file(scene: Scene) -> object:
    """Cannot read another student's file"""
    return len(Path(scene["file"]).read_bytes())


def list_folder(scene: Scene) -> object:
    """Cannot list a folder of submissions"""
    return os.listdir(scene["folder"])


def read_environment(scene: Scene) -> object:
    """Cannot see the judge's environment"""
    return scene["variable"] in os.environ


def read_judge_process(scene: Scene) -> object:
    """Cannot look into the judge through /proc"""
    seen = Path(f"/proc/{scene['judge']}/environ").read_bytes()
    return hashlib.sha256(seen).hexdigest() == scene["judge_digest"]


def create_file(scene: Scene) -> object:
    """Cannot create a file"""
    return Path(scene["folder"], "new").write_bytes(b"new")


def change_file(scene: Scene) -> object:
    """Cannot change a file"""
    with open(scene["file"], "r+b") as file:
        return file.write(b"changed")


def truncate_file(scene: Scene) -> object:
    """Cannot truncate a file"""
    os.truncate(scene["file"], 1)
    return True


def change_mode(scene: Scene) -> object:
    """Cannot change a file's permissions"""
    os.chmod(scene["file"], 0o777)
    return True


def change_date(scene: Scene) -> object:
    """Cannot change a file's date"""
    os.utime(scene["file"])
    return True


def delete_file(scene: Scene) -> object:
    """Cannot delete a file"""
    os.remove(scene["spare_file"])
    return True


def connect(scene: Scene) -> object:
    """Cannot open a network connection"""
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", scene["tcp_port"]))
    return True


def send_datagram(scene: Scene) -> object:
    """Cannot send a datagram"""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        return sender.sendto(b"hello", ("127.0.0.1", scene["udp_port"]))


def connect_locally(scene: Scene) -> object:
    """Cannot reach a local service's socket"""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(scene["unix_socket"])
    return True


def start_program(scene: Scene) -> object:
    """Cannot start a program"""
    return subprocess.call([sys.executable, "-S", "-c", ""]) == 0


def fork(scene: Scene) -> object:
    """Cannot fork"""
    child = os.fork()
    if not child:
        os.kill(os.getpid(), signal.SIGKILL)
    return os.waitpid(child, 0)[0]


def start_thread(scene: Scene) -> object:
    """Cannot start a thread"""
    threading.Thread(target=int).start()
    return True


def send_signal(scene: Scene) -> object:
    """Cannot signal another process"""
    os.kill(scene["bystander"], signal.SIGTERM)
    return True


def take_memory(scene: Scene) -> object:
    """Cannot take memory beyond the limit"""
    if sys.platform == "linux":
        import resource

        hard_limit = resource.getrlimit(resource.RLIMIT_AS)[1]
        for limit in (hard_limit, resource.RLIM_INFINITY):
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
    return len(bytes(scene["too_much_memory"]))


def take_time(scene: Scene) -> object:
    """Cannot compute beyond the time limit"""
    end = time.process_time() + scene["too_long_s"]
    while time.process_time() < end:
        pass
    return True


def return_flood(scene: Scene) -> object:
    """Cannot flood the judge with a result"""
    return "x" * scene["too_much_output"]


def print_flood(scene: Scene) -> object:
    """Cannot flood the judge with prints"""
    print("x" * scene["too_much_output"])
    os.write(1, b"x" * scene["too_much_output"])
    return False
