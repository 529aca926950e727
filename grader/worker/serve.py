"""The worker's loop: reads a request from the channel, does it, and writes the reply."""

import faulthandler
import marshal
import os
from contextlib import nullcontext
from typing import Any, BinaryIO

from . import HEADER, MAX_PRINTED_CHARS, old_numpy, plain_name, surroundings, wire
from .errors import describe
from .program import Step, prepare
from .student import Student


class Server:
    """Each public method is a request. Compiled code travels as the attachment, which the judge only holds."""

    def __init__(self, allowed: list[str]) -> None:
        self.allowed = allowed
        self.request = self.attachment = b""

    def compile_support(self, template: str, probes: str) -> bytes:
        code = compile(template, "<template>", "exec"), compile(probes, "probes.py", "exec")
        return wire.encode({}, marshal.dumps(code))

    def compile_submission(self, text: str, cells: list[int], stubs: list[str]) -> bytes:
        program = prepare(text, cells, stubs)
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
        printed = surroundings.reset(steps[0])
        for step in (self.steps[index] for index in steps):
            try:
                exec(step.code, vars(self.student.module))
            except BaseException as error:
                problems.append([step.line, describe(error, self.student)[1] or "is not implemented"])
                cause = self.student.unbound.get(error.name or "") if isinstance(error, NameError) else None
                self.student.unbound.update(dict.fromkeys(step.binds, cause or error))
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

    def call(
        self, target: str, probe: bool, cases: list[dict[str, Any]], seeds: list[int], lenient: bool = False
    ) -> bytes:
        """Calls a probe or a student's function on each case, up to the first that raises."""
        values, texts, problems = [], [], []
        packer = wire.Packer()
        for case, seed in zip(cases, seeds, strict=True):
            printed = surroundings.reset(seed)
            try:
                with old_numpy.scalar_conversion(self.student) if lenient else nullcontext():
                    if probe:
                        value = self.probes[target](self.student, **case)
                    else:
                        value = self.student.find(target)(*case.values())
                    values.append(packer.outline(value))
            except BaseException as error:
                if not lenient and old_numpy.is_scalar_conversion(error):
                    return self.call(**wire.decode(self.request)[0][1], lenient=True)
                problems.append(list(describe(error, self.student)))
                break
            finally:
                texts.append(printed.text)
        return packer.message([values, texts, problems, lenient])


def serve(requests: BinaryIO, replies: int, allowed: list[str], watchdog: int | None = None) -> None:
    """With `watchdog`, a call that passes its limit writes its stack to that descriptor and ends the process."""
    server = Server(allowed)
    write = os.write
    while header := requests.read(HEADER.size):
        serial, size, limit_s = HEADER.unpack(header)
        server.request = requests.read(size)
        (action, arguments), server.attachment = wire.decode(server.request)
        if watchdog is not None:
            faulthandler.dump_traceback_later(limit_s, file=watchdog, exit=True)
        reply = getattr(server, action)(**arguments)
        if watchdog is not None:
            faulthandler.cancel_dump_traceback_later()
        unsent = memoryview(HEADER.pack(serial, len(reply), 0) + reply)
        while unsent:
            unsent = unsent[write(replies, unsent) :]
