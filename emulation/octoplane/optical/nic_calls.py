"""What an optical controller asks of a NIC. On Mininet these run in the NIC's host agent."""

from octoplane.nic.nic import Nic
from octoplane.transports.mrc.queue_pair import MrcQueuePair


def progress(nic: Nic) -> dict[int, tuple[int, int]]:
    """By peer: the data packets sent so far, and those posted but not yet sent."""
    found: dict[int, tuple[int, int]] = {}
    for qp in nic.receivers.values():
        if isinstance(qp, MrcQueuePair):
            sent, waiting = qp.requester.progress
            before = found.get(qp.connection.peer, (0, 0))
            found[qp.connection.peer] = before[0] + sent, before[1] + waiting
    return found


def restart_congestion_control(nic: Nic, peer: int) -> None:
    """Forget what the QPs to a peer have learnt about paths that they no longer depend on."""
    for qp in nic.receivers.values():
        if isinstance(qp, MrcQueuePair) and qp.connection.peer == peer:
            learnt = qp.requester.congestion
            qp.requester.congestion = type(learnt)(learnt.path)
