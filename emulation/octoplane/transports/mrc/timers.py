"""A requester's two deadlines: when to probe for a SACK, and the local ACK timeout.

The timeout has some retries at a fixed interval, then some that double it.
"""

from typing import Final

from octoplane.transports.mrc.options import LONGEST_TIMEOUT_PS, UNLIMITED_RETRIES, MrcOptions
from octoplane.transports.mrc.round_trip import RoundTrips
from octoplane.transports.mrc.scoreboard import Scoreboard, Transmission

# After this many probes with no answer, the silence may be a wide incast, which probes from
# every sender would only prolong.
_PROMPT_PROBES: Final = 2
# In a backlog, a flow with one packet in flight waits behind several of each other flow's.
_SILENT_ROUNDS: Final = 8


class Timers:
    def __init__(
        self,
        board: Scoreboard,
        round_trips: RoundTrips,
        options: MrcOptions,
        timeout_ps: int,
        fan_in_ps: int,
    ) -> None:
        self._board = board
        self._round_trips = round_trips
        self._options = options
        self._fan_in_ps = fan_in_ps
        self.timeout_ps = timeout_ps
        # Timeouts since the peer last showed progress.
        self.retries = 0
        self.sent_ps = self.heard_ps = 0
        self._unanswered_probes = 0
        self.peer_backed_up = False
        self._probed_ps = self._expired_ps = self._patient_until_ps = 0

    def on_progress(self, now: int) -> None:
        self.retries = self._unanswered_probes = 0
        self.heard_ps = now

    def on_probe(self, now: int) -> None:
        self._unanswered_probes += 1
        self._probed_ps = now

    def on_sack(self, now: int, backed_up: bool, probed: bool) -> None:
        """With `backed_up`, the peer says that headers are queueing, so packets in flight may be
        among them. If it took a probe to hear that, wait as long again before the next."""
        self._unanswered_probes = 0
        if self.peer_backed_up and not backed_up:
            self._round_trips.end_trim_delay()
            self._patient_until_ps = min(self._patient_until_ps, now)
        self.peer_backed_up = backed_up
        if backed_up and (oldest := self._board.oldest_watched()) is not None:
            self.retries = 0
            waited_ps = now - max(oldest.sent_ps, self.heard_ps) if probed else 0
            self._patient_until_ps = max(self._patient_until_ps, now + waited_ps)

    def expire(self, now: int) -> bool:
        """Count a timeout. Returns whether another try is allowed."""
        self.retries += 1
        self._unanswered_probes = 0
        self._expired_ps = now
        return self.allows(self.retries)

    def allows(self, retries: int) -> bool:
        """Whether this many retries are within the QP's limit."""
        options = self._options
        return (
            options.exponential_retries == UNLIMITED_RETRIES
            or retries <= options.linear_retries + options.exponential_retries
        )

    def has_timed_out(self, sent: Transmission, now: int) -> bool:
        """Whether a timeout, which is for the oldest packet, covers this one too."""
        return now - self._waiting_since_ps(sent) >= self.timeout_ps // 2

    def timeout_due_ps(self, now: int, ready: bool) -> int:
        oldest = self._board.oldest()
        if oldest is not None:
            since_ps = self._waiting_since_ps(oldest)
        else:
            # A QP that only waits for its turn on a port has nothing to time out.
            since_ps = now if ready else self.heard_ps
        doublings = min(max(0, self.retries - self._options.linear_retries), UNLIMITED_RETRIES)
        timeout_ps = min(self.timeout_ps << doublings, max(self.timeout_ps, LONGEST_TIMEOUT_PS))
        return max(since_ps, self._expired_ps) + timeout_ps

    def probe_due_ps(self, now: int, ready: bool) -> int:
        """When to probe for a SACK, because no packet is on its way that would bring one."""
        round_trips = self._round_trips
        oldest = self._board.oldest_watched()
        if ready:
            due_ps = max(self.sent_ps, now if oldest is None else 0) + round_trips.reorder_ps
        elif oldest is None:
            due_ps = max(self.sent_ps, self.heard_ps) + round_trips.reorder_ps
        else:
            due_ps = oldest.sent_ps + round_trips.reorder_ps + round_trips.tick_ps
            due_ps = max(due_ps, self.sent_ps + (round_trips.base_ps >> 2))
        if self.peer_backed_up:
            # Packets may wait very long, but a NACK comes about once in each round of senders.
            silent_ps = round_trips.base_ps + _SILENT_ROUNDS * self._fan_in_ps
            due_ps = min(due_ps + self._fan_in_ps, max(self.sent_ps, self.heard_ps) + silent_ps)
        gap_ps = round_trips.base_ps >> 1 << self.retries
        if self._unanswered_probes >= _PROMPT_PROBES:
            gap_ps = max(gap_ps, self._fan_in_ps)
        return max(due_ps, self._probed_ps + gap_ps, self._patient_until_ps)

    def _waiting_since_ps(self, sent: Transmission) -> int:
        """A packet that SACKs have not shown to be lost may be a header in a queue."""
        if sent.overdue:
            return sent.sent_ps
        return max(sent.sent_ps + self._round_trips.trim_delay_ps, self._patient_until_ps)
