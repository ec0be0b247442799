"""`trace` on a scenario's fabric, with no lab."""

from octoctl.topology.clos import Clos
from octoplane.live.client import Message
from octoplane.live.trace import trace_clos, trace_fabric
from octoplane.scenario.fabrics.clos import ClosSpec
from octoplane.scenario.model import Scenario
from octoplane.scenario.plan import open_scenario
from octoplane.scenario.validation import validate


def trace_scenario(scenario: str, src: str, dst: str, ev: str | None) -> Message:
    document = open_scenario(scenario)
    spec = validate(Scenario, document, document.data or {}).fabric
    with document.blame("fabric"):
        if type(spec) is ClosSpec:
            shape = (spec.planes, spec.t0, spec.t1, spec.nics_per_t0)
            clos = Clos(*shape, spec.link_rate, spec.link_delay)
        else:
            fabric = spec.build(document.directory)
    if type(spec) is ClosSpec:
        return trace_clos(clos, src, dst, ev)
    return trace_fabric(fabric, src, dst, ev)
