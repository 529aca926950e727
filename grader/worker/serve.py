"""The worker's loop: reads a request from the channel, does it, and writes the reply."""

import faulthandler
import marshal
import os
from contextlib import suppress
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from . import HEADER, MAX_PRINTED_CHARS, plain_name, surroundings, wire
from .errors import describe
from .old_numpy import OneElement
from .program import Step, member_by_member, prepare
from .student import Student

DATA = (int, float, str, list, tuple, dict, np.ndarray, np.generic)


class Server:
    """Each public method is a request. Compiled code travels as the attachment, which the judge only holds."""

    def __init__(self, allowed: list[str]) -> None:
        self.allowed = allowed
        self.attachment = b""
        # Student code may be holding all the memory, so that the next call needs a new worker.
        self.is_spent = False

    def compile_support(self, template: str, probes: str) -> bytes:
        code = compile(template, "<template>", "exec"), compile(probes, "probes.py", "exec")
        return wire.encode({}, marshal.dumps(code))

    def compile_submission(self, text: str, cells: list[int], stubs: list[str]) -> bytes:
        try:
            program = prepare(text, cells, stubs)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return wire.encode(None)
        outline = {
            "steps": [[step.line, step.role] for step in program.steps],
            "notes": program.notes,
            "lines": program.lines,
        }
        return wire.encode(outline, marshal.dumps([tuple(step) for step in program.steps]))

    def begin(self, support_size: int, aliases: dict[str, list[str]]) -> bytes:
        template, probes = marshal.loads(self.attachment[:support_size])
        self.steps = [Step(*step) for step in marshal.loads(self.attachment[support_size:])]
        self.student = Student(template, aliases, self.allowed)
        self.probes: dict[str, Any] = {"__name__": "probes"}
        exec(probes, self.probes)
        return wire.encode({})

    def run(self, steps: list[int]) -> bytes:
        """Runs top-level statements, and lists those that went wrong."""
        problems = []
        surroundings.reset(steps[0])
        printed = surroundings.start_call()
        self.student.spellings.clear()
        names = vars(self.student.module)
        for step in (self.steps[index] for index in steps):
            before = {name: names.get(name, self.student.builtins.get(name)) for name in step.guards}
            try:
                exec(step.code, names)
            except BaseException as error:
                problems.append([step.line, describe(error, self.student)[1] or "is not implemented"])
                cause = self.student.unbound.get(error.name or "") if isinstance(error, NameError) else None
                self.student.unbound.update(dict.fromkeys(step.binds, cause or error))
                if step.source:
                    with suppress(BaseException):
                        exec(member_by_member(step), names)
            for name, old in before.items():
                if (callable(old) or isinstance(old, ModuleType)) and isinstance(names.get(name), DATA):
                    names[name] = old
        if len(printed.text) >= MAX_PRINTED_CHARS:
            problems.append([step.line, "prints a lot, which was not kept"])
        return wire.encode(problems)

    def spellings(self, names: list[str]) -> bytes:
        """The assignment's names that the submission spells in its own way, with the spelling."""
        found = {}
        for path in names:
            owner: Any = self.student.module
            for name in path.split("."):
                spelling = self.student.spelling(owner, name)
                if spelling is None:
                    break
                if spelling != name:
                    found[name] = spelling
                owner = getattr(owner, spelling)
        return wire.encode([[k, v] for k, v in found.items() if plain_name(k) == plain_name(v)])

    def call(self, target: str, probe: bool, cases: list[dict[str, Any]], seed: int) -> bytes:
        """Calls a probe or a student's function on each case, up to the first that raises."""
        values, texts, problems = [], [], []
        packer = wire.Packer()
        OneElement.was_used = False
        surroundings.reset(seed)
        for case in cases:
            printed = surroundings.start_call()
            try:
                if probe:
                    value = self.probes[target](self.student, **case)
                else:
                    value = self.student.find(target)(*case.values())
                values.append(packer.outline(value))
            except BaseException as error:
                self.is_spent = isinstance(error, MemoryError)
                problems.append(list(describe(error, self.student)))
                break
            finally:
                texts.append(printed.text)
        return packer.message([values, texts, problems, OneElement.was_used])

    def call_several(self, sizes: list[int]) -> bytes:
        """Answers the `call` requests that are joined in the attachment."""
        requests = wire.split(self.attachment, sizes)
        replies = [self.call(**wire.decode(request)[0][1]) for request in requests if not self.is_spent]
        return wire.encode([len(reply) for reply in replies], b"".join(replies))


def serve(requests: BinaryIO, replies: int, allowed: list[str], watchdog: int | None = None) -> None:
    """With `watchdog`, a call that passes its limit writes its stack to that descriptor and ends the process."""
    server = Server(allowed)
    write = os.write
    while not server.is_spent and (header := requests.read(HEADER.size)):
        serial, size, limit_s = HEADER.unpack(header)
        (action, arguments), server.attachment = wire.decode(requests.read(size))
        if watchdog is not None:
            faulthandler.dump_traceback_later(limit_s, file=watchdog, exit=True)
        reply = getattr(server, action)(**arguments)
        if watchdog is not None:
            faulthandler.cancel_dump_traceback_later()
        unsent = memoryview(HEADER.pack(serial, len(reply), 0) + reply)
        while unsent:
            unsent = unsent[write(replies, unsent) :]
