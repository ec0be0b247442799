"""The interface of congestion control."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PathProfile:
    """What a QP knows about the way to its peer. Bytes are counted as the window counts them.

    `fabric_rtt_ps` is the longest base round trip in the fabric, the same for every QP.
    """

    base_rtt_ps: int
    fabric_rtt_ps: int
    bdp_bytes: int
    packet_bytes: int
    max_window_bytes: int
    trimming: bool


class CongestionControl:
    """Decides a QP's window. This base class keeps it fixed, which is `cc: none`.

    A QP sends while the bytes in flight are fewer than `window_bytes`. Whatever a subclass
    sets, one packet may always be in flight.
    """

    def __init__(self, path: PathProfile) -> None:
        self.path = path
        self.window_bytes: float = path.max_window_bytes

    def on_sack(
        self, now_ps: int, acked_bytes: int, rtt_ps: int, marked: bool, inflight_bytes: int
    ) -> None:
        """A SACK came. `rtt_ps` and `marked` (ECN) describe the packet that drew it."""

    def on_loss(self, now_ps: int, lost_bytes: int, trimmed: bool, inflight_bytes: int) -> None:
        """A packet was trimmed, or was given up as lost."""
