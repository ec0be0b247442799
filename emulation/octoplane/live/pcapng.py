"""The three pcapng blocks of a live capture, laid out like those of `capture.pcapng`."""

import struct
from collections.abc import Iterable, Iterator
from io import BufferedReader

_SECTION, _INTERFACE, PACKET = 0x0A0D0D0A, 1, 6
_ETHERNET = 1
_NAME, _DROP_COUNT, _RESOLUTION = 2, 4, 9
_NANOSECONDS = b"\x09"
_END = bytes(4)


def header(interfaces: Iterable[str]) -> bytes:
    blocks = [_block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1))]
    for name in interfaces:
        options = _option(_NAME, name.encode()) + _option(_RESOLUTION, _NANOSECONDS) + _END
        blocks.append(_block(_INTERFACE, struct.pack("<HHI", _ETHERNET, 0, 0) + options))
    return b"".join(blocks)


def packet(interface: int, time_ps: int, frame: bytes, missed: int = 0) -> bytes:
    """`missed` counts the frames before this one that the capture had no room for."""
    high, low = divmod(time_ps // 1000, 1 << 32)
    head = struct.pack("<5I", interface, high, low, len(frame), len(frame))
    options = _option(_DROP_COUNT, struct.pack("<Q", missed)) + _END if missed else b""
    return _block(PACKET, head + _padded(frame) + options)


def read_blocks(stream: BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Each whole block with its type, until the stream ends."""
    while len(start := stream.read(8)) == 8:
        kind, length = struct.unpack("<II", start)
        if len(block := start + stream.read(length - 8)) == length:
            yield kind, block


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _option(code: int, value: bytes) -> bytes:
    return struct.pack("<HH", code, len(value)) + _padded(value)


def _block(kind: int, body: bytes) -> bytes:
    length = struct.pack("<I", len(body) + 12)
    return struct.pack("<I", kind) + length + body + length
