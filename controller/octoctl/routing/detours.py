"""Paths a little longer than the shortest, for graphs in which the shortest are too few to
spray over or to survive a fault. These are listed, so each pair of switches has only so many."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from octoctl.routing.mesh import Hop, Mesh

# The search can take time exponential in the extra hops.
MAX_EXTRA_HOPS = 4
MAX_PATHS = 128

_Path = tuple[Hop, ...]


class DetourMesh(Mesh):
    """No path visits a switch twice. Shorter paths are taken first."""

    def __init__(self, extra_hops: int) -> None:
        super().__init__()
        self._extra_hops = extra_hops
        self._found: dict[tuple[str, str], list[_Path]] = {}

    def count(self, src: str, dst: str) -> int:
        return super().count(src, dst) and len(self._between(min(src, dst), max(src, dst)))

    def _walk(self, switch: str, dst: str, path: int) -> Sequence[Hop]:
        return self._between(switch, dst)[path]

    def _between(self, src: str, dst: str) -> list[_Path]:
        if (src, dst) not in self._found:
            least = self.distance(src, dst)
            found = chain.from_iterable(
                self._of_length(least + extra, (src,), dst) for extra in range(self._extra_hops + 1)
            )
            self._found[src, dst] = sorted(
                islice(found, MAX_PATHS), key=lambda path: sum(hop.delay_ps for hop in path)
            )
        return self._found[src, dst]

    def _of_length(self, length: int, visited: tuple[str, ...], dst: str) -> Iterator[_Path]:
        if visited[-1] == dst:
            return iter([] if length else [()])

        def through(hop: Hop) -> Iterator[_Path]:
            for rest in self._of_length(length - 1, (*visited, hop.far), dst):
                yield (hop, *rest)

        return _in_turn(
            through(hop)
            for hop in self.hops(visited[-1])
            if hop.far not in visited and self.distance(hop.far, dst) < length
        )


def _in_turn(branches: Iterable[Iterator[_Path]]) -> Iterator[_Path]:
    """One from each in turn, so that the first few paths do not all share a link."""
    waiting = deque(branches)
    while waiting:
        if (path := next(waiting[0], None)) is None:
            waiting.popleft()
        else:
            waiting.rotate(-1)
            yield path
