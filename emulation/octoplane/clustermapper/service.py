"""The part of Clustermapper that runs in the controller."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from octoctl.model.fabric import Fabric, Wire
from octoctl.model.paths import ev_value
from octoctl.model.units import microseconds, serialisation_ps
from octoplane.clustermapper import loops
from octoplane.clustermapper.fast_forward import FastForward
from octoplane.clustermapper.inference import Element, Finding, Inference, Loop
from octoplane.runtime.denylist import Owner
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
        traced = _trace_loops(fabric)
        self._routes = {loop: _elements(fabric, wires) for loop, wires in traced.items()}
        self._inference = Inference(self._routes)
        crossed = {loop: [wire.index for wire in wires] for loop, wires in traced.items()}
        self._fast_forward = FastForward(runtime, self._inference, crossed)
        first = fabric.nics[0]
        round_trip_ps = fabric.longest_round_trip_ps(
            runtime.backend.lab_config.transport.frame_bytes
        )
        busy_ps = max(
            count * serialisation_ps(_PROBE_BYTES, wire.rate_bps)
            for count, wire in zip(
                fabric.paths(first, first).counts, fabric.ports(first), strict=True
            )
        )
        self._period_ps = max(round_trip_ps // 2, int(busy_ps / _SHARE_OF_PORT))
        self._timeout_ps = _TIMEOUT_ROUND_TRIPS * round_trip_ps
        for nic in range(len(fabric.nics)):
            runtime.backend.call(nic, loops.start, self._period_ps, self._timeout_ps)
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
        findings = self._inference.update(sent, lost)
        for finding in findings:
            self._announce(finding)
        report_ps = _ROUNDS_PER_REPORT * self._period_ps
        spare_ps = self._fast_forward.spare_ps(_ROUNDS_PER_REPORT, news=bool(findings))
        # Whole reports are left out, and probing resumes a timeout early. So whatever comes next
        # finds the same probes on their way as if there had been no pause.
        pause_ps = max(0, (spare_ps - self._timeout_ps) // report_ps - 1) * report_ps
        for nic in range(len(reports) if pause_ps else 0):
            runtime.backend.call(nic, loops.pause, pause_ps)
        runtime.at(runtime.now_ps + pause_ps + report_ps, self._gather)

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
            both_ways, denied = fabric.both_ways(wires), not finding.cleared
            runtime.denylist.set_wires(Owner.CLUSTERMAPPER, both_ways, denied=denied)


def _trace_loops(fabric: Fabric) -> dict[Loop, list[Wire]]:
    traced = {}
    for number, nic in enumerate(fabric.nics):
        paths = fabric.paths(nic, nic)
        for plane, count in enumerate(paths.counts):
            for path in range(count):
                wires = fabric.trace(nic, plane, paths.usids(plane, path))
                traced[number, ev_value(plane, path)] = list(wires)
    return traced


def _elements(fabric: Fabric, wires: list[Wire]) -> list[Element]:
    """The links and switches of a loop. A link is named from below."""

    def from_below(node: str) -> tuple[int, str]:
        return fabric.graph.nodes[node]["tier"], node

    links = {tuple(sorted((wire.src.node, wire.dst.node), key=from_below)) for wire in wires}
    return sorted(links | {(wire.src.node,) for wire in wires[1:]})
