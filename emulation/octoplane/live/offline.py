"""`trace` on a scenario's fabric, with no lab."""

from typing import Annotated

from octoctl.topology.clos import Clos
from octoplane.live.client import Message
from octoplane.live.trace import trace_clos, trace_fabric
from octoplane.scenario.catalogue import find_scenario
from octoplane.scenario.document import Document
from octoplane.scenario.fabrics.clos import ClosSpec
from octoplane.scenario.fields import Spec, with_kind
from octoplane.scenario.validation import validate


class _JustAClos(Spec):
    fabric: Annotated[ClosSpec, with_kind("clos")]


def trace_scenario(scenario: str, src: str, dst: str, ev: str | None) -> Message:
    document = Document.read(find_scenario(scenario))
    written = document.data.get("fabric") if isinstance(document.data, dict) else None
    if isinstance(written, dict) and str(written.get("kind") or "clos").lower() == "clos":
        spec = validate(_JustAClos, document, {"fabric": written}).fabric
        with document.blame("fabric"):
            shape = (spec.planes, spec.t0, spec.t1, spec.nics_per_t0)
            clos = Clos(*shape, spec.link_rate, spec.link_delay)
        return trace_clos(clos, src, dst, ev)

    # Importing every kind of fabric and workload takes longer than all of the above.
    from octoplane.scenario.model import Scenario

    any_spec = validate(Scenario, document, {} if document.data is None else document.data).fabric
    with document.blame("fabric"):
        fabric = any_spec.build(document.directory)
    return trace_fabric(fabric, src, dst, ev)
