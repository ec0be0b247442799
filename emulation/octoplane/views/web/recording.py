"""What the views show, folded from the event log and bounded however long that is."""

from collections import Counter, deque
from typing import Any

from octoplane.records.event_log import Event
from octoplane.views.web.frames import Frame, Framer, Json
from octoplane.views.web.timeline import Timeline

LIVE_FRAMES = 120
_LIVE_LINES = 100
_MAX_LINES = 2000
_MAX_OUTAGES = 2000
_MAX_FRAMES = 600
_MAX_WIRE_READINGS = 250_000
# Thinning spares this many frames after a fault or a repair, where a failover is to be seen.
_FAILOVER_FRAMES = 10
# Like events this many samples apart or less are one burst.
_BURST_SAMPLES = 4
_LONGEST_FIRST_GAP = 20


class Recording:
    """If `live`, it keeps the recent past. Otherwise it keeps the whole run, thinned to fit."""

    def __init__(self, *, live: bool) -> None:
        self._live = live
        self._start: Event = {}
        self._topology: Event | None = None
        self._framer: Framer | None = None
        self._fidelity: Event | None = None
        self._story = Timeline(_LIVE_LINES if live else _MAX_LINES, rolling=live)
        self._outages: dict[int, Json] = {}
        self._begun: Counter[bool] = Counter()
        self._outages_left_out = 0
        self._recent: deque[Frame] = deque(maxlen=LIVE_FRAMES if live else 1)
        self._interval_us = 0.0
        # Frames of the whole run, by serial number: every `_stride`th, and those spared.
        self._kept: dict[int, Frame] = {}
        self._spared: dict[int, Frame] = {}
        self._serial = 0
        self._stride = 1
        self._spare_until = 0
        self._most_frames = _MAX_FRAMES

    def add(self, event: Event) -> None:
        self._story.add(event)
        match event["event"]:
            case "start":
                self._start = event
            case "topology":
                self._topology, self._framer = event, Framer(event)
                self._interval_us = event["interval_us"]
                wires = len(event.get("wires", ())) or 1
                self._most_frames = max(2, min(_MAX_FRAMES, _MAX_WIRE_READINGS // wires))
                self._keep(self._framer.first(event["t_us"]))
            case "fidelity":
                self._fidelity = event
            case "fault" | "dark":
                self._begin(event)
            case "repair" if outage := self._outages.get(event["outage"]):
                outage["until"] = event["t_us"]
                if not outage["planned"]:
                    self._spare_until = self._serial + _FAILOVER_FRAMES
            case "rewire" if self._framer:
                self._framer.rewire(event)
            case "disconnect" if self._framer:
                self._framer.disconnect(event)
            case "sample" if self._framer and self._framer.wants(event):
                self._keep(self._framer.frame(event))

    def fabric(self) -> Json | None:
        """What never changes. None until the log has told it."""
        return self._topology and {**self._start, **self._topology}

    def view(self) -> Json:
        """`history` has every frame's totals. `frames` has the rest, for the last of them."""
        frames = list(self._recent) if self._live else self._whole_run()
        ev_lists: dict[Any, int] = {}
        detailed = [
            {
                "wires": frame.wires,
                "grids": [
                    {**grid._asdict(), "evs": ev_lists.setdefault(grid.evs, len(ev_lists))}
                    for grid in frame.grids
                ],
            }
            for frame in (frames[-2:] if self._live else frames)
        ]
        drawn = self._topology is not None and "wires" in self._topology
        return {
            "history": [frame.totals for frame in frames],
            "frames": detailed,
            "evLists": list(ev_lists),
            "outages": [
                {**outage, "wires": outage["wires"] if drawn else []}
                for outage in self._outages.values()
            ],
            "story": self._story.lines(),
            "fidelity": self._fidelity,
            "leftOut": {"lines": self._story.left_out, "outages": self._outages_left_out},
            "span": LIVE_FRAMES * self._interval_us if self._live else None,
        }

    def _begin(self, event: Event) -> None:
        # Counted apart, so that a busy circuit switch cannot crowd the faults out.
        planned = event["event"] == "dark"
        self._begun[planned] += 1
        if not self._live and self._begun[planned] > _MAX_OUTAGES:
            self._outages_left_out += 1
            return
        self._outages[event["outage"]] = {
            "number": event["outage"],
            "from": event["t_us"],
            "until": None,
            "planned": planned,
            **{key: event[key] for key in ("kind", "target", "loss", "wires")},
        }
        if not planned:
            self._spare_until = self._serial + _FAILOVER_FRAMES

    def _keep(self, frame: Frame) -> None:
        t_us = frame.totals["t"]
        if self._recent:
            gap_us = t_us - self._recent[-1].totals["t"]
            # A rate over a sliver of time, as at the end of a run, would be mostly noise.
            sliver = gap_us < self._interval_us / 4 and self._serial > 1
            # The log of a lab that stayed up for long has lost its earlier samples.
            resumed = gap_us > _LONGEST_FIRST_GAP * self._interval_us and self._serial == 1
            if sliver or resumed or not gap_us:
                self._recent.pop()
                self._serial -= 1
        self._recent.append(frame)
        self._story.end_bursts(t_us - _BURST_SAMPLES * self._interval_us)
        if self._live:
            oldest_us = self._recent[0].totals["t"]
            self._outages = {
                number: outage
                for number, outage in self._outages.items()
                if outage["until"] is None or outage["until"] >= oldest_us
            }
        else:
            self._thin(frame)
        self._serial += 1

    def _thin(self, frame: Frame) -> None:
        serial = self._serial
        if serial in self._spared or (
            serial < self._spare_until and len(self._spared) < self._most_frames // 2
        ):
            self._spared[serial] = frame
        if serial % self._stride == 0:
            self._kept[serial] = frame
        if len(self._kept) > self._most_frames:
            self._stride *= 2
            self._kept = {n: kept for n, kept in self._kept.items() if n % self._stride == 0}

    def _whole_run(self) -> list[Frame]:
        last = {self._serial - 1: self._recent[-1]} if self._recent else {}
        frames = self._kept | self._spared | last
        return [frames[serial] for serial in sorted(frames)]
