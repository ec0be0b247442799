"""These operations are the traffic of perftest's ib_write_bw and ib_write_lat."""

from functools import partial
from typing import Final

from octoplane.workloads.communicator import Communicator
from octoplane.workloads.operation import Countdown
from octoplane.workloads.sends import Sends
from octoplane.workloads.transfers import OnTime, Pair

# perftest's default.
TX_DEPTH: Final = 128


class Stream(Sends):
    """A stream sends messages one way, with up to `TX_DEPTH` of them outstanding."""

    def __init__(self, pair: Pair, size: int, iterations: int) -> None:
        super().__init__({pair: size * iterations})
        self.posted_ps: list[int] = []
        self.completed_ps: list[int] = []
        self._pair = pair
        self._size = size
        self._iterations = iterations

    def start(self, communicator: Communicator, on_done: OnTime) -> None:
        countdown = Countdown(self._iterations, on_done)

        def post() -> None:
            offset = len(self.posted_ps) * self._size
            self.posted_ps.append(communicator.transfers.now_ps)
            communicator.send(self._pair, self.payloads, offset, self._size, complete)

        def complete(time_ps: int) -> None:
            self.completed_ps.append(time_ps)
            if len(self.posted_ps) < self._iterations:
                post()
            countdown(time_ps)

        for _ in range(min(TX_DEPTH, self._iterations)):
            post()


class PingPong(Sends):
    """Each end answers a message as soon as it lands. `turns_ps` are the times at which the
    first end began, and at which each answer reached it."""

    def __init__(self, pair: Pair, size: int, iterations: int) -> None:
        super().__init__(dict.fromkeys([pair, (pair[1], pair[0])], size * iterations))
        self.turns_ps: list[int] = []
        self._size = size
        self._messages = 2 * iterations

    def start(self, communicator: Communicator, on_done: OnTime) -> None:
        pairs = list(self.demand)
        # One count for each ACK, and one for the last arrival.
        countdown = Countdown(self._messages + 1, on_done)

        def send(message: int, time_ps: int) -> None:
            iteration, side = divmod(message, 2)
            if not side:
                self.turns_ps.append(time_ps)
            if message == self._messages:
                countdown(time_ps)
                return
            offset, answer = iteration * self._size, partial(send, message + 1)
            communicator.send(pairs[side], self.payloads, offset, self._size, countdown, answer)

        send(0, communicator.transfers.now_ps)
