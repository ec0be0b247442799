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


def send_probe(nic: Nic, peer: int, ev: int, timeout_ps: int) -> None:
    endpoint = Endpoint.of(nic)
    endpoint.probe(endpoint.neighbour(peer).peer, ev, timeout_ps, endpoint.probe_results.append)


def take_probe_results(nic: Nic) -> list[int | None]:
    """Round trips, with None for each probe that went unanswered."""
    results = Endpoint.of(nic).probe_results
    taken = results.copy()
    results.clear()
    return taken
