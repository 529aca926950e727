"""The untrusted side: loads a submission and answers calls with plain data.

This package needs only the standard library and numpy. It is imported under another name in a fresh
interpreter, so its imports are relative, and it holds no expected value, point or verdict.
"""

import struct
import sys

# Every message starts with: a number that the reply must echo, the payload's size, the call's time limit.
HEADER = struct.Struct("<QIf")

# Student code is compiled under this file name, which is how its frames are told from ours.
FILENAME = "<submission>"
PROBES_FILENAME = "probes.py"
TEMPLATE_FILENAME = "<template>"

MAX_REPLY_BYTES = 4 * 2**20
MAX_MEMORY_BYTES = 512 * 2**20  # on top of what Python and numpy take
MAX_PRINTED_CHARS = 1000
TRESPASS_EXIT_CODE = 77
TOO_LARGE = "returned a value that is far too large"
ENDLESS = "did not finish within the time limit. Is there an endless loop?"


def plain_name(name: str) -> str:
    """The form in which names are compared: `totalCost` and `total_cost` are one name."""
    return name.replace("_", "").lower()


def may_be_own(module: str) -> bool:
    """Whether a dotted module name can mean a student's file. As in Python, theirs comes before the library's."""
    package, dot, _ = module.partition(".")
    return package != "numpy" and not (dot and package in sys.stdlib_module_names)
