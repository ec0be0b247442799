"""The traffic of perftest's ib_write_bw and ib_write_lat."""

from functools import partial
from typing import Final

from octoplane.workloads.exchange import Exchange
from octoplane.workloads.mesh import Mesh, OnTime, Pair
from octoplane.workloads.phases import Countdown

# perftest's default.
TX_DEPTH: Final = 128


class Stream(Exchange):
    """Messages one way, with up to `TX_DEPTH` of them outstanding."""

    def __init__(self, pair: Pair, size: int, iterations: int) -> None:
        super().__init__({pair: size * iterations})
        self.posted_ps: list[int] = []
        self.completed_ps: list[int] = []
        self._pair = pair
        self._size = size
        self._iterations = iterations

    def start(self, mesh: Mesh, on_done: OnTime) -> None:
        countdown = Countdown(self._iterations, on_done)

        def post() -> None:
            ends = self.addresses(self._pair, len(self.posted_ps) * self._size)
            self.posted_ps.append(mesh.runtime.now_ps)
            mesh.write(self._pair, *ends, self._size, complete)

        def complete(time_ps: int) -> None:
            self.completed_ps.append(time_ps)
            if len(self.posted_ps) < self._iterations:
                post()
            countdown(time_ps)

        for _ in range(min(TX_DEPTH, self._iterations)):
            post()


class PingPong(Exchange):
    """Each end answers a message as soon as it lands. `turns_ps` are the times at which the
    first end began, and at which each answer reached it."""

    def __init__(self, pair: Pair, size: int, iterations: int) -> None:
        super().__init__(dict.fromkeys([pair, (pair[1], pair[0])], size * iterations))
        self.turns_ps: list[int] = []
        self._size = size
        self._messages = 2 * iterations

    def start(self, mesh: Mesh, on_done: OnTime) -> None:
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
            ends = self.addresses(pairs[side], iteration * self._size)
            mesh.write(pairs[side], *ends, self._size, countdown, partial(send, message + 1))

        send(0, mesh.runtime.now_ps)
