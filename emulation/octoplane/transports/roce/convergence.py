"""Routing that converges: a set time after a link fails or returns, ECMP groups are rewritten."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from octoctl.model.units import MS
from octoctl.routing.ecmp import EcmpTables, Routes, healthy_routes
from octoplane.backends.choice import can_pause
from octoplane.dataplane.engine.core import Engine
from octoplane.runtime.runtime import Runtime, ScheduledOutage
from octoplane.runtime.sampler import nic_totals
from octoplane.runtime.service import Service
from octoplane.transports.roce.queue_pair import cnps_received
from octoplane.transports.roce.transport import RoceTransport
from octoplane.workloads.base import Flow


class Convergence(Service):
    """Routing sees an outage, silent or not, that loses every frame for all of `delay_ps`."""

    def __init__(self, delay_ps: int) -> None:
        self._delay_ps = delay_ps
        # By outage: the wires that routing avoids, and the switches that cannot be written to.
        self._withdrawn: dict[int, list[int]] = {}
        self._rebooting: dict[int, str] = {}
        self._tables: dict[str, EcmpTables] = {}
        self._reroutes = 0

    def prepare(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._programmed = self._routes = healthy_routes(runtime.fabric)
        runtime.outage_watchers.append(self._on_outage)

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        backend = runtime.backend
        nics = range(len(runtime.fabric.nics))
        return {
            "roce": {
                "pfc": backend.lab_config.pause is not None and can_pause(backend.name),
                "cnps": sum(backend.call(nic, cnps_received) for nic in nics),
                "pause_frames": backend.cables(Engine.pause_frames),
                "reroutes": self._reroutes,
            }
        }

    def warnings(self, flows: Sequence[Flow]) -> list[str]:
        transport = self._runtime.backend.lab_config.transport
        assert isinstance(transport, RoceTransport)
        if not transport.options.timeout_is_default or not nic_totals(self._runtime).timeouts:
            return []
        return [
            f"QPs waited out RoCE's ACK timeout of {transport.options.timeout_ps / MS:,.0f} ms, "
            "which is as long as in real stacks and is part of these times. `timeout` sets it."
        ]

    def _on_outage(self, scheduled: ScheduledOutage) -> None:
        runtime, outage, number = self._runtime, scheduled.outage, scheduled.number
        assert number is not None
        if outage.planned:
            # The controller moved these circuits itself, and so has nothing to discover.
            if scheduled.ended_ps is not None and self._routes.wires != runtime.fabric.wires:
                self._reroute(number)
        elif scheduled.ended_ps is None:
            if outage.wipes is not None:
                self._rebooting[number] = outage.wipes
                self._tables[outage.wipes] = self._as_booted(
                    outage.wipes, healthy_routes(runtime.fabric)
                )
            if outage.loss >= 1:
                runtime.at(
                    outage.at_ps + self._delay_ps, partial(self._withdraw, number, scheduled)
                )
        else:
            rebooted = self._rebooting.pop(number, None)
            if rebooted is not None:
                # It came up with the routes of a healthy fabric, and must agree with the others.
                self._write(rebooted)
            if number in self._withdrawn:
                runtime.at(scheduled.ended_ps + self._delay_ps, partial(self._announce, number))

    def _withdraw(self, number: int, scheduled: ScheduledOutage) -> None:
        if scheduled.ended_ps is None:
            self._withdrawn[number] = [wire.index for wire in scheduled.outage.wires]
            self._reroute(number)

    def _announce(self, number: int) -> None:
        del self._withdrawn[number]
        self._reroute(number)

    def _reroute(self, number: int) -> None:
        runtime = self._runtime
        down = {wire for wires in self._withdrawn.values() for wire in wires}
        self._routes = Routes(runtime.fabric, down)
        # A switch that was cut off gets its routes before its neighbours send to it again.
        first = [switch for switch, tables in self._tables.items() if tables.lacks_routes]
        order = dict.fromkeys([*first, *runtime.fabric.switches])
        routes = sum(self._write(switch) for switch in order)
        self._reroutes += 1
        runtime.log.add(runtime.now_ps, "converged", outage=number, routes=routes)

    def _write(self, switch: str) -> int:
        """Bring a switch up to date. Returns how many of its routes changed."""
        if switch in self._rebooting.values():
            return 0
        if switch not in self._tables:
            self._tables[switch] = self._as_booted(switch, self._programmed)
        changes = self._tables[switch].update(self._routes)
        for entries, kind in ((changes.insert, "INSERT"), (changes.modify, "MODIFY")):
            if entries:
                self._runtime.backend.write_entries(switch, entries, kind)
        return len(changes.modify)

    def _as_booted(self, switch: str, routes: Routes) -> EcmpTables:
        tables = EcmpTables(self._runtime.fabric, switch)
        tables.update(routes)
        return tables
