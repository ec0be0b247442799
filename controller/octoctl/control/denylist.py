"""The controller's denylist: EVs, links and ports that NICs must not use, whatever they observe."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from enum import Enum

from octoctl.control.channel import Channel, Pair
from octoctl.control.nic import ManagedNic
from octoctl.model.fabric import Fabric, Wire
from octoctl.model.paths import ev_value


class Owner(Enum):
    USER = "the user"
    CLUSTERMAPPER = "Clustermapper"
    OPTICAL = "an optical controller"


class Denylist:
    """Keeps the denied EVs, links and ports, and passes changes on to the NICs.

    Each denial has an owner, and a thing is allowed only while no owner denies it.

    NICs know only EVs, so a denied link becomes the EVs that cross it, for each pair of NICs that
    has a QP. Denied links never take the last path that leads a pair to each other.
    """

    def __init__(
        self,
        fabric: Fabric,
        nics: Sequence[ManagedNic],
        channels: Collection[Channel],
        on_change: Callable[[Collection[Pair]], None],
    ) -> None:
        """The caller keeps `channels` up to date. `on_change` hears whose EVs have changed."""
        self._nics = nics
        self._fabric = fabric
        self._channels = channels
        self._on_change = on_change
        self._evs: dict[Owner, dict[Pair, frozenset[int]]] = {owner: {} for owner in Owner}
        self._links: set[tuple[Owner, frozenset[int]]] = set()
        self._wires: frozenset[int] = frozenset()
        self._ports: defaultdict[tuple[int, int], set[Owner]] = defaultdict(set)
        self._applied: dict[Pair, frozenset[int]] = {}

    def evs(self, pair: Pair) -> frozenset[int]:
        """The EVs that one NIC may not use toward another, whoever denies them and however."""
        return self._applied.get(pair, frozenset())

    def set_ev(self, owner: Owner, pair: Pair, ev: int, *, denied: bool) -> None:
        before = self._evs[owner].get(pair, frozenset())
        self.replace_evs(owner, {pair: before | {ev} if denied else before - {ev}})

    def replace_evs(self, owner: Owner, by_pair: Mapping[Pair, Collection[int]]) -> None:
        """Make these all the EVs that the owner denies to each of these pairs."""
        own = self._evs[owner]
        wanted = {pair: frozenset(evs) for pair, evs in by_pair.items()}
        changed = [pair for pair, evs in wanted.items() if evs != own.get(pair, frozenset())]
        own |= wanted
        self._apply(changed)

    def set_wires(self, owner: Owner, wires: Iterable[Wire], *, denied: bool) -> None:
        """A denial ends when its owner allows the same wires. Denials that overlap all hold."""
        indices = frozenset(wire.index for wire in wires)
        if denied:
            self._links.add((owner, indices))
        else:
            self._links.discard((owner, indices))
        self._wires = frozenset().union(*(each for _, each in self._links))
        self._apply_to_all()

    def set_port(self, owner: Owner, nic: int, plane: int, *, denied: bool) -> None:
        owners = self._ports[nic, plane]
        was_denied = bool(owners)
        if denied:
            owners.add(owner)
        else:
            owners.discard(owner)
        if bool(owners) != was_denied:
            self._nics[nic].deny_port(plane, bool(owners))

    def on_connect(self, channel: Channel) -> None:
        if self._wires:
            self._apply([channel.pair, channel.reversed.pair])

    def on_paths_changed(self) -> None:
        """Circuits or routes have moved, so other EVs may cross the denied links."""
        if self._wires:
            self._apply_to_all()

    def forget(self, nics: Collection[int]) -> None:
        """These NICs have forgotten their peers, and with them the EVs that they were denied."""
        for by_pair in (self._applied, *self._evs.values()):
            for pair in [pair for pair in by_pair if pair[0] in nics]:
                del by_pair[pair]

    def _apply_to_all(self) -> None:
        pairs = {end.pair for channel in self._channels for end in (channel, channel.reversed)}
        self._apply(sorted(pairs | self._applied.keys()))

    def _apply(self, pairs: Iterable[Pair]) -> None:
        changes: defaultdict[int, dict[int, set[int]]] = defaultdict(dict)
        for pair in pairs:
            denied = self._crossing(pair).union(*(own.get(pair, ()) for own in self._evs.values()))
            if denied != self.evs(pair):
                self._applied[pair] = denied
                changes[pair[0]][pair[1]] = set(denied)
        for nic, by_peer in changes.items():
            self._nics[nic].evs.set_denylists(by_peer)
        if changes:
            self._on_change({(nic, peer) for nic, by_peer in changes.items() for peer in by_peer})

    def _crossing(self, pair: Pair) -> frozenset[int]:
        """The EVs that cross a denied link, unless they are all that lead to the peer."""
        if not self._wires:
            return frozenset()
        fabric = self._fabric
        paths, src = fabric.router.paths(*pair), fabric.nics[pair[0]]
        crosses = {
            ev_value(plane, path): any(
                wire.index in self._wires
                for wire in fabric.trace(src, plane, paths.usids(plane, path))
            )
            for plane, count in enumerate(paths.counts)
            for path in range(count)
        }
        elsewhere = self._evs[Owner.OPTICAL].get(pair, ())
        if all(crossing or ev in elsewhere for ev, crossing in crosses.items()):
            return frozenset()
        return frozenset(ev for ev, crossing in crosses.items() if crossing)
