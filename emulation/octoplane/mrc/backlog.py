"""A NIC's judgement of whether trimmed headers are queueing on their way to it."""

from typing import Final

# A switch that has a backlog sends a header for each data packet. The score rises while more
# than a third of what arrives is trimmed.
_HEADER_SCORE: Final = 2
_BACKED_UP_SCORE: Final = 8
_MAX_SCORE: Final = 16


class TrimBacklog:
    """While there is a backlog, a packet that is missing may only be waiting as a header."""

    def __init__(self) -> None:
        self._score = 0
        self._header_ps = 0

    def on_header(self, now: int) -> None:
        self._score = min(self._score + _HEADER_SCORE, _MAX_SCORE)
        self._header_ps = now

    def on_data(self) -> None:
        if self._score:
            self._score -= 1

    def stands(self, now: int, lapse_ps: int) -> bool:
        """`lapse_ps` without a header ends a backlog."""
        return self._score >= _BACKED_UP_SCORE and now - self._header_ps <= lapse_ps
