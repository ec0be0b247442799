"""What a live lab keeps of its event log: a bounded file, and the latest news."""

from collections import deque
from pathlib import Path

from octoplane.records.codec import Json, to_json
from octoplane.records.event_log import json_line
from octoplane.records.events import (
    Carrier,
    Cleared,
    Connect,
    Dark,
    Diagnosis,
    Disconnect,
    EvChanged,
    Event,
    Fault,
    FidelityChanged,
    JobChanged,
    OutageStart,
    OutcomeChanged,
    QpError,
    Repair,
    Rewire,
    Sample,
    Start,
    Timeout,
    Topology,
)
from octoplane.records.files import EVENTS, OLDER_EVENTS
from octoplane.records.writing import writing_to

MAX_FILE_BYTES = 16 << 20

_NEWS = (Fault, Repair, OutcomeChanged, Diagnosis, Cleared, QpError, Timeout, Carrier, JobChanged)
_MAX_NEWS = 40


class Journal:
    """Writes a live lab's event log, and rotates it when it is full.

    A new file opens with the events that still hold, so that it can be read alone.
    """

    def __init__(self, directory: Path, most_bytes: int = MAX_FILE_BYTES) -> None:
        self._path = directory / EVENTS
        self._most_bytes = most_bytes
        self._written = 0
        self._holding: dict[tuple[object, ...], str] = {}
        self._rewired: dict[int, str] = {}
        self._planned: set[int] = set()
        # The latest events of interest, as `status` gives them.
        self.news: deque[Json] = deque(maxlen=_MAX_NEWS)
        # Each switch's counters by port, as last sampled.
        self.switches: dict[str, dict[str, list[int]]] = {}
        with writing_to(self._path):
            self._path.with_name(OLDER_EVENTS).unlink(missing_ok=True)
            self._file = self._path.open("w", encoding="utf-8")

    def listen(self, event: Event) -> None:
        line = json_line(event)
        with writing_to(self._path):
            if self._written + len(line) > self._most_bytes:
                self._rotate()
            self._written += self._file.write(line)
            if isinstance(event, Sample):
                for switch, counts in (event.switches or {}).items():
                    self.switches[switch] = to_json(counts)
                self._file.flush()
        self._hold(event, line)
        if isinstance(event, Dark):
            self._planned.add(event.outage)
        elif isinstance(event, Repair) and event.outage in self._planned:
            self._planned.remove(event.outage)
        elif isinstance(event, _NEWS) or (isinstance(event, EvChanged) and event.state != "SKIP"):
            self.news.append(event.to_json())

    def close(self) -> None:
        with writing_to(self._path):
            self._file.close()

    def _hold(self, event: Event, line: str) -> None:
        if isinstance(event, Start | Topology | FidelityChanged):
            self._holding[event.name,] = line
        elif isinstance(event, Rewire):
            self._rewired |= zip(event.wires, event.links, strict=True)
            every = Rewire(event.time_ps, list(self._rewired), list(self._rewired.values()))
            self._holding[event.name,] = json_line(every)
        elif isinstance(event, Connect):
            self._holding[event.src, event.src_qp] = line
        elif isinstance(event, Disconnect):
            self._holding.pop((event.src, event.src_qp), None)
        elif isinstance(event, OutageStart):
            self._holding["outage", event.outage] = line
        elif isinstance(event, Repair):
            self._holding.pop(("outage", event.outage), None)

    def _rotate(self) -> None:
        self._file.close()
        self._path.replace(self._path.with_name(OLDER_EVENTS))
        self._file = self._path.open("w", encoding="utf-8")
        self._file.writelines(self._holding.values())
        self._written = 0
