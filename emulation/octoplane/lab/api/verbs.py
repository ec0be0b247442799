"""Registered memory, queue pairs and faults. A `Lab` makes them."""

from dataclasses import dataclass
from typing import SupportsBytes

from octoctl.control.denylist import Owner
from octoctl.model.errors import InputError
from octoctl.model.outage import ScheduledOutage
from octoctl.model.paths import ev_path, ev_plane, ev_value
from octoctl.model.units import microseconds
from octoplane.lab.api import arguments
from octoplane.lab.api.arguments import Size, Whole
from octoplane.lab.api.state import Completion as Completion
from octoplane.lab.api.state import LabState
from octoplane.nic.events import Completed
from octoplane.runtime.runtime import Channel
from octoplane.workloads.base import LONGEST_MESSAGE_BYTES

Bytes = bytes | bytearray | memoryview | SupportsBytes

_PROBE_ROUND_TRIPS = 8
_MAX_WORD = 2**32 - 1


@dataclass(frozen=True)
class EvInfo:
    """One EV of a queue pair.

    `state` is GOOD, SKIP, ASSUMED_BAD or DENIED. `hops` are the switches on the path.
    """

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

    def read(self, offset: Size = 0, length: Size | None = None) -> bytes:
        offset, length = self._span(offset, length)
        return self._state.runtime.nics[self._nic].read(self.rkey, offset, length)

    def store(self, data: Bytes, offset: Size = 0) -> None:
        """Change it locally, as the host's CPU would."""
        data = arguments.data("data", data)
        offset, _ = self._span(offset, len(data))
        self._state.runtime.nics[self._nic].write(self.rkey, offset, data)

    def _span(self, offset: Size, length: Size | None) -> tuple[int, int]:
        start = arguments.size("offset", offset)
        count = max(0, self.size - start) if length is None else arguments.size("length", length)
        if start + count > self.size:
            raise InputError(f"{count} bytes at {start} lie outside a region of {self.size}")
        return start, count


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
        target: Memory | Whole,
        *,
        length: Size | None = None,
        offset: Size = 0,
        remote_offset: Size = 0,
        immediate: Whole | None = None,
    ) -> int:
        """Post an RDMA Write to a region or a bare rkey, and return its id. As in verbs, a
        bad key or remote address shows in the completion, and fails the QP."""
        offset, length = self._require_memory("source", source, self.nic)._span(offset, length)
        length = arguments.size("length", length, LONGEST_MESSAGE_BYTES)
        if arguments.is_whole(target):
            rkey = arguments.whole("rkey", target, _MAX_WORD)
        else:
            rkey = self._require_memory("target", target, self.peer.nic).rkey
        remote_offset = arguments.size("remote_offset", remote_offset)
        if immediate is not None:
            immediate = arguments.whole("immediate", immediate, _MAX_WORD)
        state, runtime = self._state, self._state.runtime
        state.writes_posted = write_id = state.writes_posted + 1

        def on_written(completed: Completed) -> None:
            state.writes_ended += 1
            self._complete(completed, write_id)

        ends = (source.rkey, offset), (rkey, remote_offset)
        runtime.write(self._channel, *ends, length, on_written, immediate)
        return write_id

    def post_receives(self, count: Whole = 1) -> None:
        """Accept this many more immediates from the peer."""
        count = arguments.whole("count", count, _MAX_WORD)
        self._state.runtime.expect_immediates(self._channel.reversed, count, self._complete)

    def evs(self) -> list[EvInfo]:
        """The EVs that are active, retired or denied."""
        runtime, channel = self._state.runtime, self._channel
        paths = runtime.fabric.router.paths(channel.src, channel.dst)
        found = []
        for ev, state in runtime.nics[channel.src].evs.states(channel.src_qp).items():
            plane, path = ev_plane(ev), ev_path(ev)
            wires = list(runtime.fabric.trace(self.nic, plane, paths.usids(plane, path)))
            hops = tuple(wire.src.node for wire in wires[1:])
            found.append(EvInfo(ev, plane, path, state.value, hops))
        return found

    def deny(self, ev: Whole) -> None:
        """Keep this NIC off an EV, on every QP to this peer."""
        self._set_denied(ev, denied=True)

    def allow(self, ev: Whole) -> None:
        """Undo `deny`. The EV stays denied while a link's denial or a controller holds it."""
        self._set_denied(ev, denied=False)

    def probe(self, ev: Whole) -> float | None:
        """Send an EV probe and wait. Returns its round trip in µs, or None if it was lost."""
        runtime, channel = self._state.runtime, self._channel
        ev = self._require_ev(ev)
        round_trip_ps = runtime.round_trip_ps(channel.src, channel.dst)
        timeout_ps = _PROBE_ROUND_TRIPS * round_trip_ps
        runtime.nics[channel.src].evs.send_probe(channel.dst, ev, timeout_ps)
        while not (outcome := runtime.nics[channel.src].evs.take_probe_results()):
            runtime.run(lambda: False, runtime.now_ps + round_trip_ps)
        return None if outcome[0] is None else microseconds(outcome[0])

    def _require_ev(self, ev: Whole) -> int:
        ev = arguments.whole("an EV's value", ev)
        runtime, channel = self._state.runtime, self._channel
        runtime.nics[channel.src].evs.states(channel.src_qp)
        counts = runtime.fabric.router.paths(channel.src, channel.dst).counts
        plane, path = ev_plane(ev), ev_path(ev)
        if not (0 <= plane < len(counts) and path < counts[plane] and ev == ev_value(plane, path)):
            raise InputError(f"{ev:#x} is not an EV from {self.nic} to {self.peer.nic}")
        return ev

    def _require_memory(self, name: str, memory: object, nic: str) -> Memory:
        if not isinstance(memory, Memory):
            raise arguments.wrong(name, "the Memory that Lab.register gives", memory)
        if memory._state is not self._state:
            raise InputError(f"{name} is memory of another Lab; register it with this one")
        if memory.nic != nic:
            raise InputError(f"that memory is registered on {memory.nic}, not on {nic}")
        return memory

    def _set_denied(self, ev: Whole, *, denied: bool) -> None:
        ev = self._require_ev(ev)
        self._state.runtime.denylist.set_ev(Owner.USER, self._channel.pair, ev, denied=denied)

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
