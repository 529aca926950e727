"""The floor: the student-side work of deciding every check, in one process, with no fork, channel or judge.

`record` notes the requests that real workers answer. Run as a script, this file replays them.
"""

import gc
import json
import pickle
import sys
import zlib
from contextlib import closing
from pathlib import Path
from time import perf_counter, process_time  # the real ones, which a faked sleep does not move

from measure import Cost, run

from grader.judge.session import Session
from grader.judge.trial import Trial
from grader.sandbox import interpreter, open_sandbox
from grader.settings import Settings
from grader.submission import Submission
from grader.worker import environment, numpy_versions, scratch_files, tripwires, wire
from grader.worker.serve import Server


class Recorder:
    """Stands for a sandbox and for its current worker. A request that stops the worker is not kept."""

    def __init__(self, sandbox):
        self.sandbox, self.exchanges = sandbox, []

    def start(self):
        self.worker = self.sandbox.start()
        return self

    def ask(self, request, *limits):
        reply, spent_s = self.worker.ask(request, *limits)
        self.exchanges.append((request, zlib.crc32(reply)))
        return reply, spent_s

    def close(self):
        self.worker.close()


def record(assignment, texts, path):
    """Only the deciding pass is recorded: explaining a failure is work that the floor leaves out."""
    with closing(open_sandbox(Settings(assignment.id, "native"))) as sandbox:
        with closing(Session(sandbox, assignment, b"", Submission("empty.py", ""), bare=False)) as first:
            support, recorder = first.support, Recorder(sandbox)
        for text in texts:
            submission = Submission(assignment.filename, text)
            with closing(Session(recorder, assignment, support, submission, bare=False)) as session:
                trial = Trial(assignment, session, assignment.hidden, explaining=False)
                for check in assignment.checks:
                    trial.passed(check.id)
    path.write_bytes(pickle.dumps(recorder.exchanges))


def replay(path):
    """The Cost of the recorded requests. The helper is unconfined, so record only the catalogue's own code."""
    run([sys.executable, __file__, path], cwd=path.parent, env=interpreter.FIXED)
    return Cost(*json.loads(path.with_suffix(".json").read_bytes()))


def main(path):
    exchanges = pickle.loads(path.read_bytes())
    result = path.with_suffix(".json").open("w", encoding="utf-8")  # later, writes go nowhere
    scratch_files.install()
    environment.install()
    tripwires.arm = lambda *_: None  # which can be done only once in a process
    gc.freeze()
    server, wall_s, cpu_s, same = Server([], stacks=2), 0.0, 0.0, []
    for request, checksum in exchanges:
        (action, arguments), server.attachment = wire.decode(request)
        if action == "begin":
            numpy_versions.used.clear()
        wall_s, cpu_s = wall_s - perf_counter(), cpu_s - process_time()
        reply = getattr(server, action)(**arguments)
        wall_s, cpu_s = wall_s + perf_counter(), cpu_s + process_time()
        if action == "call":
            same.append(zlib.crc32(reply) == checksum)
    sys.stderr = sys.__stderr__
    if not all(same):
        sys.exit(
            f"{same.count(False)} of {len(same)} replies differ from the workers': this is not the same work."
        )
    with result:
        json.dump([wall_s, cpu_s], result)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
