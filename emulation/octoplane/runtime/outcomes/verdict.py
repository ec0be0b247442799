"""Decides a fault's outcome from the tracker's record and from what the cables saw."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from octoctl.control.channel import Pair
from octoctl.routing.usid import nic_address
from octoplane.backends.base import Backend
from octoplane.dataplane.engine.core import Encounter, Engine, OutageTotals
from octoplane.runtime.outcomes.record import FaultRecord, Wait

_FIRST_ADDRESS = nic_address(0) & 0xFFFF_FFFF
# Fewer packets than this may miss a lossy link by chance, as the last resends of a write do.
_MIN_PACKETS_ROUND = 32


class Outcome(str, Enum):
    """In order of precedence: the first that applies is a fault's outcome."""

    FAILED = "failed"
    STALLED = "stalled"
    BYPASSED = "bypassed"
    ENDURED = "endured"
    UNUSED = "unused"


class Verdict(NamedTuple):
    """What became of one fault.

    `stalled_ps` is the longest wait that a stall caused, and None for any other outcome.
    """

    outcome: Outcome = Outcome.UNUSED
    stalled_ps: int | None = None
    totals: OutageTotals = OutageTotals(0, 0, -1, -1)


def gravest(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=list(Outcome).index)


def served_pair(encounter: Encounter) -> Pair:
    """The sender and the receiver of the writes that a stream serves. Answers run backward."""
    src, dst = encounter.src_address - _FIRST_ADDRESS, encounter.dst_address - _FIRST_ADDRESS
    return (src, dst) if encounter.is_data else (dst, src)


class Judge:
    """Decides each fault's outcome, as of the time at which the judge was made."""

    def __init__(
        self, backend: Backend, records: Mapping[int, FaultRecord], *, sender_reroutes: bool
    ) -> None:
        self._backend = backend
        self._records = records
        self._sender_reroutes = sender_reroutes
        self._now_ps = backend.now_ps
        self._totals = backend.cables(Engine.outage_totals) if records else []
        self._encounters: dict[int, dict[Pair, list[Encounter]]] = {}
        lab_config = backend.lab_config
        self._fabric = lab_config.fabric
        self._round_trip_ps = self._fabric.longest_round_trip_ps(lab_config.transport.frame_bytes)

    def verdict(self, number: int | None) -> Verdict:
        """`number` is None for an outage that has not begun."""
        if number is None:
            return Verdict()
        fault, totals = self._records[number], self._totals[number]
        if fault.failed:
            return Verdict(Outcome.FAILED, None, totals)
        waits = (wait for kept in fault.waits.values() for wait in kept)
        if stalled_ps := max([*map(self._stall_ps, waits), *self._routing_waits_ps(fault), 0]):
            return Verdict(Outcome.STALLED, stalled_ps, totals)
        if self._was_bypassed(fault):
            return Verdict(Outcome.BYPASSED, None, totals)
        return Verdict(Outcome.ENDURED if self._met(fault) else Outcome.UNUSED, None, totals)

    def _met(self, fault: FaultRecord) -> dict[Pair, list[Encounter]]:
        if fault.number not in self._encounters:
            by_pair = defaultdict(list)
            for each in self._backend.cables(Engine.encounters, fault.number):
                by_pair[served_pair(each)].append(each)
            self._encounters[fault.number] = dict(by_pair)
        return self._encounters[fault.number]

    def _stall_ps(self, wait: Wait) -> int:
        """From when the way closed until packets arrived again, or 0 if nothing was held up."""
        closed_ps = wait.length_ps(self._now_ps)
        if wait.channel is None or closed_ps <= 0:
            return max(0, closed_ps)
        pair = wait.channel.pair
        met = [each for fault in wait.faults for each in self._met(fault).get(pair, ())]
        ports = {wire.index for wire in self._fabric.ports(self._fabric.nics[pair[0]])}
        if not (
            closed_ps >= self._round_trip_ps
            or any(each.is_data for each in met)
            or any(fault.dark_ports & ports for fault in wait.faults)
        ):
            return 0
        if wait.end_ps is None:
            return closed_ps
        # The best evidence that there is: its data, its answers, or any data through the wires.
        signs = (
            [each.resumed_ps for each in met if each.is_data],
            [each.resumed_ps for each in met],
            [self._totals[fault.number].restored_ps for fault in wait.faults],
        )
        latest_ps = self._now_ps if wait.completed_ps is None else wait.completed_ps
        times_ps = (max(sign, default=-1) for sign in signs)
        resumed_ps = next((each for each in times_ps if each >= wait.end_ps), latest_ps)
        return max(closed_ps, min(resumed_ps, latest_ps) - wait.start_ps)

    def _routing_waits_ps(self, fault: FaultRecord) -> Iterator[int]:
        """A QP that cannot change its path waits from its first loss until it gets through."""
        if self._sender_reroutes or not fault.is_total:
            return
        moved = {channel.pair for channel, detour in fault.detours.items() if detour.by_carrier}
        for pair, met in self._met(fault).items():
            for each in met if pair not in moved else ():
                resumed_ps = self._now_ps if each.resumed_ps < 0 else each.resumed_ps
                # Answers keep coming while data flows, and a later one stands for those lost.
                if each.is_data or resumed_ps - each.last_born_ps > 2 * self._round_trip_ps:
                    yield resumed_ps - each.first_ps

    def _was_bypassed(self, fault: FaultRecord) -> bool:
        by_pair = self._met(fault)
        met = [each for found in by_pair.values() for each in found]
        met = [each for each in met if each.is_data] or met
        if not fault.is_total and met:
            # A sender leaves a lossy path and tries it again. It has moved if all stay away.
            away_ps = max(e.last_round_ps for e in met) - max(e.last_born_ps for e in met)
            usual_ps = max(2 * self._round_trip_ps, *(each.longest_gap_ps for each in met))
            return away_ps > usual_ps and sum(e.went_round for e in met) >= _MIN_PACKETS_ROUND
        return any(
            detour.by_carrier or channel.pair not in by_pair
            for channel, detour in fault.detours.items()
        ) or any(map(self._went_round, met))

    def _went_round(self, encounter: Encounter) -> bool:
        """Whether a stream stayed off a cut for longer than its spray would have by itself."""
        usual_ps = min(2 * encounter.longest_gap_ps or self._round_trip_ps, self._round_trip_ps)
        return encounter.last_round_ps - encounter.last_born_ps >= usual_ps
