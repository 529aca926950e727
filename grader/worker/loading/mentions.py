"""The names that compiled code mentions. Reading bytecode takes a tenth of the time of walking its tree."""

import inspect
import opcode
import sys
from collections.abc import Iterator
from types import CodeType

# How far each instruction's argument is shifted, to give an index into co_names.
READS = {opcode.opmap["LOAD_NAME"]: 0, opcode.opmap["LOAD_GLOBAL"]: int(sys.version_info >= (3, 11))}
MAX_SHORT_INDEX = 127


def is_function(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_OPTIMIZED)


def children(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def descendants(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and all that is nested in it."""
    found = [code]
    for each in found:
        found += children(each)
        yield each


def reads(code: CodeType) -> set[str]:
    """The globals that this code, without what is nested in it, reads. `self.cost` does not read `cost`."""
    names, steps = code.co_names, code.co_code
    if len(names) > MAX_SHORT_INDEX:
        return set(names)
    pairs = zip(steps[::2], steps[1::2], strict=True)
    return {names[argument >> READS[operation]] for operation, argument in pairs if operation in READS}


def words(code: CodeType) -> set[str]:
    """Its globals and attributes, and the strings that might name either."""
    constants = (item for each in code.co_consts for item in (each if type(each) is tuple else [each]))
    return {*code.co_names, *(text for text in constants if type(text) is str and text.isidentifier())}
