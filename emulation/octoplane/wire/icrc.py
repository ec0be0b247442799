"""The invariant CRC: CRC-32 from the inner IPv6 header on, with what switches may change
(traffic class, flow label, hop limit, UDP checksum, one BTH byte) taken as all ones."""

from typing import Final

from zlib_ng.zlib_ng import crc32

# IPv6, UDP and the first five bytes of the BTH.
MASKED_BYTES: Final = 40 + 8 + 5

_ONES: Final = int.from_bytes(
    bytes.fromhex("0fffffff 0000 00ff") + bytes(32 + 6) + b"\xff\xff" + bytes(4) + b"\xff", "big"
)
_SEED: Final = crc32(b"\xff" * 8)
# What CRC-32 gives for any message followed by its own little-endian CRC.
_RESIDUE: Final = 0x2144DF1C


def _crc_of_masked(headers: bytes) -> int:
    masked = int.from_bytes(headers, "big") | _ONES
    return crc32(masked.to_bytes(MASKED_BYTES, "big"), _SEED)


def compute(headers: bytes, start: int, payload: bytes) -> bytes:
    """The four bytes that end a packet whose inner IPv6 header is at `headers[start]`."""
    rest = start + MASKED_BYTES
    crc = crc32(headers[rest:], _crc_of_masked(headers[start:rest]))
    return crc32(payload, crc).to_bytes(4, "little")


def is_valid(frame: bytes, start: int, end: int) -> bool:
    rest = start + MASKED_BYTES
    return crc32(frame[rest:end], _crc_of_masked(frame[start:rest])) == _RESIDUE
