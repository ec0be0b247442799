"""Builds `result.json`. docs/results.md describes it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from octoctl.model.units import microseconds
from octoplane.backends.base import HostReport
from octoplane.dataplane.engine.core import Engine
from octoplane.nic.counters import COUNTER_NAMES, NicCounters
from octoplane.records.codec import to_json
from octoplane.records.result import FORMAT_VERSION
from octoplane.runtime.fidelity import judge
from octoplane.runtime.outcomes.rows import fault_rows
from octoplane.runtime.runtime import Runtime
from octoplane.workloads.base import FlowSource

Result = dict[str, Any]


def build_result(
    runtime: Runtime,
    workloads: Sequence[FlowSource],
    totals: NicCounters,
    host: HostReport,
) -> Result:
    backend, fabric = runtime.backend, runtime.fabric
    flows = [flow for workload in workloads for flow in workload.flows]
    finishes = [flow.finish_ps for flow in flows if flow.finish_ps is not None]
    drops = backend.switch_drops()
    host = replace(host, worst_late_ps=max(host.worst_late_ps, runtime.worst_late_ps))
    round_trip_ps = fabric.longest_round_trip_ps(backend.lab_config.transport.frame_bytes)
    result: Result = {
        "version": FORMAT_VERSION,
        "ok": all(flow.verified for flow in flows),
        "backend": backend.name,
        "slowdown": backend.slowdown,
        "seed": backend.lab_config.seed,
        "transport": backend.lab_config.transport.name,
        "fabric": {
            "kind": fabric.kind,
            "planes": fabric.planes,
            "switches": len(fabric.switches),
            "nics": len(fabric.nics),
        },
        "finish_us": microseconds(max(finishes)) if finishes else None,
        "flows": [to_json(flow.result()) for flow in flows],
        "counters": {
            **{name: getattr(totals, name) for name in COUNTER_NAMES},
            "queue_drops": drops.get("queue_full", 0),
            "fault_drops": sum(wire.killed for wire in backend.cables(Engine.wire_totals)),
            "host_drops": host.drops,
        },
        "switch_drops": drops,
        "plane_bytes": totals.plane_bytes,
        "faults": fault_rows(runtime),
        "fidelity": judge(host, backend.slowdown, round_trip_ps),
        "warnings": [warning for workload in workloads for warning in workload.warnings()],
    }
    for workload in workloads:
        for key, rows in workload.report().items():
            result.setdefault(key, []).extend(map(to_json, rows))
    for reporter in runtime.reporters:
        result |= reporter.report(flows)
        result["warnings"] += reporter.warnings(flows)
    return result
