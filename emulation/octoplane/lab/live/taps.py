"""Copies frames from the cables to whoever is capturing. A slow reader never slows the lab."""

import queue
from collections.abc import Sequence

from octoctl.model.errors import InputError
from octoctl.model.fabric import Wire
from octoplane.backends.base import Backend
from octoplane.dataplane.engine.core import Engine
from octoplane.views.explain import pcapng

_MAX_WAITING_FRAMES = 4096
_MAX_CAPTURES = 16


class Subscription:
    """Filled on the runtime's thread and emptied on a connection's. Either may close it."""

    def __init__(self, wires: Sequence[Wire]) -> None:
        self.interfaces = {wire.index: number for number, wire in enumerate(wires)}
        self.closed = False
        self._missed = 0
        self._blocks: queue.Queue[bytes] = queue.Queue(_MAX_WAITING_FRAMES)
        self._blocks.put(pcapng.header(wire.name for wire in wires))

    def offer(self, time_ps: int, wire: int, frame: bytes) -> None:
        try:
            block = pcapng.packet(self.interfaces[wire], time_ps, frame, self._missed)
            self._blocks.put_nowait(block)
            self._missed = 0
        except queue.Full:
            self._missed += 1

    def take(self, wait_s: float) -> bytes | None:
        """None at the end."""
        try:
            return self._blocks.get(timeout=wait_s)
        except queue.Empty:
            return None if self.closed else b""


class Taps:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._subscriptions: list[Subscription] = []
        self._watched: set[int] = set()

    def subscribe(self, wires: Sequence[Wire]) -> Subscription:
        self.pump()
        if len(self._subscriptions) >= _MAX_CAPTURES:
            raise InputError(f"{_MAX_CAPTURES} captures are running, which is the limit")
        self._subscriptions.append(subscription := Subscription(wires))
        self._update_watches()
        return subscription

    def pump(self) -> None:
        if not self._subscriptions:
            return
        self._subscriptions = [each for each in self._subscriptions if not each.closed]
        self._update_watches()
        for time_ps, wire, frame in self._backend.cables(Engine.take_watched):
            for subscription in self._subscriptions:
                if wire in subscription.interfaces:
                    subscription.offer(time_ps, wire, frame)

    def close(self) -> None:
        for subscription in self._subscriptions:
            subscription.closed = True

    def _update_watches(self) -> None:
        wanted = {wire for each in self._subscriptions for wire in each.interfaces}
        for wire in wanted ^ self._watched:
            self._backend.cables(Engine.watch, wire, wire in wanted)
        self._watched = wanted
