"""Ring all-reduce, reduce-scatter and all-gather.

The buffer has one segment for each rank, and a segment travels in chunks. Each chunk is a
Write with Immediate, which the next rank adds to and passes on as soon as it lands, so steps
overlap and links do not idle between them.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Final

from octoplane.nic.memory import Buffer
from octoplane.runtime.runtime import Runtime
from octoplane.workloads import vectors
from octoplane.workloads.exchange import split
from octoplane.workloads.mesh import Mesh, OnTime, Pair
from octoplane.workloads.phases import Countdown, Operation
from octoplane.workloads.vectors import Term

_CHUNKS_PER_SEGMENT: Final = 8
_CHUNK_UNIT_BYTES: Final = 32 << 10
_MAX_CHUNK_BYTES: Final = 512 << 10


def element_bytes(size: int) -> int:
    """uint32, or uint8 for a size that holds no whole number of those."""
    return 1 if size % 4 else 4


class Ring(Operation):
    """Segment n is rank n's: its input to a gather, and its share of a scatter."""

    def __init__(
        self, ranks: Sequence[int], size: int, *, reduce: bool = True, gather: bool = True
    ) -> None:
        count, width = len(ranks), element_bytes(size)
        sizes = [width * elements for elements in split(size // width, count)]
        self._ranks = ranks
        self._size = size
        self._segments = list(pairwise(accumulate(sizes, initial=0)))
        self._gather = gather
        self._reducing_hops = count - 1 if reduce else 0
        self._hops = (count - 1) * (reduce + gather)
        # A sum starts one rank past its segment's owner, to be complete when it gets there.
        self._lead = int(reduce)
        units = -(-sizes[0] // (_CHUNKS_PER_SEGMENT * _CHUNK_UNIT_BYTES))
        self._chunk_bytes = min(max(1, units) * _CHUNK_UNIT_BYTES, _MAX_CHUNK_BYTES)
        # In each lap a rank sends every segment but one: its own, then its neighbour's.
        self.demand = {
            self._pair(n): reduce * (size - sizes[n]) + gather * (size - sizes[(n + 1) % count])
            for n in range(count)
        }
        self._keys: list[int] = []
        self._seed = 0
        self._weights: list[int] = []
        self._countdown: Countdown | None = None

    def prepare(self, mesh: Mesh) -> None:
        for nic in self._ranks:
            mesh.runtime.nics[nic].preload(partial(vectors.load, element_bytes(self._size)))

    def latency_ps(self, runtime: Runtime) -> int:
        """A chunk's hops follow one another, and the last is acknowledged."""
        trips_ps = [runtime.round_trip_ps(*pair) for pair in self.demand]
        return (self._hops + 1) * sum(trips_ps) // len(trips_ps) // 2

    def arm(self, mesh: Mesh) -> None:
        runtime = mesh.runtime
        self._keys = self._keys or [
            runtime.register(nic, partial(Buffer, self._size)) for nic in self._ranks
        ]
        self._seed = runtime.rng.getrandbits(32)
        # An odd weight wipes out no bits.
        self._weights = [runtime.rng.getrandbits(32) | 1 for _ in self._ranks]
        self._countdown = None
        for segment, bounds in enumerate(self._segments):
            first = (segment + self._lead) % len(self._ranks)
            term = self._term(bounds, self._weights[first])
            runtime.nics[self._ranks[first]].compute(
                self._keys[first], partial(vectors.fill, term=term)
            )

    def start(self, mesh: Mesh, on_done: OnTime) -> None:
        chunks = [
            ((segment + self._lead) % len(self._ranks), (at, min(stop, at + self._chunk_bytes)))
            for segment, (start, stop) in enumerate(self._segments)
            for at in range(start, max(stop, start + 1), self._chunk_bytes)
        ]
        # Every write counts twice: when it lands, and when it is acknowledged.
        self._countdown = countdown = Countdown(2 * self._hops * len(chunks), on_done)

        def send(position: int, bounds: tuple[int, int], hop: int) -> None:
            following = (position + 1) % len(self._ranks)
            start, stop = bounds
            mesh.write(
                self._pair(position), (self._keys[position], start), (self._keys[following], start),
                stop - start, countdown, partial(arrive, following, bounds, hop + 1),
            )  # fmt: skip

        def arrive(position: int, bounds: tuple[int, int], hops: int, time_ps: int) -> None:
            if hops <= self._reducing_hops:
                term = self._term(bounds, self._weights[position])
                nic, key = self._ranks[position], self._keys[position]
                mesh.runtime.nics[nic].compute(key, partial(vectors.add, term=term))
            if hops < self._hops:
                send(position, bounds, hops)
            countdown(time_ps)

        for position, bounds in chunks:
            send(position, bounds, 0)

    def check(self, mesh: Mesh) -> None:
        if self._countdown is None or self._countdown.left:
            for pair in self.demand:
                mesh.reject(pair, mesh.error or "the collective did not finish")
            return
        total = sum(self._weights)
        results = [
            self._term(bounds, total if self._reducing_hops else weight)
            for bounds, weight in zip(self._segments, self._weights, strict=True)
        ]
        for position, nic in enumerate(self._ranks):
            held = results if self._gather else [results[position]]
            wrong = mesh.runtime.nics[nic].compute(
                self._keys[position], partial(vectors.count_wrong, terms=held)
            )
            if wrong:
                reason = f"{wrong:,} elements of the result on nic{nic} are wrong"
                mesh.reject(self._pair(position - 1), reason)

    def _pair(self, position: int) -> Pair:
        return self._ranks[position], self._ranks[(position + 1) % len(self._ranks)]

    def _term(self, bounds: tuple[int, int], weight: int) -> Term:
        return Term(*bounds, self._seed, weight, element_bytes(self._size))
