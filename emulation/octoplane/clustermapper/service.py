"""The part of Clustermapper that runs in the controller."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from octoctl.routing.paths import ev_value
from octoctl.topology.fabric import Fabric
from octoctl.units import microseconds, serialisation_ps
from octoplane.clustermapper import loops
from octoplane.clustermapper.inference import Element, Finding, Inference, Loop
from octoplane.runtime.denylist import Denylist
from octoplane.runtime.runtime import Runtime
from octoplane.runtime.service import Service
from octoplane.workloads.base import Flow

_PROBE_BYTES = 134
_SHARE_OF_PORT = 0.02
_TIMEOUT_ROUND_TRIPS = 3
_ROUNDS_PER_REPORT = 2


class Clustermapper(Service):
    """With `deny`, what it accuses goes on the denylist until its probes come back again."""

    def __init__(self, *, deny: bool) -> None:
        self._deny = deny
        self._findings: list[tuple[Finding, dict[str, Any]]] = []

    def prepare(self, runtime: Runtime) -> None:
        self._runtime = runtime
        fabric = runtime.fabric
        self._denylist = Denylist.of(runtime)
        self._routes = _routes(fabric)
        self._inference = Inference(self._routes)
        first = fabric.nics[0]
        round_trip_ps = fabric.longest_round_trip_ps(
            runtime.backend.blueprint.transport.frame_bytes
        )
        busy_ps = max(
            count * serialisation_ps(_PROBE_BYTES, wire.rate_bps)
            for count, wire in zip(
                fabric.paths(first, first).counts, fabric.ports(first), strict=True
            )
        )
        self._period_ps = max(round_trip_ps // 2, int(busy_ps / _SHARE_OF_PORT))
        for nic in range(len(fabric.nics)):
            runtime.backend.call(
                nic, loops.start, self._period_ps, _TIMEOUT_ROUND_TRIPS * round_trip_ps
            )
        runtime.at(_ROUNDS_PER_REPORT * self._period_ps, self._gather)

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        return {"diagnosis": [{**row, "loss": round(f.loss, 4)} for f, row in self._findings]}

    def _gather(self) -> None:
        runtime = self._runtime
        reports = [runtime.backend.call(n, loops.collect) for n in range(len(runtime.fabric.nics))]
        sent: dict[Loop, int] = {(nic, ev): reports[nic][0] for nic, ev in self._routes}
        lost: Counter[Loop] = Counter(
            {(nic, ev): n for nic, (_, losses) in enumerate(reports) for ev, n in losses.items()}
        )
        for finding in self._inference.update(sent, lost):
            self._announce(finding)
        runtime.at(runtime.now_ps + _ROUNDS_PER_REPORT * self._period_ps, self._gather)

    def _announce(self, finding: Finding) -> None:
        runtime, fabric, element = self._runtime, self._runtime.fabric, finding.element
        now_us = microseconds(runtime.now_ps)
        named: dict[str, Any]
        if len(element) == 1:
            named, wires = {"switch": element[0]}, fabric.ports(element[0])
        else:
            named, wires = {"link": list(element)}, fabric.wires_between(*element)
        if finding.cleared:
            next(row for known, row in self._findings if known is finding)["cleared_us"] = now_us
            runtime.log.add(runtime.now_ps, "cleared", **named)
        else:
            self._findings.append((finding, {**named, "at_us": now_us, "cleared_us": None}))
            runtime.log.add(runtime.now_ps, "diagnosis", **named, loss=round(finding.loss, 4))
        if self._deny:
            self._denylist.set_wires(fabric.both_ways(wires), denied=not finding.cleared)


def _routes(fabric: Fabric) -> dict[tuple[int, int], list[Element]]:
    """The links and switches of each loop, by NIC and EV. A link is named from below."""

    def from_below(node: str) -> tuple[int, str]:
        return fabric.graph.nodes[node]["tier"], node

    routes: dict[tuple[int, int], list[Element]] = {}
    for number, nic in enumerate(fabric.nics):
        paths = fabric.paths(nic, nic)
        for plane, count in enumerate(paths.counts):
            for path in range(count):
                wires = list(fabric.trace(nic, plane, paths.usids(plane, path)))
                links = {tuple(sorted((w.src.node, w.dst.node), key=from_below)) for w in wires}
                switches = {(wire.src.node,) for wire in wires[1:]}
                routes[number, ev_value(plane, path)] = sorted(links | switches)
    return routes
