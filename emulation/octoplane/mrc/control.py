"""What the controller asks of an MRC NIC. On Mininet these run in the NIC's host agent."""

from octoctl.errors import InputError
from octoplane.mrc.endpoint import Endpoint
from octoplane.mrc.ev import EvState
from octoplane.mrc.queue_pair import MrcQueuePair
from octoplane.nic.nic import Nic


def ev_states(nic: Nic, qp: int) -> dict[int, EvState]:
    """By EV value."""
    found = nic.qp(qp)
    if not isinstance(found, MrcQueuePair):
        raise InputError("only MRC has EVs")
    return found.requester.evs.states(nic.now_ps)


def set_denylist(nic: Nic, peer: int, evs: set[int]) -> None:
    """Replace the set of EVs that this NIC may not use toward a peer, for data or answers."""
    Endpoint.of(nic).set_denylist(peer, evs)
