"""Registered memory, queue pairs and faults. A `Lab` makes them."""

from dataclasses import dataclass

from octoctl.errors import InputError
from octoctl.routing.paths import ev_path, ev_plane, ev_value
from octoctl.units import microseconds
from octoplane.api.state import Completion as Completion
from octoplane.api.state import LabState
from octoplane.mrc import control
from octoplane.nic.events import Completed
from octoplane.runtime import nic_calls
from octoplane.runtime.denylist import Denylist
from octoplane.runtime.runtime import Channel, ScheduledOutage
from octoplane.workloads.base import LONGEST_MESSAGE_BYTES

_PROBE_ROUND_TRIPS = 8


@dataclass(frozen=True)
class EvInfo:
    """`state` is GOOD, SKIP, ASSUMED_BAD or DENIED. `hops` are the switches on the path."""

    value: int
    plane: int
    path: int
    state: str
    hops: tuple[str, ...]


class Memory:
    """A region registered with one NIC. Addresses are offsets into it."""

    def __init__(self, state: LabState, nic: int, rkey: int, size: int) -> None:
        self._state = state
        self._nic = nic
        self.nic = f"nic{nic}"
        self.rkey = rkey
        self.size = size

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        length = self._span(offset, length)
        call = self._state.runtime.backend.call
        return call(self._nic, nic_calls.read_region, self.rkey, offset, length)

    def store(self, data: bytes, offset: int = 0) -> None:
        """Change it locally, as the host's CPU would."""
        self._span(offset, len(data))
        call = self._state.runtime.backend.call
        call(self._nic, nic_calls.write_region, self.rkey, offset, bytes(data))

    def _span(self, offset: int, length: int | None) -> int:
        length = self.size - offset if length is None else length
        if offset < 0 or length < 0 or offset + length > self.size:
            raise InputError(f"{length} bytes at {offset} lie outside a region of {self.size}")
        return length


class QueuePair:
    """One end of a connection. `peer` is the other."""

    def __init__(self, state: LabState, channel: Channel, peer: "QueuePair | None" = None) -> None:
        self._state = state
        self._channel = channel
        self.nic = f"nic{channel.src}"
        self.peer: QueuePair = peer or QueuePair(state, channel.reversed, self)

    def write(
        self,
        source: Memory,
        target: Memory | int,
        *,
        length: int | None = None,
        offset: int = 0,
        remote_offset: int = 0,
        immediate: int | None = None,
    ) -> int:
        """Post an RDMA Write to a region or a bare rkey, and return its id. As in verbs, a
        bad key or remote address shows in the completion, and fails the QP."""
        for region, nic in ((source, self.nic), (target, self.peer.nic)):
            if isinstance(region, Memory) and region.nic != nic:
                raise InputError(f"that memory is registered on {region.nic}, not on {nic}")
        rkey = target.rkey if isinstance(target, Memory) else target
        length = source._span(offset, length)
        for name, value, most in (
            ("rkey", rkey, 2**32 - 1),
            ("length", length, LONGEST_MESSAGE_BYTES),
            ("remote_offset", remote_offset, 2**64 - 1),
            ("immediate", immediate or 0, 2**32 - 1),
        ):
            if not 0 <= value <= most:
                raise InputError(f"{name} must be from 0 to {most}, not {value}")
        state, runtime = self._state, self._state.runtime
        state.writes_posted = write_id = state.writes_posted + 1

        def on_written(completed: Completed) -> None:
            state.writes_ended += 1
            self._complete(completed, write_id)

        ends = (source.rkey, offset), (rkey, remote_offset)
        runtime.write(self._channel, *ends, length, on_written, immediate)
        return write_id

    def post_receives(self, count: int = 1) -> None:
        """Accept this many more immediates from the peer."""
        if count < 0:
            raise InputError(f"count cannot be {count}")
        self._state.runtime.expect_immediates(self._channel.reversed, count, self._complete)

    def evs(self) -> list[EvInfo]:
        """The EVs that are active, retired or denied."""
        runtime, channel = self._state.runtime, self._channel
        paths = runtime.fabric.router.paths(channel.src, channel.dst)
        found = []
        for ev, state in runtime.backend.call(
            channel.src, control.ev_states, channel.src_qp
        ).items():
            plane, path = ev_plane(ev), ev_path(ev)
            wires = list(runtime.fabric.trace(self.nic, plane, paths.usids(plane, path)))
            hops = tuple(wire.src.node for wire in wires[1:])
            found.append(EvInfo(ev, plane, path, state.value, hops))
        return found

    def deny(self, ev: int) -> None:
        """Keep this NIC off an EV, on every QP to this peer."""
        self._set_denied(ev, denied=True)

    def allow(self, ev: int) -> None:
        self._set_denied(ev, denied=False)

    def probe(self, ev: int) -> float | None:
        """Send an EV probe and wait. Returns its round trip in µs, or None if it was lost."""
        runtime, channel = self._state.runtime, self._channel
        self._require_ev(ev)
        round_trip_ps = runtime.round_trip_ps(channel.src, channel.dst)
        timeout_ps = _PROBE_ROUND_TRIPS * round_trip_ps
        runtime.backend.call(channel.src, control.send_probe, channel.dst, ev, timeout_ps)
        while not (outcome := runtime.backend.call(channel.src, control.take_probe_results)):
            runtime.run(lambda: False, runtime.now_ps + round_trip_ps)
        return None if outcome[0] is None else microseconds(outcome[0])

    def _require_ev(self, ev: int) -> None:
        runtime, channel = self._state.runtime, self._channel
        runtime.backend.call(channel.src, control.ev_states, channel.src_qp)
        counts = runtime.fabric.router.paths(channel.src, channel.dst).counts
        plane, path = ev_plane(ev), ev_path(ev)
        if not (0 <= plane < len(counts) and path < counts[plane] and ev == ev_value(plane, path)):
            raise InputError(f"{ev:#x} is not an EV from {self.nic} to {self.peer.nic}")

    def _set_denied(self, ev: int, *, denied: bool) -> None:
        self._require_ev(ev)
        channel = self._channel
        Denylist.of(self._state.runtime).set_ev(channel.src, channel.dst, ev, denied=denied)

    def _complete(self, done: Completed, write_id: int | None = None) -> None:
        time_us = microseconds(done.time_ps)
        self._state.completions.append(
            Completion(write_id, self.nic, time_us, done.length, done.immediate, done.error)
        )


class Fault:
    def __init__(self, state: LabState, outages: list[ScheduledOutage]) -> None:
        self._state = state
        self._outages = outages

    def repair(self) -> None:
        """End it now, and call off whatever of it is still to come."""
        for outage in self._outages:
            self._state.runtime.repair(outage)
