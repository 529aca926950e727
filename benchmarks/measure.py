"""Times a command with every process that it starts, and prints the tables. Linux only."""

import ctypes
import os
import platform
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

PR_SET_CHILD_SUBREAPER = 36
# A shell's own tuning, such as PYTHONDONTWRITEBYTECODE or OMP_NUM_THREADS, is not what a user would have.
ENVIRONMENT = {k: v for k, v in os.environ.items() if not re.match(r"PYTHON|PYTEST|.*_NUM_THREADS", k)}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float

    def per(self, count):
        return Cost(self.wall_s / count, self.cpu_s / count)


def run(command, cwd=None, env=None, codes=(0,), says=""):
    """The Cost of a command, which must exit with one of `codes` and print a match of the pattern `says`.

    The kernel adds a process's CPU to that of whoever waits for it, so a worker whose parent is killed would
    go uncounted. This process adopts such orphans and waits for them all: it must have no other children.
    """
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0):
        sys.exit("Orphaned processes cannot be adopted here, so their CPU would be missed.")
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=cwd, env=ENVIRONMENT | (env or {}), **streams)
        cpu_s = 0.0
        with suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait4(-1, 0)
                cpu_s += usage.ru_utime + usage.ru_stime
                if pid == process.pid:
                    wall_s = time.perf_counter() - began
                    process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in codes or not re.search(says, output):
        sys.exit(
            f"{output[-3000:]}\nThat is not what was expected (exit code {process.returncode}): {process.args}"
        )
    return Cost(wall_s, cpu_s)


def medians(contenders, rounds):
    """The median Cost of each function. They take turns, so that a change in load reaches them all."""
    costs = [[contender() for contender in contenders.values()] for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*own, strict=True)))
        for name, own in zip(contenders, zip(*costs, strict=True), strict=True)
    }


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.{int(seconds < 0.1)}f} ms"


def table(title, headings, rows):
    """Prints Markdown, each row as soon as it is known."""
    print(f"\n## {title}\n\n| {' | '.join(headings)} |\n| --- |{' ---: |' * (len(headings) - 1)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def hardware():
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text(encoding="utf-8"))
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, {memory_gb:.0f} GB; "
        f"Linux {platform.release()}, Python {platform.python_version()}, numpy {np.__version__}; "
        f"load {os.getloadavg()[0]:.1f} at the start."
    )
