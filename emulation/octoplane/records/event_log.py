"""The event log: what happened, in order of fabric time."""

import json
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import Any, TextIO

from octoctl.model.errors import InputError
from octoctl.model.units import microseconds
from octoplane.nic.events import Note

Event = dict[str, Any]
Listener = Callable[[Event], None]

FORMAT_VERSION = 1
FILE_NAME = "events.jsonl"


class EventLog:
    """Notes come from many places a little out of order, so `flush` sorts each batch."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.pending: list[Note] = []

    def add(self, time_ps: int, event: str, **details: object) -> None:
        self.pending.append(Note(time_ps, event, details))

    def flush(self) -> None:
        notes, self.pending = self.pending, []
        for time_ps, name, details in sorted(notes, key=attrgetter("time_ps")):
            event = {"t_us": microseconds(time_ps), "event": name, **details}
            for listener in self.listeners:
                listener(event)


def json_lines(file: TextIO) -> Listener:
    encode = json.JSONEncoder(separators=(",", ":")).encode

    def write(event: Event) -> None:
        file.write(encode(event) + "\n")

    return write


def read_events(directory: Path) -> Iterator[Event]:
    path = directory / FILE_NAME
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                try:
                    if line.strip():
                        yield json.loads(line)
                except ValueError:
                    raise InputError(f"{path}:{number}: this line is not JSON") from None
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
