"""The operations that a controller may ask of a NIC."""

from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Protocol

from octoctl.model.paths import Router


class EvControl(Protocol):
    """Operations on one NIC whose transport chooses paths by EV. Peers are NIC numbers."""

    def states(self, qp: int) -> Mapping[int, Enum]:
        """Return the state of each of a QP's EVs, by EV value."""

    def set_denylists(self, by_peer: Mapping[int, set[int]]) -> None:
        """Replace the EVs that the NIC may not use toward these peers, for data or answers."""

    def send_probe(self, peer: int, ev: int, timeout_ps: int) -> None: ...

    def take_probe_results(self) -> list[int | None]:
        """Return the probes' round trips, with None for each that went unanswered."""

    def start_loop_probes(self, period_ps: int, timeout_ps: int) -> None:
        """Probe every path from the NIC back to itself, once a period."""

    def pause_loop_probes(self, pause_ps: int) -> None:
        """Send no loop probes for this long after the next round."""

    def take_loop_losses(self) -> tuple[int, Counter[int]]:
        """Return the rounds finished since the last call, and their lost probes by EV."""

    def load_routes(self, router: Router) -> None:
        """Replace the paths. Each EV keeps its number and names a new path, so QPs carry on."""

    def forget_peers(self, peers: Iterable[int]) -> None:
        """Stop sending to these peers, whose QPs are gone, and drop all state about any peer."""

    def progress(self) -> dict[int, tuple[int, int]]:
        """Return, by peer, the data packets sent so far and those posted but not yet sent."""

    def restart_congestion_control(self, peer: int) -> None:
        """Make the QPs to a peer forget what they have learnt about their paths."""


class ManagedNic(Protocol):
    """One NIC, as a controller sees it."""

    @property
    def evs(self) -> EvControl:
        """The EV operations. They raise `InputError` if the transport has no EVs."""

    def deny_port(self, plane: int, denied: bool) -> None: ...
