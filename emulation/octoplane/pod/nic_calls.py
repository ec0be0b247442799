"""What a torus's controller asks of a NIC. On Mininet these run in the NIC's host agent."""

from collections.abc import Iterable

from octoctl.routing.paths import Router, ev_value
from octoplane.mrc.endpoint import Endpoint
from octoplane.mrc.queue_pair import MrcQueuePair
from octoplane.nic.nic import Nic
from octoplane.wire.codes import ENDPOINT_QP


def load_routes(nic: Nic, router: Router) -> None:
    """Each EV keeps its number and names a new path, so QPs carry on."""
    nic.router = router
    for qp in _queue_pairs(nic):
        peer = Endpoint.of(nic).neighbour(qp.connection.peer).peer
        peer.paths = router.paths(nic.number, peer.number)
        peer.headers.clear()


def leave_slice(nic: Nic) -> None:
    """End every QP and forget every peer, so that nothing is sent into the next slice."""
    endpoint, notes = Endpoint.of(nic), len(nic.outputs.notes)
    for qp in _queue_pairs(nic):
        qp.requester.abort("the job left its slice")
        peer = endpoint.neighbour(qp.connection.peer).peer
        evs = {ev_value(0, path) for path in range(peer.paths.counts[0])}
        endpoint.set_denylist(peer.number, evs)
        del nic.receivers[qp.connection.qp]
    del nic.receivers[ENDPOINT_QP]
    # An orderly end is no failure, and the job's own event tells of it.
    del nic.outputs.notes[notes:]


def _queue_pairs(nic: Nic) -> Iterable[MrcQueuePair]:
    return [each for each in nic.receivers.values() if isinstance(each, MrcQueuePair)]
