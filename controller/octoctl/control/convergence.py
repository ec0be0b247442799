"""Routing that converges: a set time after a link fails or returns, ECMP groups are rewritten."""

from dataclasses import dataclass
from functools import partial

from octoctl.control.plane import Controller, ControlPlane, Event
from octoctl.model.outage import ScheduledOutage
from octoctl.routing.ecmp import EcmpTables, Routes, healthy_routes


@dataclass(frozen=True)
class Converged(Event):
    """Routing has responded to an outage or to its repair, by changing this many routes."""

    outage: int
    routes: int


class Convergence(Controller):
    """Routes round any outage, silent or not, that loses every frame for all of `delay_ps`."""

    def __init__(self, delay_ps: int) -> None:
        self._delay_ps = delay_ps
        # By outage: the wires that routing avoids, and the switches that cannot be written to.
        self._withdrawn: dict[int, list[int]] = {}
        self._rebooting: dict[int, str] = {}
        self._tables: dict[str, EcmpTables] = {}
        self.reroutes = 0

    def start(self, control: ControlPlane) -> None:
        self._control = control
        self._programmed = self._routes = healthy_routes(control.fabric)
        control.outage_watchers.append(self._on_outage)

    def _on_outage(self, scheduled: ScheduledOutage) -> None:
        control, outage, number = self._control, scheduled.outage, scheduled.number
        assert number is not None
        if outage.planned:
            # The controller moved these circuits itself, and so has nothing to discover.
            if scheduled.ended_ps is not None and self._routes.wires != control.fabric.wires:
                self._reroute(number)
        elif scheduled.ended_ps is None:
            if outage.wipes is not None:
                self._rebooting[number] = outage.wipes
                self._tables[outage.wipes] = self._as_booted(
                    outage.wipes, healthy_routes(control.fabric)
                )
            if outage.loss >= 1:
                control.at(
                    outage.at_ps + self._delay_ps, partial(self._withdraw, number, scheduled)
                )
        else:
            rebooted = self._rebooting.pop(number, None)
            if rebooted is not None:
                # It came up with the routes of a healthy fabric, and must agree with the others.
                self._write(rebooted)
            if number in self._withdrawn:
                control.at(scheduled.ended_ps + self._delay_ps, partial(self._announce, number))

    def _withdraw(self, number: int, scheduled: ScheduledOutage) -> None:
        if scheduled.ended_ps is None:
            self._withdrawn[number] = [wire.index for wire in scheduled.outage.wires]
            self._reroute(number)

    def _announce(self, number: int) -> None:
        del self._withdrawn[number]
        self._reroute(number)

    def _reroute(self, number: int) -> None:
        control = self._control
        down = {wire for wires in self._withdrawn.values() for wire in wires}
        self._routes = Routes(control.fabric, down)
        # A switch that was cut off gets its routes before its neighbours send to it again.
        first = [switch for switch, tables in self._tables.items() if tables.lacks_routes]
        order = dict.fromkeys([*first, *control.fabric.switches])
        routes = sum(self._write(switch) for switch in order)
        self.reroutes += 1
        control.emit(Converged(control.now_ps, number, routes))

    def _write(self, switch: str) -> int:
        """Bring a switch up to date. Returns how many of its routes changed."""
        if switch in self._rebooting.values():
            return 0
        if switch not in self._tables:
            self._tables[switch] = self._as_booted(switch, self._programmed)
        changes = self._tables[switch].update(self._routes)
        for entries, kind in ((changes.insert, "INSERT"), (changes.modify, "MODIFY")):
            if entries:
                self._control.write_entries(switch, entries, kind)
        return len(changes.modify)

    def _as_booted(self, switch: str, routes: Routes) -> EcmpTables:
        tables = EcmpTables(self._control.fabric, switch)
        tables.update(routes)
        return tables
