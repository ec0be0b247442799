"""Reads a run's capture as a stream, since it may be a pipe or far larger than memory."""

from collections.abc import Iterator
from struct import Struct, error
from typing import IO, Final, NamedTuple

from octoctl.errors import InputError

_SECTION: Final = b"\x0a\x0d\x0d\x0a"
_LITTLE_ENDIAN: Final = b"\x4d\x3c\x2b\x1a"
_INTERFACE, _PACKET = 1, 6
_NAME, _RESOLUTION = 2, 9
_MOST_BLOCK_BYTES: Final = 1 << 20
_BLOCK: Final = Struct("<II")
_OPTION: Final = Struct("<HH")
_FRAME: Final = Struct("<IIII4x")


class Sighting(NamedTuple):
    """A frame entering the link `A>B`."""

    time_ns: int
    link: str
    frame: bytes


def read_capture(file: IO[bytes], name: str) -> Iterator[Sighting]:
    """A last block that is cut short, as by an interrupted run, ends the capture."""
    start = file.read(12)
    if start[:4] != _SECTION or start[8:] != _LITTLE_ENDIAN:
        raise InputError(f"{name} is not a pcapng capture of a run")
    interfaces: list[tuple[str, int]] = []
    try:
        _body(file, _BLOCK.unpack_from(start)[1] - 4)
        while len(head := file.read(_BLOCK.size)) == _BLOCK.size:
            kind, length = _BLOCK.unpack(head)
            body = _body(file, length)
            if len(body) < length - _BLOCK.size:
                return
            if kind == _INTERFACE:
                interfaces.append(_interface(body))
            elif kind == _PACKET:
                interface, high, low, size = _FRAME.unpack_from(body)
                link, ticks_per_s = interfaces[interface]
                time_ns = (high << 32 | low) * 10**9 // ticks_per_s
                yield Sighting(time_ns, link, body[_FRAME.size : _FRAME.size + size])
    except (error, LookupError, ValueError):
        raise InputError(f"{name} is damaged, or its interfaces are not named A>B") from None


def _body(file: IO[bytes], length: int) -> bytes:
    if not _BLOCK.size < length <= _MOST_BLOCK_BYTES:
        raise ValueError(length)
    return file.read(length - _BLOCK.size)


def _interface(body: bytes) -> tuple[str, int]:
    options, at = {_RESOLUTION: b"\x06"}, 8
    while at < len(body) - 4:
        code, length = _OPTION.unpack_from(body, at)
        options[code] = body[at + 4 : at + 4 + length]
        at += 4 + length + -length % 4
    link, exponent = options[_NAME].decode(), options[_RESOLUTION][0]
    if ">" not in link:
        raise ValueError(link)
    return link, (2 if exponent & 0x80 else 10) ** (exponent & 0x7F)
