"""The worker's loop: reads a request from the channel, does it, and writes the reply."""

import builtins
import faulthandler
import marshal
import os
import sys
from typing import Any, BinaryIO

from . import (
    HEADER,
    PROBES_FILENAME,
    TEMPLATE_FILENAME,
    environment,
    numpy_versions,
    own_modules,
    plain_name,
    refusals,
    scratch_files,
    tripwires,
    wire,
)
from .errors import NotRun, describe
from .loading import running
from .loading.needs import Interface
from .loading.program import Step, interface, prepare
from .student import Student


class Server:
    """Each public method is a request. Compiled code travels as the attachment, which the judge only holds."""

    def __init__(self, allowed: list[str], stacks: int) -> None:
        self.allowed, self.stacks = allowed, stacks
        self.attachment = b""
        # Student code may be holding all the memory, so that the next call needs a new worker.
        self.is_spent = False

    def compile_support(self, template: str, probes: str, called: list[str], aliases: Any) -> bytes:
        code = compile(template, TEMPLATE_FILENAME, "exec"), compile(probes, PROBES_FILENAME, "exec")
        wanted: Any = tuple(interface(template, probes, called, aliases))
        return wire.encode({}, marshal.dumps((*code, wanted)))

    def compile_submission(
        self, text: str, cells: list[int], modules: list[tuple[str, int]], hangs: list[list[int]], bare: bool
    ) -> bytes:
        wanted = None if bare else Interface(*marshal.loads(self.attachment)[2])
        try:
            program = prepare(text, cells, wanted, hangs, modules)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return wire.encode(None)
        outline = {**program._asdict(), "steps": [step[:2] for step in program.steps], "modules": None}
        files = {name: list(map(tuple, own)) for name, own in {"": program.steps, **program.modules}.items()}
        return wire.encode(outline, marshal.dumps((files, program.skipped)))

    def begin(self, support_size: int, aliases: dict[str, list[str]], bare: bool, own_name: str) -> bytes:
        """`bare` leaves nothing between the code and the sandbox, for trying the sandbox itself."""
        template, probes, _ = marshal.loads(self.attachment[:support_size])
        files, skipped = marshal.loads(self.attachment[support_size:])
        modules = {name: [Step(*step) for step in steps] for name, steps in files.items()}
        self.steps = modules.pop("")
        self.student = student = Student(template, aliases, self.allowed)
        student.unbound.update(dict.fromkeys(skipped, NotRun()))
        if modules:
            own_modules.install(student, modules, own_name)
        self.probes: dict[str, Any] = {"__name__": "probes"}
        exec(probes, self.probes)
        self.is_bare = bare
        if not bare:
            scratch_files.keep()
            refusals.replace_functions()
            tripwires.arm(self.stacks, [self.probes, vars(student.given)], refusals.handlers(self.allowed))
            sys.modules["__main__"] = student.module
        return wire.encode({})

    def run(self, steps: list[int]) -> bytes:
        """Runs top-level statements, and lists those that went wrong."""
        problems = []
        environment.reset(steps[0])
        environment.start_call()
        self.student.spellings.clear()
        names = vars(self.student.module)
        for step in (self.steps[index] for index in steps):
            if error := running.run(step, names, self.student.unbound):
                _, text, _, flag = describe(error, self.student)
                # A name that stays unset is noticed when it is used, and blamed on its cause then.
                is_noticed = step.is_quick or (step.binds and names.keys().isdisjoint(step.binds))
                problems.append([step.line, text or "is not implemented", bool(flag and not is_noticed)])
        self.student.builtins.update(vars(builtins) | self.student.builtins)  # any that the code has added
        if not self.is_bare:
            scratch_files.keep()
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
        environment.reset(seed)
        for case in cases:
            printed = environment.start_call()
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
        return packer.message([values, texts, problems, sorted(numpy_versions.used)])

    def call_several(self, sizes: list[int]) -> bytes:
        """Answers the `call` requests that are joined in the attachment."""
        requests = wire.split(self.attachment, sizes)
        replies = [self.call(**wire.decode(request)[0][1]) for request in requests if not self.is_spent]
        return wire.encode([len(reply) for reply in replies], b"".join(replies))


def serve(
    requests: BinaryIO, replies: int, stacks: int, allowed: list[str], has_watchdog: bool = False
) -> None:
    """With a watchdog, a call that passes its limit writes its stack to `stacks` and ends the process."""
    server = Server(allowed, stacks)
    write = os.write
    while not server.is_spent and (header := requests.read(HEADER.size)):
        serial, size, limit_s = HEADER.unpack(header)
        (action, arguments), server.attachment = wire.decode(requests.read(size))
        if has_watchdog:
            faulthandler.dump_traceback_later(limit_s, file=stacks, exit=True)
        reply = getattr(server, action)(**arguments)
        tripwires.check_builtins()
        if has_watchdog:
            faulthandler.cancel_dump_traceback_later()
        unsent = memoryview(HEADER.pack(serial, len(reply), 0) + reply)
        while unsent:
            unsent = unsent[write(replies, unsent) :]
