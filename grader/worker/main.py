"""The start of a worker interpreter: either one worker, or a warm parent that forks one on request.

The warm parent never sees a submission or an input, so a fork of it holds no secret.
"""

import faulthandler
import gc
import importlib
import json
import os
import sys
from typing import Any

import numpy as np
import numpy.random

from . import MAX_MEMORY_BYTES, environment, tripwires
from .serve import serve

_exit = os._exit


def main(config: dict[str, Any]) -> None:
    environment.install()
    tripwires.lay()
    for package in config["allow"]:
        try:
            importlib.import_module(package)
        except ImportError as error:
            sys.exit(f"the allowed package {package} cannot be imported by {sys.executable}: {error}")
    config["allow"] = [name.partition(".")[0] for name in config["allow"]]  # a submodule is only preloaded
    gc.freeze()  # a collection in a fork would copy every page of the heap
    gc.enable()
    versions = {"python": sys.version.split()[0], "numpy": np.__version__}
    (_fork_on_request if config["fork"] else _serve_alone)(config, json.dumps(versions).encode())
    _exit(0)


def _silence_standard_streams() -> None:
    """Student prints, even from C, stay off the channel."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in range(3):
        os.dup2(null, descriptor)
    os.close(null)


def _serve_alone(config: dict[str, Any], greeting: bytes) -> None:
    requests, replies, stacks = map(os.dup, range(3))
    _silence_standard_streams()
    faulthandler.enable(stacks, all_threads=False)
    os.write(replies, greeting + b"\n")
    with open(requests, "rb") as stream:
        serve(stream, replies, stacks, config["allow"], has_watchdog=True)


def _fork_on_request(config: dict[str, Any], greeting: bytes) -> None:
    """A message with two descriptors starts a worker on them. One with a process id ends that worker."""
    import resource
    import signal
    import socket

    from .confine import Confinement, Unavailable, die_with_parent

    try:
        confinement = Confinement(config["allow"], config["private"]) if config["confine"] else None
    except Unavailable as error:
        sys.exit(str(error))
    with open("/proc/self/statm") as sizes:
        memory = int(sizes.read().split()[0]) * resource.getpagesize() + MAX_MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # A slow fork may be asked for its stack before it can answer.
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    control = socket.socket(fileno=0)
    control.send(greeting)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, 32, 2)
        if not message:
            return
        if not descriptors:
            os.kill(int(message), signal.SIGKILL)
            control.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(int(message), 0)[1]))
        elif pid := os.fork():
            control.send(b"%d" % pid)
            for descriptor in descriptors:
                os.close(descriptor)
        else:
            channel, stacks = descriptors
            try:
                die_with_parent()
                _silence_standard_streams()
                resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
                faulthandler.enable(stacks, all_threads=False)
                faulthandler.register(signal.SIGUSR1, stacks, all_threads=False)
                if confinement:
                    confinement.apply()
                with open(channel, "rb") as stream:
                    serve(stream, channel, stacks, config["allow"])
            except BaseException as error:
                os.write(stacks, f"{type(error).__name__}: {error}".encode(errors="replace"))
            finally:
                _exit(1)
