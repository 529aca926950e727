"""Values as short text for messages."""

from typing import Any

import numpy as np

MAX_NUMBERS = 12
MAX_DEPTH = 4


def show(value: Any, room: int = MAX_NUMBERS, depth: int = 0) -> str:
    """Like `repr`, with six digits and about `room` numbers at most."""
    if isinstance(value, float):
        return f"{value + 0.0:.{12 if value.is_integer() else 6}g}"  # adding 0.0 turns -0 into 0
    if isinstance(value, list | tuple | np.ndarray):
        if depth >= MAX_DEPTH:
            return "[...]"
        items = [item.item() if isinstance(item, np.generic) else item for item in value[: max(room, 1)]]
        each = max(1, getattr(items[0], "size", 1)) if items else 1
        shown = [show(item, room if each > 1 else 1, depth + 1) for item in items[: max(1, room // each)]]
        return "[" + ", ".join(shown + ["..."] * (len(value) > len(shown))) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{show(key, 1, depth + 1)[:22]}: ..." for key in list(value)[:room]) + "}"
    return repr(value[:60] if isinstance(value, str) else value)
