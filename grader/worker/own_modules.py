"""Lets the main file import the student's other modules, which came with it and are no files here."""

from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType, SimpleNamespace
from typing import Any

from . import may_be_own
from .loading import running
from .loading.program import ADOPT, Step
from .student import Student


def install(student: Student, steps: dict[str, list[Step]], main_name: str) -> None:
    """A module is known by its last name alone, wherever the student kept it."""
    loaded = {} if main_name in steps else {main_name: student.module}
    usual_import = student.builtins["__import__"]

    def load(spelling: str) -> ModuleType:
        name = spelling.lower()  # as the files of Windows and macOS are named
        if name not in loaded:
            loaded[name] = ModuleType(student.module.__name__)
            with suppress(ImportError):  # a stray random.py hides only what it defines itself
                vars(loaded[name]).update(
                    item for item in vars(usual_import(name)).items() if item[0][0] != "_"
                )
            vars(loaded[name]).update(__builtins__=student.builtins, __file__=f"{name}.py")
            for step in steps[name]:
                running.run(step, vars(loaded[name]), student.unbound)
        return loaded[name]

    def is_own(path: str) -> bool:
        return may_be_own(path) and path.rpartition(".")[2].lower() in {*steps, main_name}

    def own_import(
        name: str,
        globals: Any = None,
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> Any:
        if is_own(name):
            parts = name.split(".")
            found: Any = load(parts[-1])
            for part in () if fromlist else reversed(parts[1:]):  # `import a.b` gives a
                found = SimpleNamespace(**{part: found})
            return found
        if own := [each for each in fromlist or () if is_own(f"{name}.{each}")]:
            return SimpleNamespace(**{each: load(each) for each in own})
        return usual_import(name, globals, locals, fromlist, level)

    def adopt(module: str, names: list[str]) -> None:
        theirs = vars(load(module))
        for name in theirs.keys() & names:
            vars(student.module).setdefault(name, theirs[name])

    student.builtins.update({"__import__": own_import, ADOPT: adopt})
