"""A packet socket on every interface of the current network namespace."""

import ctypes
import os

from octoctl.model.errors import LabError
from octoplane.dataplane.engine.batch import Inbox, Timed, pack
from octoplane.dataplane.engine.library import library


class Tap:
    """A packet socket whose ports are interface indices. It lasts as long as its process."""

    def __init__(self, ring_frames: int) -> None:
        self._c = library()
        self.handle = self._c.tap_open(ring_frames)
        if not self.handle:
            raise LabError(f"cannot open a packet socket: {os.strerror(ctypes.get_errno())}")
        self._inbox = Inbox()

    def fileno(self) -> int:
        return int(self._c.tap_fd(self.handle))

    def set_clock(self, epoch_ns: int, slowdown: float) -> None:
        self._c.tap_set_clock(self.handle, epoch_ns, slowdown)

    def receive(self) -> list[Timed]:
        """Returns one batch of frames, with the times at which they were due, without waiting."""
        return self._inbox.unpack(self._c.tap_receive(self.handle, *self._inbox.pointers))

    def send(self, frames: list[Timed]) -> None:
        """Sends frames at once. Each carries its time, so that the relay can keep to it."""
        slots, addresses = pack(frames)
        self._c.tap_send(self.handle, slots, len(frames), addresses)
