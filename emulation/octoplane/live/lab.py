"""What a live lab does for each command. Everything here runs on the runtime's thread."""

import os
from collections.abc import Callable
from pathlib import Path

from octoctl.errors import InputError
from octoctl.faults.outage import Outage
from octoctl.routing.paths import ev_path, ev_plane
from octoctl.topology.fabric import Wire
from octoctl.units import microseconds
from octoplane.backends.mininet.client import MininetBackend
from octoplane.clustermapper.service import Clustermapper
from octoplane.engine.core import Engine
from octoplane.live.client import Message
from octoplane.live.faults import Faults, link_ends
from octoplane.live.journal import Journal
from octoplane.live.replay import replay_text
from octoplane.live.taps import Taps
from octoplane.live.trace import ONLY_MRC, nic_name, trace_fabric
from octoplane.live.traffic import Traffic
from octoplane.mrc.control import ev_states
from octoplane.mrc.transport import MrcTransport
from octoplane.nic.events import COUNTER_NAMES
from octoplane.runtime.fidelity import judge
from octoplane.runtime.runtime import Runtime
from octoplane.runtime.sampler import nic_totals
from octoplane.scenario.document import Document
from octoplane.scenario.plan import Plan

# From best to worst. Only the last two take a link's carrier away.
_STATES = ("up", "lossy", "blackholed", "dark", "down")
# Until then the mean lateness is that of the first few frames, whose headers are being built.
_WARM_ROUND_TRIPS = 5


class Lab:
    def __init__(
        self, runtime: Runtime, plan: Plan, document: Document, journal: Journal, out: Path
    ) -> None:
        self._runtime = runtime
        self._plan = plan
        self._document = document
        self._journal = journal
        self.faults = Faults(runtime, plan, document.data.get("faults") or [])
        self.taps = Taps(runtime.backend)
        self.traffic = Traffic(plan, document.directory, out)
        self.traffic.prepare(runtime)
        self.stopping = False
        # The part of the status that never changes.
        self.about: Message = {
            "pid": os.getpid(),
            "scenario": plan.name,
            "backend": runtime.backend.name,
            "directory": str(out.absolute()),
        }

    def handle(self, command: Message) -> Message:
        handlers: dict[str, Callable[[Message], Message]] = {
            "status": lambda _: self.status(),
            "names": self._names,
            "fault": lambda _: self.faults.inject(command.get("fault")).describe(),
            "repair": self._repair,
            "evs": self._evs,
            "trace": self._trace,
            "enter": self._enter,
            "capture": self._capture,
            "save": lambda _: {"text": self.replay()},
            "down": self._down,
        }
        handler = handlers.get(str(command.get("do")))
        if handler is None:
            raise InputError(f"`do` must be one of {', '.join(handlers)}")
        return handler(command)

    def replay(self) -> str:
        return replay_text(self._document, self._plan.blueprint.seed, self.traffic, self.faults)

    def totals(self) -> Message:
        traffic = self.traffic
        return {
            "ok": not traffic.flows_failed,
            "rounds": traffic.rounds,
            "bytes_verified": traffic.bytes_verified,
            "flows_failed": traffic.flows_failed,
            "flows_corrupt": traffic.flows_corrupt,
            "last_error": traffic.last_error,
        }

    def status(self) -> Message:
        runtime, backend = self._runtime, self._runtime.backend
        now_ps, counters = runtime.now_ps, nic_totals(runtime)
        fidelity: Message = {"ok": True}
        frame_bytes = backend.blueprint.transport.frame_bytes
        round_trip_ps = runtime.fabric.longest_round_trip_ps(frame_bytes)
        if isinstance(backend, MininetBackend) and now_ps > _WARM_ROUND_TRIPS * round_trip_ps:
            fidelity = judge(backend.lateness(), backend.slowdown, round_trip_ps)
        reports: Message = {}
        for service in self._plan.services:
            if isinstance(service, Clustermapper):
                reports = service.report(runtime, [])
        return {
            **self.about,
            **self.totals(),
            "t_us": microseconds(now_ps),
            "fidelity": fidelity,
            "plane_bytes": counters.plane_bytes,
            "counters": {name: getattr(counters, name) for name in COUNTER_NAMES},
            "faults": [fault.describe() for fault in self.faults.standing()],
            "diagnosis": reports.get("diagnosis", []),
            "links": self._links(),
            "events": list(self._journal.news),
        }

    def _wire_states(self) -> dict[int, str]:
        states: dict[int, str] = {}
        for scheduled in self._runtime.outages:
            if scheduled.number is not None and scheduled.ended_ps is None:
                state = _state_under(scheduled.outage)
                for wire in scheduled.outage.wires:
                    states[wire.index] = _worst(state, states.get(wire.index, "up"))
        return states

    def _pairs(self) -> list[tuple[Wire, Wire]]:
        fabric = self._runtime.fabric
        pairs = ((wire, fabric.reverse(wire)) for wire in fabric.wires)
        return [(out, back) for out, back in pairs if out.index < back.index]

    def _links(self) -> list[Message]:
        nodes, states = self._runtime.fabric.graph.nodes, self._wire_states()
        totals = self._runtime.backend.cables(Engine.wire_totals)
        links = []
        for pair in self._pairs():
            ends = [wire.src.node for wire in pair]
            state = _worst(*(states.get(wire.index, "up") for wire in pair))
            planes = [nodes[end]["plane"] for end in ends if nodes[end]["plane"] is not None]
            links.append(
                {
                    "ends": ends,
                    "up": state not in ("dark", "down"),
                    "state": state,
                    "plane": planes[0] if planes else 0,
                    "rate_gbps": pair[0].rate_bps / 1e9,
                    "bytes": [totals[wire.index].bytes for wire in pair],
                    "lost_frames": sum(totals[wire.index].killed for wire in pair),
                    "queued": [self._sampled(wire, "queued") for wire in pair],
                    "trimmed": [self._sampled(wire, "trimmed") for wire in pair],
                }
            )
        return links

    def _sampled(self, wire: Wire, counter: str) -> int:
        """At the switch port that a wire leaves. Asking BMv2 afresh would stall the lab."""
        counters = self._journal.switches.get(wire.src.node)
        return 0 if counters is None else counters[counter][wire.src.port]

    def _names(self, _: Message) -> Message:
        fabric = self._runtime.fabric
        links = dict.fromkeys((out.src.node, out.dst.node) for out, _ in self._pairs())
        return {"nics": fabric.nics, "switches": fabric.switches, "links": list(links)}

    def _repair(self, command: Message) -> Message:
        repaired = [fault.describe() for fault in self.faults.repair(command)]
        return {"repaired": repaired, "t_us": microseconds(self._runtime.now_ps)}

    def _evs(self, command: Message) -> Message:
        runtime, fabric = self._runtime, self._runtime.fabric
        src, dst = (
            None if command.get(key) is None else fabric.nic_number(nic_name(str(command[key])))
            for key in ("src", "dst")
        )
        channels = [c for c in runtime.channels if src in (None, c.src) and dst in (None, c.dst)]
        qps = []
        for channel in channels[: command["most"] if type(command.get("most")) is int else None]:
            states = runtime.backend.call(channel.src, ev_states, channel.src_qp)
            evs = [
                {"ev": ev, "plane": ev_plane(ev), "path": ev_path(ev), "state": state.value}
                for ev, state in states.items()
            ]
            ends = {"src": fabric.nics[channel.src], "dst": fabric.nics[channel.dst]}
            qps.append({**ends, "qp": channel.src_qp, "evs": evs})
        return {"planes": fabric.planes, "qps": qps, "left_out": len(channels) - len(qps)}

    def _trace(self, command: Message) -> Message:
        if not isinstance(self._plan.blueprint.transport, MrcTransport):
            raise InputError(ONLY_MRC)
        fabric, ev = self._runtime.fabric, command.get("ev")
        ends = str(command.get("src")), str(command.get("dst"))
        found = trace_fabric(fabric, *ends, None if ev is None else str(ev))
        usids = fabric.paths(found["src"], found["dst"]).usids(found["plane"], found["path"])
        states = self._wire_states()
        wires = fabric.trace(found["src"], found["plane"], usids)
        for hop, wire in zip(found["hops"], wires, strict=True):
            hop["state"] = states.get(wire.index, "up")
        return found

    def _enter(self, command: Message) -> Message:
        fabric, backend = self._runtime.fabric, self._runtime.backend
        node = str(command.get("node")).lower()
        if command.get("switch"):
            fabric.require_switch(node)
        fabric.ports(node)
        if not isinstance(backend, MininetBackend):
            raise InputError(
                f"the {backend.name} back end has no hosts or switch processes to enter; "
                "start the lab with --backend native or bmv2"
            )
        return backend.entrance(node)._asdict()

    def _capture(self, command: Message) -> Message:
        fabric = self._runtime.fabric
        wires = fabric.wires_between(*link_ends(command.get("link")))
        return {"subscription": self.taps.subscribe([*wires, *map(fabric.reverse, wires)])}

    def _down(self, _: Message) -> Message:
        self.stopping = True
        return {**self.about, **self.totals()}


def _state_under(outage: Outage) -> str:
    if outage.dark:
        return "dark" if outage.planned else "down"
    return "blackholed" if outage.loss >= 1 else "lossy"


def _worst(*states: str) -> str:
    return max(states, key=_STATES.index)
