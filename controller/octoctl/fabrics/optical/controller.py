"""What the optical controllers share: they steer NICs by denylist, and move circuits."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from octoctl.control.channel import Channel
from octoctl.control.denylist import Owner
from octoctl.control.plane import Controller, ControlPlane, Report, Round
from octoctl.model.errors import InputError
from octoctl.model.fabric import End
from octoctl.model.outage import Outage
from octoctl.model.units import WIRE_OVERHEAD_BYTES


@dataclass(frozen=True)
class PlannedRound:
    """A round of traffic. `modelled_ps` is its predicted length, from when its data is ready."""

    domain: str | None
    ready_ps: int
    modelled_ps: int
    reconfigured: bool


@dataclass(frozen=True)
class OpticalReport(Report):
    """The rounds and reconfigurations of a run.

    `modelled_finish_ps` is None if no workload announced a round.
    """

    reconfig_ps: int
    reconfigurations: int
    modelled_finish_ps: int | None
    rounds: tuple[PlannedRound, ...]


class OpticalController(Controller):
    """Base class for controllers that hear of each round before it starts, and rewire for it."""

    _control: ControlPlane
    _mtu: int

    def __init__(self, reconfig_ps: int) -> None:
        self._reconfig_ps = reconfig_ps
        self._pairs: dict[tuple[int, int], None] = {}
        self._reconfigurations = 0
        self._rounds: list[PlannedRound] = []
        self._predicted_ps = 0

    def start(self, control: ControlPlane) -> None:
        transport = control.transport
        if not transport.has_evs:
            raise InputError(f"{control.fabric.kind} steers by MRC's denylist; use transport: mrc")
        self._control = control
        self._mtu = transport.mtu
        self._packet_bits = 8 * (transport.frame_bytes + WIRE_OVERHEAD_BYTES)
        control.plan_round = self._plan_round
        control.connect_watchers.append(self._on_connect)

    def report(self) -> OpticalReport:
        finish_ps = self._predicted_ps if self._rounds else None
        rounds = tuple(self._rounds)
        return OpticalReport(self._reconfig_ps, self._reconfigurations, finish_ps, rounds)

    @abstractmethod
    def _plan_round(self, round_: Round, start: Callable[[], None]) -> None: ...

    @abstractmethod
    def _closed_evs(self, src: int, dst: int) -> set[int]:
        """The EVs that do not lead from one NIC to the other just now."""

    def _record(self, round_: Round, length_ps: int, *, reconfigured: bool) -> None:
        """`length_ps` is modelled, from when the round's data is ready."""
        now_ps = self._control.now_ps
        # The model keeps a clock of its own, so that its errors add up as they would.
        begun_ps = self._predicted_ps if self._rounds else now_ps
        self._predicted_ps = begun_ps + max(0, round_.ready_ps - now_ps) + length_ps
        self._rounds.append(PlannedRound(round_.domain, round_.ready_ps, length_ps, reconfigured))

    def _on_connect(self, channel: Channel) -> None:
        pairs = [(channel.src, channel.dst), (channel.dst, channel.src)]
        self._pairs |= dict.fromkeys(pairs)
        self._steer(pairs)

    def _steer(self, pairs: Sequence[tuple[int, int]] | None = None) -> None:
        """Bring denylists up to date: those of every connected pair, unless some are given."""
        closed = {pair: self._closed_evs(*pair) for pair in pairs or self._pairs}
        self._control.denylist.replace_evs(Owner.OPTICAL, closed)

    def _switch(self, ends: Mapping[int, End], on_lit: Callable[[], None]) -> None:
        """Darken these wires, aim them at new ends, and light them when the switch has settled."""
        control, now_ps = self._control, self._control.now_ps
        wires = tuple(control.fabric.wires[index] for index in ends)
        self._reconfigurations += 1
        # The NICs keep their carrier: they were told, and a port also serves the other direction.
        darkness = Outage(
            "reconfiguration", f"{len(wires)} circuits", wires, now_ps, dark=False, planned=True
        )
        scheduled = control.schedule(darkness)

        def light() -> None:
            control.rewire(ends)
            control.repair(scheduled)
            on_lit()

        control.at(now_ps + self._reconfig_ps, light)
