"""Fabric time is an integer of picoseconds: a packet at 800 Gb/s lasts 42.62 ns."""

from typing import Final

NS: Final = 1_000
US: Final = 1_000_000
MS: Final = 1_000_000_000
SECOND: Final = 1_000_000_000_000
NEVER: Final = 1 << 61

# Preamble, frame check sequence and inter-frame gap.
WIRE_OVERHEAD_BYTES: Final = 24


def serialisation_ps(frame_bytes: int, rate_bps: int) -> int:
    """How long a frame occupies a link."""
    return (frame_bytes + WIRE_OVERHEAD_BYTES) * 8 * SECOND // rate_bps


def microseconds(time_ps: int) -> float:
    """A time as users read it, to the nanosecond."""
    return round(time_ps / US, 3)
