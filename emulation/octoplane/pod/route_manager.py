"""Keeps each slice's routes clear of dead links."""

from collections.abc import Iterable, Sequence
from typing import Any

from octoctl.fabrics.torus.builder import CubeFabric
from octoctl.fabrics.torus.deadlock import channels_needed
from octoctl.fabrics.torus.dor import order_name
from octoctl.fabrics.torus.pod import Slice
from octoctl.fabrics.torus.router import SliceRouter
from octoctl.fabrics.torus.routes import Routes, plan_routes
from octoctl.model.outage import Outage
from octoctl.model.units import microseconds
from octoplane.pod import nic_calls
from octoplane.runtime.runtime import Runtime, ScheduledOutage
from octoplane.runtime.service import Service
from octoplane.transports.mrc.transport import MrcTransport
from octoplane.workloads.base import Flow

# The load and the deadlock check visit every pair.
_MAX_CHECKED_CHIPS = 256
_MAX_PRECOMPUTED = 8


def active_faults(runtime: Runtime) -> list[Outage]:
    return [
        each.outage
        for each in runtime.outages
        if each.number is not None and each.ended_ps is None and not each.outage.planned
    ]


def is_source_routed(runtime: Runtime) -> bool:
    """RoCE follows the switches' ECMP tables instead, which converge by themselves."""
    return isinstance(runtime.backend.lab_config.transport, MrcTransport)


class RouteManager(Service):
    """`delay_ps` passes between a link's death or repair and the loading of new routes."""

    def __init__(self, fabric: CubeFabric, delay_ps: int) -> None:
        self._fabric = fabric
        self._delay_ps = delay_ps
        self._loaded = {each: self._plan(each, ()) for each in fabric.pod.slices}
        self._history = [(0, each, routes) for each, routes in self._loaded.items()]

    def prepare(self, runtime: Runtime) -> None:
        def on_outage(scheduled: ScheduledOutage) -> None:
            if not scheduled.outage.planned:
                runtime.at(runtime.now_ps + self._delay_ps, refresh)

        def refresh() -> None:
            for each in list(self._loaded):
                self.load(runtime, each)

        def precompute() -> None:
            # Before the clock starts, since Mininet's does not wait for the optimiser.
            for scheduled in runtime.outages[:_MAX_PRECOMPUTED]:
                for each in self._loaded:
                    self._plan(each, [scheduled.outage])

        if is_source_routed(runtime):
            runtime.outage_watchers.append(on_outage)
            runtime.at(0, precompute)

    def load(self, runtime: Runtime, of: Slice) -> None:
        """Give a slice's NICs the routes for the present faults, unless they have them."""
        routes = self._plan(of, active_faults(runtime))
        if of in self._loaded and self._loaded[of].dead == routes.dead:
            return
        self._loaded[of] = routes
        self._fabric.router = SliceRouter.of(self._loaded)
        router = SliceRouter.of({of: routes})
        for nic in of.nics:
            runtime.backend.call(nic, nic_calls.load_routes, router)
        runtime.on_paths_changed()
        self._history.append((runtime.now_ps, of, routes))
        runtime.log.add(runtime.now_ps, "routes", **_describe(of, routes))

    def forget(self, old: Slice) -> None:
        self._loaded.pop(old, None)
        self._fabric.router = SliceRouter.of(self._loaded)

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        if not is_source_routed(runtime):
            return {}
        checks = {routes: _check(routes) for routes in {routes for _, _, routes in self._history}}
        return {
            "routes": [
                {"at_us": microseconds(time_ps), **_describe(of, routes), **checks[routes]}
                for time_ps, of, routes in self._history
            ]
        }

    def _plan(self, of: Slice, outages: Iterable[Outage]) -> Routes:
        wires = (wire for outage in outages if outage.loss >= 1 for wire in outage.wires)
        return plan_routes(of.torus, self._fabric.routing, self._fabric.dead_links(of, wires))


def _describe(of: Slice, routes: Routes) -> dict[str, Any]:
    return {
        "slice": str(of.torus),
        "cubes": list(of.cubes),
        "order": order_name(routes.order),
        "dead_links": len(routes.dead) // 2,
    }


def _check(routes: Routes) -> dict[str, Any]:
    if routes.torus.chips > _MAX_CHECKED_CHIPS:
        return {}
    chips = routes.torus.chips
    return {
        "pairs_cut_off": chips * (chips - 1) - sum(1 for _ in routes.all_pairs()),
        "all_to_all_load": float(routes.load()),
        "virtual_channels": channels_needed(routes),
    }
