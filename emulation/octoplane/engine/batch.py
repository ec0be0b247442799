"""Frames cross between Python and C in batches: slots of (time, port, length), and one blob."""

import ctypes
import mmap
from array import array
from typing import Final

from librt.strings import BytesWriter, read_i64_le, write_i64_le

# As in c/engine.h. A batch and its copies must fit the processor's cache together.
BATCH_FRAMES: Final = 32
_MAX_FRAME_BYTES: Final = 16384
_SLOT_BYTES: Final = 24

# Fabric time in picoseconds, a port, and the frame.
Timed = tuple[int, int, bytes]


def address(numbers: "array[int]") -> int:
    return numbers.buffer_info()[0]


def pack(frames: list[Timed]) -> tuple[bytes, bytes]:
    slots, parts = BytesWriter(), []
    for time_ps, port, frame in frames:
        write_i64_le(slots, time_ps)
        write_i64_le(slots, port)
        write_i64_le(slots, len(frame))
        parts.append(frame)
    return slots.getvalue(), b"".join(parts)


class Inbox:
    """A buffer that C fills with one batch."""

    def __init__(self) -> None:
        size = BATCH_FRAMES * (_SLOT_BYTES + _MAX_FRAME_BYTES)
        self._buffer = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE)
        slots = ctypes.addressof(ctypes.c_char.from_buffer(self._buffer))
        self.pointers = (slots, slots + BATCH_FRAMES * _SLOT_BYTES)

    def unpack(self, count: int) -> list[Timed]:
        frames: list[Timed] = []
        buffer, start = self._buffer, BATCH_FRAMES * _SLOT_BYTES
        slots = buffer[: count * _SLOT_BYTES]
        for at in range(0, len(slots), _SLOT_BYTES):
            length: int = read_i64_le(slots, at + 16)
            frame = buffer[start : start + length]
            frames.append((read_i64_le(slots, at), read_i64_le(slots, at + 8), frame))
            start += length
        return frames
