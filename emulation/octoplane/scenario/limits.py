"""How large a scenario may be. Each limit is checked before anything is allocated."""

from octoctl.errors import InputError

MOST_LINKS = 300_000
MOST_FLOWS = 300_000
MOST_OUTAGES = 100_000
# Memory that NICs really hold: files, saved writes and the buffers of reductions.
MOST_HELD_BYTES = 16 << 30


def require_at_most(count: int, most: int, what: str) -> None:
    if count > most:
        raise InputError(f"that makes {count:,} {what}, and the limit is {most:,}")
