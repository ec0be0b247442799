"""The event timeline: the log in sentences, with a burst of like events as one line."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from octoplane.records.event_log import Event
from octoplane.views.report.headlines import outcome_text

_MAX_NAMES = 2
_EV_CHANGES = {
    "ASSUMED_BAD": ("warn", "retired"),
    "DENIED": ("warn", "denied"),
    "GOOD": ("good", "put to use"),
}
_OUTCOME_TONES = {"bypassed": "good", "failed": "fault"}
_JOB_TONES = {"running": "good", "evicted": "warn", "preflight_failed": "warn", "failed": "fault"}


@dataclass
class _Line:
    """If it has a `noun`, the line starts with a count of those."""

    t_us: float
    until_us: float
    tone: str
    noun: str
    text: str
    count: int = 0
    nics: dict[str, None] = field(default_factory=dict)

    def sentence(self) -> str:
        counted = f"{_counted(self.count, self.noun)} " if self.noun else ""
        names = sorted(self.nics) if len(self.nics) <= _MAX_NAMES else []
        return counted + self.text + (f" ({', '.join(names)})" if names else "")


class Timeline:
    """It holds `most` lines: the latest if `rolling`, and otherwise the first."""

    def __init__(self, most: int, *, rolling: bool) -> None:
        self._lines: deque[_Line] = deque(maxlen=most)
        self._rolling = rolling
        self._bursts: dict[Hashable, _Line] = {}
        self._outages: dict[int, str] = {}
        self._links: dict[int, str] = {}
        self._wires_per_circuit = 1
        self.left_out = 0

    def lines(self) -> list[dict[str, Any]]:
        return [
            {"t": line.t_us, "until": line.until_us, "tone": line.tone, "text": line.sentence()}
            for line in self._lines
        ]

    def end_bursts(self, before_us: float) -> None:
        self._bursts = {
            key: line for key, line in self._bursts.items() if line.until_us >= before_us
        }

    def add(self, event: Event) -> None:
        match event["event"]:
            case "topology":
                wires = enumerate(event.get("wires", ()))
                self._links = {index: f"{src}>{dst}" for index, (src, _, dst, *_) in wires}
                # A pod's circuits carry both directions, and other fabrics' only one.
                self._wires_per_circuit = 2 if event.get("kind") == "pod" else 1
            case "fault":
                share = f" of {event['loss'] * 100:g}%" if event["loss"] < 1 else ""
                name = f"{event['kind']}{share}: {event['target']}"
                self._outages[event["outage"]] = event["target"]
                self._tell(event, "fault", "", name)
            case "repair" if event["outage"] in self._outages:
                self._tell(event, "repair", "", f"repaired: {self._outages.pop(event['outage'])}")
            case "outcome":
                tone = _OUTCOME_TONES.get(event["outcome"], "warn")
                self._tell(event, tone, "", f"{event['target']}: {outcome_text(event)}")
            case "lost":
                where = self._outages.get(event["outage"])
                self._tell(event, "warn", "packet", f"lost at {where}" if where else "lost")
            case "ev" if event["state"] in _EV_CHANGES:
                tone, change = _EV_CHANGES[event["state"]]
                self._tell(event, tone, "EV", f"{change} in plane {event['plane']}")
            case "carrier":
                tone, change = ("good", "up") if event["up"] else ("warn", "down")
                self._tell(event, tone, "NIC port", f"{change} in plane {event['plane']}")
            case "timeout":
                self._tell(event, "warn", "timeout", "expired")
            case "qp_error":
                self._tell(event, "fault", "QP", f"failed: {event['cause']}")
            case "diagnosis":
                text = f"probes blame {_element(event)}: {event['loss']:.0%} loss"
                self._tell(event, "warn", "", text)
            case "cleared":
                self._tell(event, "good", "", f"probes clear {_element(event)}")
            case "rewire" if moved := self._rewire(event):
                self._tell(event, "note", "", f"{_counted(moved, 'circuit')} rewired")
            case "job":
                self._tell(event, _JOB_TONES.get(event["state"], "note"), "", job_text(event))
            case "routes":
                dead = event["dead_links"]
                detour = f", round {_counted(dead, 'dead link')}" if dead else ""
                self._tell(event, "note", "", f"routes loaded for {event['slice']}{detour}")
            case "fidelity" if not event["ok"]:
                self._tell(event, "warn", "", "this machine fell behind the clock")
            # A live lab starts a flow whenever one ends.
            case "flow_start" if not self._rolling:
                self._tell(event, "note", "flow", "started")
            case "flow_end" if not event.get("error"):
                self._tell(event, "note", "flow", "finished")

    def _rewire(self, event: Event) -> int:
        """The number of circuits that moved. A controller may aim a wire where it already is."""
        links = dict(zip(event["wires"], event["links"], strict=True))
        moved = sum(link != self._links.get(wire) for wire, link in links.items())
        self._links |= links
        return moved // self._wires_per_circuit

    def _tell(self, event: Event, tone: str, noun: str, text: str) -> None:
        line = self._bursts.get((noun, text))
        if line is None:
            line = _Line(event["t_us"], event["t_us"], tone, noun, text)
            if noun:
                self._bursts[noun, text] = line
            if self._rolling or len(self._lines) != self._lines.maxlen:
                self._lines.append(line)
            else:
                self.left_out += 1
        line.count += 1
        line.until_us = event["t_us"]
        if "nic" in event and len(line.nics) <= _MAX_NAMES:
            nic = event["nic"]
            line.nics[f"nic{nic}" if isinstance(nic, int) else nic] = None


def job_text(event: Event) -> str:
    cubes = event["cubes"]
    where = f" (cube{'s' * (len(cubes) != 1)} {', '.join(map(str, cubes))})" if cubes else ""
    why = f": {event['cause']}" if event["cause"] else ""
    return f"job {event['job']} {event['state'].replace('_', ' ')}{where}{why}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _element(event: Event) -> str:
    return event.get("switch") or " - ".join(event["link"])
