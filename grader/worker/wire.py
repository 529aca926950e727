"""Plain data as bytes: a JSON outline, followed by the contents of its arrays.

Plain data is None, booleans, numbers, strings, real arrays, and lists, tuples and dicts of those.
Anything else crosses as an `Opaque` that carries only the name of its type.
"""

import json
import math
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

import numpy as np

DTYPES: dict[str, np.dtype[Any]] = {"f": np.dtype("<f8"), "i": np.dtype("<i8"), "b": np.dtype("?")}
MAX_DIMENSIONS = 8
MAX_ITEMS = 2**19
MAX_BITS = 1000  # of an integer, so that it fits a float
TAGS = ("$", "(", "{", "?")  # a dict with one of these as its only key stands for something else


class WireError(ValueError):
    """The bytes are not a message, or the value is too large to become one."""


class Opaque:
    def __init__(self, kind: object) -> None:
        self.kind = str(kind)[:60]

    def __repr__(self) -> str:
        return f"<{self.kind}>"


class Outliner:
    """Turns a value into what `json.dumps` takes, leaving the form of arrays to `store`."""

    def __init__(self, store: Callable[[str, Any], Any]) -> None:
        self.store = store
        self.items_left = MAX_ITEMS // 4

    def __call__(self, value: Any) -> Any:
        self.items_left -= 1
        if self.items_left < 0:
            raise WireError("too many items")
        kind = type(value)
        if kind is np.ndarray:
            return self.array(value)
        if value is None or kind in (float, str, bool) or (kind is int and value.bit_length() <= MAX_BITS):
            return value
        if isinstance(value, list):
            return list(map(self, value))
        if isinstance(value, tuple):
            return {"(": list(map(self, value))}
        if isinstance(value, dict):
            if all(type(key) is str and key not in TAGS for key in value):
                return {key: self(item) for key, item in value.items()}
            return {"{": [[self(key), self(item)] for key, item in value.items()]}
        if isinstance(value, np.ndarray | np.generic):
            return self.array(np.asarray(value))
        if isinstance(value, Iterator):
            return list(map(self, value))
        return {"?": value.kind if isinstance(value, Opaque) else kind.__name__}

    def array(self, array: Any) -> Any:
        if array.size > MAX_ITEMS or array.ndim > MAX_DIMENSIONS:
            raise WireError("too many items")
        kind = array.dtype.kind
        if array.dtype != DTYPES["f"]:
            if kind in "OU":
                return self(array.tolist())
            kind = kind.replace("u", "i")
            if kind not in DTYPES:
                return {"?": f"array of {array.dtype}"}
            array = array.astype(DTYPES[kind])
        return self.store(kind, array) if array.ndim else array.item()


def restore(text: str | bytes, fetch: Callable[[Any], Any]) -> Any:
    """The reverse of an `Outliner` and `json.dumps`; `fetch` reverses `store`."""

    def untag(item: dict[str, Any]) -> Any:
        if len(item) == 1:
            if "$" in item:
                return fetch(item["$"])
            if "(" in item:
                return tuple(item["("])
            if "{" in item:
                return dict(item["{"])
            if "?" in item:
                return Opaque(item["?"])
        return item

    return json.loads(text, object_hook=untag)


class Packer:
    """Builds one message. Values are copied as they are outlined, and must appear in it in that order."""

    def __init__(self) -> None:
        self.contents: list[bytes] = []
        self.outline = Outliner(self._store)

    def _store(self, kind: str, array: Any) -> Any:
        self.contents.append(array.tobytes() + bytes(-array.nbytes % 8))
        return {"$": [kind, *array.shape]}

    def message(self, outline: Any, attachment: bytes = b"") -> bytes:
        text = json.dumps(outline).encode()
        text += b" " * (-(len(text) + 4) % 8)  # so that arrays are aligned
        return b"".join([len(text).to_bytes(4, "little"), text, *self.contents, attachment])


def encode(value: Any, attachment: bytes = b"") -> bytes:
    packer = Packer()
    return packer.message(packer.outline(value), attachment)


def split(data: bytes, sizes: list[int]) -> list[bytes]:
    """The messages that were joined to make `data`."""
    return [data[end - size : end] for size, end in zip(sizes, accumulate(sizes), strict=True)]


def decode(data: bytes) -> tuple[Any, bytes]:
    """The value and the attachment. Any bytes give these or a WireError, in memory bounded by their size."""
    start = end = 4 + int.from_bytes(data[:4], "little")
    buffer = bytearray(data)

    def fetch(spec: Any) -> Any:
        nonlocal end
        array = np.ndarray(
            spec[1:], DTYPES[spec[0]], buffer, end
        )  # refuses a shape that the bytes do not fill
        is_hollow = (
            not array.size and math.prod(filter(None, array.shape)) > 1000
        )  # takes no bytes, yet has rows
        if is_hollow or not 0 < array.ndim <= MAX_DIMENSIONS:
            raise ValueError("bad shape")
        end += array.nbytes + -array.nbytes % 8
        return array

    try:
        return restore(data[4:start], fetch), data[end:]
    except (ValueError, TypeError, LookupError, RecursionError, OverflowError) as error:
        raise WireError(str(error)) from None
