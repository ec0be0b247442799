"""What the controller asks of an MRC NIC. On Mininet these run in the NIC's host agent."""

from collections.abc import Mapping

from octoctl.model.errors import InputError
from octoplane.nic.nic import Nic
from octoplane.nic.queue_pair import QueuePair
from octoplane.transports.mrc.endpoint import Endpoint
from octoplane.transports.mrc.ev import EvState
from octoplane.transports.mrc.queue_pair import MrcQueuePair


def ev_states(nic: Nic, qp: int) -> dict[int, EvState]:
    """By EV value."""
    found = nic.qp(qp)
    if not isinstance(found, MrcQueuePair):
        raise InputError("only MRC has EVs")
    return found.requester.evs.states(nic.now_ps)


def set_denylists(nic: Nic, by_peer: Mapping[int, set[int]]) -> None:
    """Replace the sets of EVs that this NIC may not use toward peers, for data or answers."""
    for peer, evs in by_peer.items():
        Endpoint.of(nic).set_denylist(peer, evs)


def retire_qp(nic: Nic, qp: QueuePair) -> None:
    """Stop a QP's timers and probes, and have the endpoint let go of it. Only MRC has those."""
    if not isinstance(qp, MrcQueuePair):
        return
    notes = len(nic.outputs.notes)
    qp.requester.abort("the QP was destroyed")
    # An orderly end is no failure.
    del nic.outputs.notes[notes:]
    watchers = Endpoint.of(nic).neighbour(qp.connection.peer).watchers
    watchers[:] = [each for each in watchers if getattr(each, "__self__", None) is not qp.requester]


def send_probe(nic: Nic, peer: int, ev: int, timeout_ps: int) -> None:
    endpoint = Endpoint.of(nic)
    endpoint.probe(endpoint.neighbour(peer).peer, ev, timeout_ps, endpoint.probe_results.append)


def take_probe_results(nic: Nic) -> list[int | None]:
    """Round trips, with None for each probe that went unanswered."""
    results = Endpoint.of(nic).probe_results
    taken = results.copy()
    results.clear()
    return taken
