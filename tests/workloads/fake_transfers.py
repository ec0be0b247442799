"""A `Transfers` with no lab and no bytes. A connection sends one byte a picosecond."""

from collections import Counter
from heapq import heappop, heappush
from itertools import count

LATENCY_PS = 10


class NoBytes:
    """It stands for any kind of payload, and finds nothing wrong."""

    def verify(self, *, delivered):
        return delivered

    def corrupted(self):
        return []

    def count_wrong(self, rank, segments):
        return 0

    def refill(self, origins): ...
    def add(self, rank, bounds): ...
    def free(self): ...


class FakeConnection:
    def __init__(self, transfers, pair):
        self.transfers, self.pair, self.free_ps = transfers, pair, 0

    def send(self, data, offset, length, on_sent, tag=None):
        transfers = self.transfers
        transfers.sent[self.pair] += length
        self.free_ps = max(self.free_ps, transfers.now_ps) + length
        arrival_ps, acknowledged_ps = self.free_ps + LATENCY_PS, self.free_ps + 2 * LATENCY_PS
        error = "cut" if self.pair in transfers.cut else None
        if tag is not None and error is None:
            transfers.at(arrival_ps, lambda: self.on_received(tag, arrival_ps))
        transfers.at(acknowledged_ps, lambda: on_sent(acknowledged_ps, error))

    def receive(self, count, on_received):
        self.on_received = on_received

    def reverse(self):
        return FakeConnection(self.transfers, self.pair[::-1])

    def log_flow_start(self, time_ps, size): ...
    def log_flow_end(self, time_ps, error): ...


class FakeTransfers:
    """Sends fail between the pairs in `cut`."""

    def __init__(self, cut=()):
        self.cut, self.now_ps, self.sent = cut, 0, Counter()
        self.announced, self.forecasts = [], []
        self._timers, self._serial = [], count()

    def run(self, workload):
        workload.prepare(self)
        while self._timers:
            self.now_ps, _, action = heappop(self._timers)
            action()
        assert workload.done
        workload.verify()
        return workload

    def at(self, time_ps, action):
        heappush(self._timers, (max(time_ps, self.now_ps), next(self._serial), action))

    def announce(self, demand, domain, ready_ps, start):
        self.announced.append((domain, self.now_ps, ready_ps))
        self.at(ready_ps, start)

    def forecast(self, rounds):
        self.forecasts += rounds

    def connect(self, src, dst):
        return FakeConnection(self, (src, dst))

    def payload(self, *_, **__):
        return NoBytes()

    payloads = vectors = payload

    def round_trip_ps(self, src, dst):
        return 2 * LATENCY_PS

    def had_fault(self, start_ps, finish_ps):
        return False
