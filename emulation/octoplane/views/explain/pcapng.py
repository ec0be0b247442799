"""Reads and writes pcapng one block at a time, since a capture may be a pipe or very large.

A live capture is written here. The engine writes a run's, in the same layout.
"""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Final, NamedTuple

from octoctl.model.errors import InputError

_SECTION, _INTERFACE, PACKET = 0x0A0D0D0A, 1, 6
_NAME, _DROP_COUNT, _RESOLUTION = 2, 4, 9
_LITTLE_ENDIAN: Final = b"\x4d\x3c\x2b\x1a"
_ETHERNET: Final = 1
_MICROSECONDS, _NANOSECONDS = b"\x06", b"\x09"
_END_OF_OPTIONS: Final = bytes(4)
_MAX_BLOCK_BYTES: Final = 1 << 20
_BLOCK: Final = struct.Struct("<II")
_LINK: Final = struct.Struct("<HHI")
_OPTION: Final = struct.Struct("<HH")
_FRAME: Final = struct.Struct("<5I")


class Sighting(NamedTuple):
    """A frame as it enters the link `A>B`. A snap length makes `frame` shorter than `length`."""

    time_ns: int
    link: str
    frame: bytes
    length: int


def header(interfaces: Iterable[str]) -> bytes:
    blocks = [_block(_SECTION, _LITTLE_ENDIAN + struct.pack("<HHq", 1, 0, -1))]
    for name in interfaces:
        options = _option(_NAME, name.encode()) + _option(_RESOLUTION, _NANOSECONDS)
        blocks.append(_block(_INTERFACE, _LINK.pack(_ETHERNET, 0, 0) + options + _END_OF_OPTIONS))
    return b"".join(blocks)


def packet(interface: int, time_ps: int, frame: bytes, missed: int = 0) -> bytes:
    """Returns a packet block. `missed` counts the frames that the capture dropped before it."""
    head = _FRAME.pack(interface, *divmod(time_ps // 1000, 1 << 32), len(frame), len(frame))
    options = _option(_DROP_COUNT, struct.pack("<Q", missed)) + _END_OF_OPTIONS if missed else b""
    return _block(PACKET, head + _padded(frame) + options)


def read_blocks(
    file: IO[bytes], name: str, on_cut_short: Callable[[], None] = lambda: None
) -> Iterator[tuple[int, bytes]]:
    """Yields each block with its type. It stops at a partial one, as an interrupted run leaves."""
    # No block is shorter than this, and a section's has its byte order here.
    least = _BLOCK.size + len(_LITTLE_ENDIAN)
    block = file.read(least)
    if block[_BLOCK.size :] != _LITTLE_ENDIAN or _BLOCK.unpack_from(block)[0] != _SECTION:
        raise InputError(f"{name} is not a pcapng capture of a run")
    while len(block) == least:
        kind, length = _BLOCK.unpack_from(block)
        if not least <= length <= _MAX_BLOCK_BYTES:
            raise InputError(f"{name} is damaged")
        if len(block := block + file.read(length - least)) < length:
            break
        yield kind, block
        block = file.read(least)
    if block:
        on_cut_short()


def read_capture(
    file: IO[bytes], name: str, on_cut_short: Callable[[], None] = lambda: None
) -> Iterator[Sighting]:
    interfaces: list[tuple[str, int]] = []
    frame_at = _BLOCK.size + _FRAME.size
    try:
        for kind, block in read_blocks(file, name, on_cut_short):
            if kind == _INTERFACE:
                interfaces.append(_interface(block))
            elif kind == PACKET:
                interface, high, low, size, length = _FRAME.unpack_from(block, _BLOCK.size)
                link, ticks_per_s = interfaces[interface]
                time_ns = (high << 32 | low) * 10**9 // ticks_per_s
                yield Sighting(time_ns, link, block[frame_at : frame_at + size], length)
    except (struct.error, LookupError, ValueError):
        raise InputError(f"{name} is damaged, or its interfaces are not named A>B") from None


def _interface(block: bytes) -> tuple[str, int]:
    """Returns an interface block's name, and its clock's ticks per second."""
    options, at = {_RESOLUTION: _MICROSECONDS}, _BLOCK.size + _LINK.size
    while at < len(block) - 4:
        code, length = _OPTION.unpack_from(block, at)
        options[code] = block[at + 4 : at + 4 + length]
        at += 4 + length + -length % 4
    link, exponent = options[_NAME].decode(), options[_RESOLUTION][0]
    if ">" not in link:
        raise ValueError(link)
    return link, (2 if exponent & 0x80 else 10) ** (exponent & 0x7F)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _option(code: int, value: bytes) -> bytes:
    return _OPTION.pack(code, len(value)) + _padded(value)


def _block(kind: int, body: bytes) -> bytes:
    length = _BLOCK.size + len(body) + 4
    return _BLOCK.pack(kind, length) + body + struct.pack("<I", length)
