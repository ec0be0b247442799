"""The event log, which passes a run's events to its listeners, and its file `events.jsonl`."""

import json
from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import TextIO

from octoctl.model.errors import InputError
from octoplane.records.events import Event, event_from_json
from octoplane.records.files import EVENTS

Listener = Callable[[Event], None]

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class EventLog:
    """Collects events, which arrive a little out of order, and passes them on in sorted batches."""

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.pending: list[Event] = []

    def record(self, event: Event) -> None:
        self.pending.append(event)

    def flush(self) -> None:
        pending, self.pending = self.pending, []
        if not self.listeners:
            return
        for event in sorted(pending, key=attrgetter("time_ps")):
            for listener in self.listeners:
                listener(event)


def json_line(event: Event) -> str:
    return _encode(event.to_json()) + "\n"


def json_lines(file: TextIO) -> Listener:
    """Returns a listener that writes each event to the file."""

    def write(event: Event) -> None:
        file.write(json_line(event))

    return write


def read_events(directory: Path, *, skip: type[Event] | None = None) -> Iterator[Event]:
    """Yields the events of the run in a folder. Raises InputError if its log is damaged.

    `skip` is an event that the caller has no use for, and whose lines need not be parsed.
    """
    path, position = directory / EVENTS, 0
    marker = f'"event":"{skip.name}"' if skip else None
    try:
        with path.open(encoding="utf-8-sig") as file:
            for number, line in enumerate(file, start=1):
                if line.isspace():
                    continue
                position += 1
                if marker and marker in line:
                    continue
                try:
                    data = json.loads(line)
                except ValueError:
                    raise InputError(f"{path}:{number}: this line is not JSON") from None
                try:
                    event = event_from_json(data)
                except (KeyError, TypeError, ValueError, OverflowError):
                    raise bad_event(directory, position) from None
                yield event
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


def bad_event(directory: Path, position: int) -> InputError:
    """Returns the error for an event, counted from 1, that makes no sense."""
    return InputError(f"{directory / EVENTS}: event {position} is not one that a run writes")
