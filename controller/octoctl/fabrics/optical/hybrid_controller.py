"""The hybrid fabric's controller: collect demand, schedule, drain, switch, steer, and again.

It schedules afresh after every slot from what the NICs have left. A slot that falls 5% short
would otherwise leave half its length again to a packet network of a tenth of the rate.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from octoctl.control.plane import ControlPlane, Round, active_faults
from octoctl.fabrics.optical.controller import OpticalController
from octoctl.fabrics.optical.decision import Decision, completed, decide
from octoctl.fabrics.optical.hybrid_builder import circuit_wire
from octoctl.fabrics.optical.hybrid_routes import CIRCUIT_EV
from octoctl.fabrics.optical.matching import Matrix
from octoctl.fabrics.optical.schedule import Slot, Switching
from octoctl.fabrics.optical.schedulers import Scheduler
from octoctl.model.outage import ScheduledOutage
from octoctl.model.units import SECOND, US

# How often it looks for traffic that no round announced, such as plain writes.
_POLL_PS = 100 * US
# It looks less often the longer nothing is sent, or an idle hour would never end.
_IDLE_PER_POLL = 256


class HybridController(OpticalController):
    def __init__(self, scheduler: Scheduler, reconfig_ps: int, packet_share: float) -> None:
        super().__init__(reconfig_ps)
        self._scheduler = scheduler
        self._packet_share = packet_share
        # Senders whose circuit is being changed, and those whose circuit is known to be dead.
        self._moving: set[int] = set()
        self._failed: list[int] = []
        self._ready_ps = self._busy_ps = 0
        # Only the latest timer counts.
        self._turn = 0

    def start(self, control: ControlPlane) -> None:
        super().start(control)
        fabric = control.fabric
        wires = [circuit_wire(fabric, nic) for nic in range(len(fabric.nics))]
        self._wires = wires
        self._receivers = [fabric.nic_number(wire.dst.node) for wire in wires]
        self._packet_ps = self._packet_bits * SECOND // wires[0].rate_bps
        # A data frame may just have started, with an answer waiting behind it.
        self._drain_ps = wires[0].delay_ps + 2 * self._packet_ps
        self._switching = Switching(self._drain_ps + self._reconfig_ps, self._packet_share)
        # In packets, by pair: announced and not yet sent, and sent in all.
        self._owed: Matrix = np.zeros((len(wires), len(wires)), dtype=np.int64)
        self._sent = self._owed.copy()
        self._review_at(control.round_trip_ps(0, 1))
        control.outage_watchers.append(self._on_outage)

    def _on_outage(self, scheduled: ScheduledOutage) -> None:
        """A repair is worth a new look. A failure is the NIC's to handle, until the slot ends."""
        if scheduled.ended_ps is not None and not scheduled.outage.planned and not self._moving:
            self._review_at(self._control.now_ps)

    def _closed_evs(self, src: int, dst: int) -> set[int]:
        usable = src not in self._moving and src not in self._failed
        return set() if usable and self._receivers[src] == dst else {CIRCUIT_EV}

    def _plan_round(self, round_: Round, start: Callable[[], None]) -> None:
        control = self._control
        self._collect()
        for pair, size in round_.demand.items():
            self._owed[pair] += -(-size // self._mtu)
        self._ready_ps = max(round_.ready_ps, control.now_ps)
        decision = self._decide()
        moves = decision.slot is not None and bool(self._changes(decision.slot))
        self._record(round_, decision.finish + control.round_trip_ps(0, 1), reconfigured=moves)
        if not self._moving:
            self._act(decision)
        # The packet network is always there, so a round never waits for its circuits.
        control.at(round_.ready_ps, start)

    def _collect(self) -> Matrix:
        """The packets that each pair has yet to send."""
        sent, waiting = self._sent.copy(), np.zeros_like(self._sent)
        for nic in range(len(sent)):
            for peer, counts in self._control.nics[nic].evs.progress().items():
                sent[nic, peer], waiting[nic, peer] = counts
        self._owed = np.maximum(0, self._owed - (sent - self._sent))
        self._sent = sent
        return np.maximum(self._owed, waiting)

    def _decide(self) -> Decision:
        # The switch sees no light on these.
        cut = {
            wire.index
            for outage in active_faults(self._control).values()
            if outage.loss == 1
            for wire in outage.wires
        }
        failed = [nic for nic, wire in enumerate(self._wires) if wire.index in cut]
        if failed != self._failed:
            self._failed = failed
            self._steer()
        return decide(
            self._collect() * self._packet_ps,
            list(enumerate(self._receivers)),
            self._scheduler,
            self._switching,
            lead=max(0, self._ready_ps - self._control.now_ps),
            failed=failed,
        )

    def _changes(self, slot: Slot) -> dict[int, int]:
        wanted = completed(slot.circuits, self._receivers)
        return {src: dst for src, dst in enumerate(wanted) if dst != self._receivers[src]}

    def _act(self, decision: Decision) -> None:
        control, slot = self._control, decision.slot
        if decision.finish:
            self._busy_ps = control.now_ps
        if slot is None:
            self._hold(max(_POLL_PS, (control.now_ps - self._busy_ps) // _IDLE_PER_POLL))
        elif not (changes := self._changes(slot)):
            self._hold(slot.duration)
        else:
            self._turn += 1
            self._moving = set(changes)
            self._steer()
            ends = {self._wires[src].index: self._wires[dst].src for src, dst in changes.items()}
            on_lit = partial(self._on_lit, changes, slot.duration)
            control.at(control.now_ps + self._drain_ps, partial(self._switch, ends, on_lit))

    def _on_lit(self, changes: dict[int, int], duration_ps: int) -> None:
        for src, dst in changes.items():
            self._receivers[src] = dst
            # A window learnt in an incast on the packet network would leave the circuit idle.
            self._control.nics[src].evs.restart_congestion_control(dst)
        self._moving = set()
        self._steer()
        self._hold(duration_ps)

    def _hold(self, duration_ps: int) -> None:
        begins_ps = max(self._control.now_ps, self._ready_ps)
        self._review_at(begins_ps + max(duration_ps, self._drain_ps))

    def _review_at(self, time_ps: int) -> None:
        self._turn = turn = self._turn + 1

        def review() -> None:
            if turn == self._turn:
                self._act(self._decide())

        self._control.at(time_ps, review)
