"""Point-to-point sends make up an all-to-all, or a hand-over between pipeline stages."""

from collections.abc import Sequence

from octoplane.workloads.base import WRONG_BYTES
from octoplane.workloads.communicator import Communicator
from octoplane.workloads.operation import Countdown, Operation
from octoplane.workloads.transfers import Demand, OnTime, Pair, Payloads, Transfers


def split(size: int, parts: int) -> list[int]:
    """Return sizes that add up to `size` and differ by at most one."""
    return [size // parts + (part < size % parts) for part in range(parts)]


def all_to_all(ranks: Sequence[int], shares: Sequence[int]) -> dict[Pair, int]:
    """Every rank sends `shares[n]` to rank n. Each begins with its own right-hand neighbour,
    so that no rank is everybody's first."""
    count = len(ranks)
    return {
        (src, ranks[(position + shift) % count]): shares[(position + shift) % count]
        for shift in range(1, count)
        for position, src in enumerate(ranks)
    }


class Sends(Operation):
    """This operation sends one message for each pair in `demand`, all at once."""

    payloads: Payloads

    def __init__(self, demand: Demand) -> None:
        self.demand = demand

    def arm(self, transfers: Transfers) -> None:
        self.payloads = transfers.payloads(self.demand)

    def start(self, communicator: Communicator, on_done: OnTime) -> None:
        countdown = Countdown(len(self.demand), on_done)
        for pair, size in self.demand.items():
            communicator.send(pair, self.payloads, 0, size, countdown)

    def check(self, communicator: Communicator) -> None:
        for pair in self.payloads.corrupted():
            communicator.reject(pair, WRONG_BYTES)
        del self.payloads
