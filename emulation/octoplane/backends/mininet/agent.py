"""The host agent: a process in a Mininet host that drives one NIC from its interfaces."""

import gc
import select
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from octoplane.backends.base import Blueprint
from octoplane.backends.mininet.clock import SlowClock
from octoplane.backends.mininet.remote import send_news, serve_one
from octoplane.engine.batch import BATCH_FRAMES
from octoplane.engine.core import Pace
from octoplane.engine.tap import Tap
from octoplane.nic.nic import Outputs

_RING_FRAMES = 768
_LONGEST_SLEEP_S = 1.0


class Agent:
    """The NIC sees each frame at the time the kernel received it, and each deadline at its
    exact time, in order. So a late wake-up delays frames but never causes a false timeout."""

    def __init__(
        self, blueprint: Blueprint, number: int, ifindices: list[int], connection: Connection
    ) -> None:
        self._connection = connection
        self._outputs = Outputs()
        self._nic = blueprint.make_nic(number, ifindices, self._outputs)
        self._ports = {port.handle: port for port in self._nic.ports}
        self._tap = Tap(_RING_FRAMES)
        self._clock: SlowClock | None = None
        self._stopped = False
        self._received = self._sent = self._flushes = self._total_late_ps = self._worst_late_ps = 0

    def run(self) -> None:
        tap_fd, control_fd = self._tap.fileno(), self._connection.fileno()
        while self._clock is None:
            serve_one(self._connection, self)
        while True:
            sleep_s = _LONGEST_SLEEP_S
            if not self._stopped:
                sleep_s = min(sleep_s, self._clock.seconds_until(self._nic.deadline_ps))
            readable, _, _ = select.select([tap_fd, control_fd], [], [], sleep_s)
            self._catch_up(self._clock.now_ps())
            if control_fd in readable:
                serve_one(self._connection, self)
            self._flush(self._clock)

    def start(self, clock: SlowClock) -> None:
        # What exists by now lives for the whole run, and scanning it would stall the NIC.
        gc.freeze()
        self._tap.set_clock(*clock)
        self._clock = clock

    def apply(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
        return function(self._nic, *args, **kwargs)

    def stop(self) -> None:
        """From now on frames are only counted."""
        self._stopped = True

    def pace(self) -> Pace:
        return Pace(
            self._received, self._sent, self._flushes, self._total_late_ps, self._worst_late_ps
        )

    def _catch_up(self, now: int) -> None:
        nic = self._nic
        while True:
            batch = self._tap.receive()
            for arrived_ps, ifindex, frame in batch:
                if (port := self._ports.get(ifindex)) is not None:
                    self._received += 1
                    if not self._stopped:
                        self._advance(arrived_ps)
                        nic.receive(nic.now_ps, port, frame)
            if len(batch) < BATCH_FRAMES:
                break
        if not self._stopped:
            self._advance(now)

    def _advance(self, now: int) -> None:
        nic = self._nic
        while nic.deadline_ps <= now:
            nic.advance(max(nic.deadline_ps, nic.now_ps))
        if now > nic.now_ps:
            nic.now_ps = now

    def _flush(self, clock: SlowClock) -> None:
        outputs = self._outputs
        if outputs.frames:
            late_ps = max(0, clock.now_ps() - outputs.frames[0][0])
            self._flushes += 1
            self._total_late_ps += late_ps
            self._worst_late_ps = max(self._worst_late_ps, late_ps)
            self._sent += len(outputs.frames)
            self._tap.send(outputs.frames)
            outputs.frames.clear()
        if outputs.completions or outputs.notes:
            send_news(self._connection, (outputs.completions, outputs.notes))
            outputs.completions.clear()
            outputs.notes.clear()
