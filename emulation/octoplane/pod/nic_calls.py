"""What a torus's controller asks of a NIC. On Mininet these run in the NIC's host agent."""

from collections.abc import Iterable

from octoctl.model.paths import Router, ev_value
from octoplane.nic.nic import Nic
from octoplane.transports.mrc.endpoint import Endpoint
from octoplane.transports.mrc.queue_pair import MrcQueuePair
from octoplane.wire.codes import ENDPOINT_QP


def load_routes(nic: Nic, router: Router) -> None:
    """Each EV keeps its number and names a new path, so QPs carry on."""
    nic.router = router
    for qp in _queue_pairs(nic):
        peer = Endpoint.of(nic).neighbour(qp.connection.peer).peer
        peer.paths = router.paths(nic.number, peer.number)
        peer.headers.clear()


def leave_slice(nic: Nic, peers: Iterable[int]) -> None:
    """Forget the peers, whose QPs are gone, so that nothing is sent into the next slice."""
    endpoint = Endpoint.of(nic)
    for number in peers:
        paths = endpoint.neighbour(number).peer.paths
        endpoint.set_denylist(number, {ev_value(0, path) for path in range(paths.counts[0])})
    del nic.receivers[ENDPOINT_QP]


def _queue_pairs(nic: Nic) -> Iterable[MrcQueuePair]:
    return [each for each in nic.receivers.values() if isinstance(each, MrcQueuePair)]
