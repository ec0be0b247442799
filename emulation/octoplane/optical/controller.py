"""What the optical controllers share: steering NICs, going dark, and keeping the account."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from octoctl.model.errors import InputError
from octoctl.model.fabric import End
from octoctl.model.outage import Outage
from octoctl.model.units import WIRE_OVERHEAD_BYTES, microseconds
from octoplane.runtime.denylist import Owner
from octoplane.runtime.runtime import Channel, Round, Runtime
from octoplane.runtime.service import Service
from octoplane.transports.mrc.transport import MrcTransport
from octoplane.workloads.base import Flow


class OpticalController(Service):
    _runtime: Runtime
    _mtu: int

    def __init__(self, reconfig_ps: int) -> None:
        self._reconfig_ps = reconfig_ps
        self._pairs: dict[tuple[int, int], None] = {}
        self._reconfigurations = 0
        self._rounds: list[dict[str, Any]] = []
        self._predicted_ps = 0

    def prepare(self, runtime: Runtime) -> None:
        transport = runtime.backend.lab_config.transport
        if not isinstance(transport, MrcTransport):
            raise InputError(f"{runtime.fabric.kind} steers by MRC's denylist; use transport: mrc")
        self._runtime = runtime
        self._mtu = transport.options.mtu
        self._packet_bits = 8 * (transport.frame_bytes + WIRE_OVERHEAD_BYTES)
        runtime.plan_round = self._plan_round
        runtime.connect_watchers.append(self._on_connect)

    def report(self, runtime: Runtime, flows: Sequence[Flow]) -> dict[str, Any]:
        predicted_us = microseconds(self._predicted_ps) if self._rounds else None
        summary = (
            f"{self._reconfigurations:,} reconfigurations of "
            f"{microseconds(self._reconfig_ps):,g} µs each"
        )
        if self._rounds:
            kept = sum(not entry["reconfigured"] for entry in self._rounds)
            summary += (
                f"; {kept:,} of {len(self._rounds):,} rounds began on the circuits that they "
                f"found; modelled finish {predicted_us:,.1f} µs"
            )
        account = {
            "reconfig_us": microseconds(self._reconfig_ps),
            "reconfigurations": self._reconfigurations,
            "modelled_finish_us": predicted_us,
            "rounds": self._rounds,
            "summary": summary,
        }
        return {"optical": account}

    @abstractmethod
    def _plan_round(self, round_: Round, start: Callable[[], None]) -> None: ...

    @abstractmethod
    def _closed_evs(self, src: int, dst: int) -> set[int]:
        """The EVs that do not lead from one NIC to the other just now."""

    def _record(self, round_: Round, length_ps: int, *, reconfigured: bool) -> None:
        """`length_ps` is modelled, from when the round's data is ready."""
        now_ps = self._runtime.now_ps
        # The model keeps a clock of its own, so that its errors add up as they would.
        begun_ps = self._predicted_ps if self._rounds else now_ps
        self._predicted_ps = begun_ps + max(0, round_.ready_ps - now_ps) + length_ps
        self._rounds.append(
            {
                "domain": round_.domain,
                "ready_us": microseconds(round_.ready_ps),
                "modelled_us": microseconds(length_ps),
                "reconfigured": reconfigured,
            }
        )

    def _on_connect(self, channel: Channel) -> None:
        pairs = [(channel.src, channel.dst), (channel.dst, channel.src)]
        self._pairs |= dict.fromkeys(pairs)
        self._steer(pairs)

    def _steer(self, pairs: Sequence[tuple[int, int]] | None = None) -> None:
        """Bring denylists up to date: those of every connected pair, unless some are given."""
        closed = {pair: self._closed_evs(*pair) for pair in pairs or self._pairs}
        self._runtime.denylist.replace_evs(Owner.OPTICAL, closed)

    def _switch(self, ends: Mapping[int, End], on_lit: Callable[[], None]) -> None:
        """Darken these wires, aim them at new ends, and light them when the switch has settled."""
        runtime, now_ps = self._runtime, self._runtime.now_ps
        wires = tuple(runtime.fabric.wires[index] for index in ends)
        self._reconfigurations += 1
        # The NICs keep their carrier: they were told, and a port also serves the other direction.
        darkness = Outage(
            "reconfiguration", f"{len(wires)} circuits", wires, now_ps, dark=False, planned=True
        )
        scheduled = runtime.schedule(darkness)

        def light() -> None:
            runtime.rewire(ends)
            runtime.repair(scheduled)
            on_lit()

        runtime.at(now_ps + self._reconfig_ps, light)
