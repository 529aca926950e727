"""The generated files of an assignment.

They are JSON in which an array is {"$": [kind, shape, items]}, or {"$": -n} for the nth last of those again.
"""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from grader.errors import AuthoringError
from grader.judge.checks import Case
from grader.judge.compare import flatten, tolerances
from grader.worker import wire

FORMAT = 1
TYPED_KEYS = "typed_keys"  # a case set without this entry holds {1: 2} as {"1": 2}


def dumps(value: Any, digits: int = 17) -> str:
    """Outputs are rounded, far inside the tolerance, so that a rebuild seldom changes the text."""
    seen: dict[tuple[Any, ...], int] = {}

    def store(kind: str, array: Any) -> Any:
        key = kind, array.shape, array.tobytes()
        if key in seen:
            return {"$": seen[key] - len(seen)}
        seen[key] = len(seen)
        return {"$": [kind, array.shape, array.ravel().tolist() if array.any() else 0]}

    text = json.dumps(wire.Outliner(store)(value))
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.{digits}g}"))
    return json.dumps(rounded, separators=(",", ":"))


def loads(text: str | bytes) -> Any:
    seen: list[Any] = []

    def fetch(spec: Any) -> Any:
        if isinstance(spec, int):
            return seen[spec]
        kind, shape, items = spec
        seen.append(
            np.array(items, wire.DTYPES[kind]).reshape(shape) if items else np.zeros(shape, wire.DTYPES[kind])
        )
        return seen[-1]

    return wire.restore(text, fetch)


def document(content: dict[str, Any]) -> str:
    """A whole file, with one entry on each line so that changes can be read."""
    entries = {"format": FORMAT, **content}
    return "{\n" + ",\n".join(f"{json.dumps(k)}: {dumps(v)}" for k, v in entries.items()) + "\n}\n"


def read(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise AuthoringError(f"{path} cannot be read ({error}). Run `grader build`.") from None
    if content.get("format") != FORMAT:
        raise AuthoringError(f"{path} is not in format {FORMAT}; a newer grader may have written it.")
    return content


class Stored:
    """One Calls under one seed: its cases, the solution's answers, and the seed of the student's generators."""

    def __init__(self, cases: list[Case], answers: list[Any], seed: int, has_typed_keys: bool = True) -> None:
        self.cases, self.answers, self.seed = cases, answers, seed
        self.has_typed_keys = has_typed_keys  # if not, the keys of its dicts were turned into text
        self.requests: dict[str, bytes] = {}  # encoded once, sent for every submission

    @cached_property
    def numbers(self) -> list[Any]:
        return [flatten(answer) for answer in self.answers]

    @cached_property
    def slack(self) -> list[Any]:
        return [tolerances(answer) for answer in self.answers]

    def is_right(self, index: int, numbers: Any) -> bool:
        return bool((abs(numbers - self.numbers[index]) <= self.slack[index]).all())


def case_set(content: dict[str, Any]) -> dict[str, Stored]:
    """The Stored of each Calls, by name, from the content of public.json or hidden.json."""
    entries = {key[6:]: entry for key, entry in content.items() if key.startswith("calls:")}
    return {name: Stored(**entry, has_typed_keys=TYPED_KEYS in content) for name, entry in entries.items()}


def with_text_keys(value: Any) -> Any:
    """A value as it would stand in a case set without TYPED_KEYS."""
    if isinstance(value, dict):
        return {str(key): with_text_keys(item) for key, item in value.items()}
    return type(value)(map(with_text_keys, value)) if isinstance(value, list | tuple) else value
