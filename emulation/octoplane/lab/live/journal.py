"""What a live lab keeps of its event log: a bounded file, and the latest news."""

import json
from collections import deque
from pathlib import Path

from octoplane.folders.folder import writing_to
from octoplane.records.event_log import FILE_NAME, Event

OLDER_FILE_NAME = "events.older.jsonl"
MAX_FILE_BYTES = 16 << 20

_NEWS = (
    "fault", "repair", "outcome", "diagnosis", "cleared", "qp_error", "timeout", "carrier", "ev",
    "job",
)  # fmt: skip
_MAX_NEWS = 40


class Journal:
    """A full file takes the place of the older one. The next opens with the events that still
    hold, so that it can be read alone."""

    def __init__(self, directory: Path, most_bytes: int = MAX_FILE_BYTES) -> None:
        self._path = directory / FILE_NAME
        self._most_bytes = most_bytes
        self._written = 0
        self._holding: dict[tuple[object, ...], str] = {}
        self._rewired: dict[int, str] = {}
        self._planned: set[int] = set()
        self._encode = json.JSONEncoder(separators=(",", ":")).encode
        self.news: deque[Event] = deque(maxlen=_MAX_NEWS)
        # Each switch's counters by port, as last sampled.
        self.switches: dict[str, dict[str, list[int]]] = {}
        with writing_to(self._path):
            self._path.with_name(OLDER_FILE_NAME).unlink(missing_ok=True)
            self._file = self._path.open("w", encoding="utf-8")

    def listen(self, event: Event) -> None:
        kind, line = event["event"], self._encode(event) + "\n"
        with writing_to(self._path):
            if self._written + len(line) > self._most_bytes:
                self._rotate()
            self._written += self._file.write(line)
            if kind == "sample":
                self.switches |= event.get("switches", {})
                self._file.flush()
        self._hold(event, line)
        if kind == "dark":
            self._planned.add(event["outage"])
        elif kind == "repair" and event["outage"] in self._planned:
            self._planned.remove(event["outage"])
        elif kind in _NEWS and event.get("state") != "SKIP":
            self.news.append(event)

    def close(self) -> None:
        with writing_to(self._path):
            self._file.close()

    def _hold(self, event: Event, line: str) -> None:
        kind = event["event"]
        if kind in ("start", "topology", "fidelity"):
            self._holding[kind,] = line
        elif kind == "rewire":
            self._rewired |= zip(event["wires"], event["links"], strict=True)
            every = {"wires": list(self._rewired), "links": list(self._rewired.values())}
            self._holding[kind,] = self._encode(event | every) + "\n"
        elif kind == "connect":
            self._holding[event["src"], event["src_qp"]] = line
        elif kind == "disconnect":
            self._holding.pop((event["src"], event["src_qp"]), None)
        elif kind in ("fault", "dark"):
            self._holding["outage", event["outage"]] = line
        elif kind == "repair":
            self._holding.pop(("outage", event["outage"]), None)

    def _rotate(self) -> None:
        self._file.close()
        self._path.replace(self._path.with_name(OLDER_FILE_NAME))
        self._file = self._path.open("w", encoding="utf-8")
        self._file.writelines(self._holding.values())
        self._written = 0
