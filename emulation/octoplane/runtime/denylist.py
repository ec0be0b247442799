"""The controller's denylist: EVs and links that NICs must not use, whatever they observe."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from octoctl.routing.paths import ev_value
from octoctl.topology.fabric import Wire
from octoplane.mrc import control
from octoplane.runtime.runtime import Channel, Runtime


class Denylist:
    """NICs know only EVs, so a denied link becomes the EVs that cross it, for each pair of
    NICs that has a QP. Denied links never take a pair's last path."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._wires: Counter[int] = Counter()
        self._evs: defaultdict[tuple[int, int], set[int]] = defaultdict(set)

    @classmethod
    def of(cls, runtime: Runtime) -> "Denylist":
        """A lab has one, made on first use."""
        for watcher in runtime.connect_watchers:
            if isinstance(watcher, cls):
                return watcher
        runtime.connect_watchers.append(denylist := cls(runtime))
        return denylist

    def set_ev(self, src: int, dst: int, ev: int, *, denied: bool) -> None:
        if denied:
            self._evs[src, dst].add(ev)
        else:
            self._evs[src, dst].discard(ev)
        self._apply(src, dst)

    def set_wires(self, wires: Iterable[Wire], *, denied: bool) -> None:
        """A wire that was denied twice must be allowed twice."""
        change = Counter(wire.index for wire in wires)
        self._wires = self._wires + change if denied else self._wires - change
        pairs = {(channel.src, channel.dst) for channel in self._runtime.channels}
        for src, dst in sorted(pairs | {(dst, src) for src, dst in pairs}):
            self._apply(src, dst)

    def __call__(self, channel: Channel) -> None:
        """A QP has been connected."""
        if self._wires:
            self._apply(channel.src, channel.dst)
            self._apply(channel.dst, channel.src)

    def _apply(self, src: int, dst: int) -> None:
        fabric = self._runtime.fabric
        paths = fabric.router.paths(src, dst)
        crossing = {
            ev_value(plane, path)
            for plane, count in enumerate(paths.counts)
            for path in range(count if self._wires else 0)
            if any(
                wire.index in self._wires
                for wire in fabric.trace(fabric.nics[src], plane, paths.usids(plane, path))
            )
        }
        if len(crossing) == sum(paths.counts):
            crossing.clear()
        self._runtime.backend.call(src, control.set_denylist, dst, crossing | self._evs[src, dst])
