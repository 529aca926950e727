"""The layout of Gradescope's "Export Submissions": a folder for each submission, and a YAML index."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import yaml

from grader.archive import File
from grader.errors import UnusableInput
from grader.lms.entries import Attempt, Collector, Entry, renamed

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_BULKY = {":results", ":history"}


def gradescope(files: list[File], index: File) -> Collector:
    """Every member of a group gets an entry of their own, with the same files."""
    folders: dict[str, list[File]] = {}
    for file in files:
        if file is not index:
            folders.setdefault(file.name.partition("/")[0], []).append(file)
    found = Collector()
    try:
        events = yaml.parse(index.read(), _LOADER)
        start = next(event for event in events if isinstance(event, yaml.NodeEvent))
        for folder, record in _value(start, events, {}).items():
            if submitters := record.get(":submitters"):
                own = [
                    renamed(file, file.name.removeprefix(folder + "/")) for file in folders.pop(folder, [])
                ]
                time = _time(record.get(":created_at", ""))
                for person in submitters:
                    name = person.get(":name", "").strip()
                    keys = tuple(
                        key for field in (":sid", ":email") if (key := person.get(field, "").strip())
                    )
                    found.add(Entry((*keys, name or folder)[0], name, keys), Attempt(folder, time), *own)
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, StopIteration, RecursionError):
        raise UnusableInput(
            f"{index.name} is not as Gradescope writes it; export the submissions again."
        ) from None
    found.strays = [file for unowned in folders.values() for file in unowned]
    return found


def _value(event: yaml.Event, events: Iterator[yaml.Event], anchors: dict[str | None, Any]) -> Any:
    """The node that starts at `event`.

    `yaml.safe_load` would read the id 00123456 as an octal number, and hold every earlier result in memory.
    """
    value: Any
    if isinstance(event, yaml.AliasEvent):
        return anchors.get(event.anchor, "")
    if isinstance(event, yaml.ScalarEvent):
        value = "" if not event.style and event.value in ("null", "~") else event.value
    else:
        value = []
        while not isinstance(child := next(events), yaml.CollectionEndEvent):
            value.append(_value(child, events, anchors))
        if isinstance(event, yaml.MappingStartEvent):
            value = {
                key: item for key, item in zip(value[::2], value[1::2], strict=True) if key not in _BULKY
            }
    anchors[getattr(event, "anchor", None)] = value
    return value


def _time(text: str) -> datetime | None:
    time = yaml.load(text, _LOADER)
    return time if isinstance(time, datetime) else None
