"""Frames cross between Python and C in batches: slots of (time, port, length), and one blob."""

import ctypes
from array import array

BATCH_FRAMES = 64
_MAX_FRAME_BYTES = 16384

# Fabric time in picoseconds, a port, and the frame.
Timed = tuple[int, int, bytes]


def address(numbers: "array[int]") -> int:
    return numbers.buffer_info()[0]


def pack(frames: list[Timed]) -> tuple["array[int]", bytes]:
    slots = array("q")
    for time_ps, port, frame in frames:
        slots.extend((time_ps, port, len(frame)))
    return slots, b"".join([frame for _, _, frame in frames])


class Inbox:
    """Buffers that C fills with one batch."""

    def __init__(self) -> None:
        self._slots = array("q", bytes(8 * 3 * BATCH_FRAMES))
        self._buffer = ctypes.create_string_buffer(BATCH_FRAMES * _MAX_FRAME_BYTES)
        self._view = memoryview(self._buffer).cast("B")
        self.pointers = (address(self._slots), ctypes.addressof(self._buffer))

    def unpack(self, count: int) -> list[Timed]:
        frames = []
        start = 0
        view = self._view
        slots = iter(self._slots[: 3 * count])
        for time_ps, port, length in zip(slots, slots, slots, strict=True):
            frames.append((time_ps, port, view[start : start + length].tobytes()))
            start += length
        return frames
