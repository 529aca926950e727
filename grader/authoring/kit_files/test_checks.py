"""One test for each check of the assignment."""

from collections.abc import Callable
from typing import Any

import pytest


def test(check_id: str, views: dict[str, Any], record_property: Callable[[str, object], None]) -> None:
    [result] = [result for result in views["report"]["checks"] if result["id"] == check_id]
    for key in ("id", "status", "points", "max_points"):
        record_property(key, result[key])
    if result["status"] != "passed":
        pytest.fail(views["messages"][check_id], pytrace=False)
