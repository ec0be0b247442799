"""The QPs and flows of a group of NICs: one QP for each pair, one flow for each direction."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

from octoplane.nic.events import Completed
from octoplane.runtime.runtime import Channel, Runtime
from octoplane.workloads.base import LONGEST_MESSAGE_BYTES, Flow, log_flow

Pair = tuple[int, int]
Demand = Mapping[Pair, int]
OnTime = Callable[[int], None]

_TAGS = 1 << 32
# Posting a receive costs a call to the NIC, so they are posted many at a time.
_RECEIVES_AT_ONCE = 4096


class Mesh:
    """The first write to fail ends it: unfinished flows get an error, and callbacks stop."""

    runtime: Runtime

    def __init__(self, totals: Demand, at_ps: int) -> None:
        self.flows = {pair: Flow(*pair, size, at_ps) for pair, size in totals.items()}
        self.error: str | None = None
        self._unacknowledged = dict(totals)
        self._channels: dict[Pair, Channel] = {}
        self._started: set[Pair] = set()
        self._receives: Counter[Pair] = Counter()
        self._arrivals: dict[int, OnTime] = {}
        self._tag = 0

    def connect(self, runtime: Runtime) -> None:
        self.runtime = runtime
        for src, dst in self.flows:
            back = self._channels.get((dst, src))
            self._channels[src, dst] = back.reversed if back else runtime.connect(src, dst)

    def write(
        self,
        pair: Pair,
        source: tuple[int, int],
        target: tuple[int, int],
        length: int,
        on_acknowledged: OnTime,
        on_arrived: OnTime | None = None,
    ) -> None:
        """With `on_arrived` it is a Write with Immediate, which must fit in one message."""
        runtime, channel, flow = self.runtime, self._channels[pair], self.flows[pair]
        if pair not in self._started:
            self._started.add(pair)
            flow.start_ps = runtime.now_ps
            log_flow(runtime, "flow_start", flow.start_ps, channel, bytes=flow.bytes)
        tag = None if on_arrived is None else self._expect(pair, on_arrived)
        offsets = range(0, max(1, length), LONGEST_MESSAGE_BYTES)
        waiting = set(offsets)

        def on_written(offset: int, completed: Completed) -> None:
            if self.error is None and completed.error is not None:
                self._fail(pair, completed.error, completed.time_ps)
            waiting.remove(offset)
            if self.error is None and not waiting:
                self._count(pair, length, completed.time_ps)
                on_acknowledged(completed.time_ps)

        for offset in offsets:
            runtime.write(
                channel, (source[0], source[1] + offset), (target[0], target[1] + offset),
                min(length - offset, LONGEST_MESSAGE_BYTES), partial(on_written, offset), tag,
            )  # fmt: skip

    def reject(self, pair: Pair, reason: str) -> None:
        """Fail one flow, for what a check found."""
        flow = self.flows[pair]
        flow.error = flow.error or reason

    def conclude(self) -> None:
        """Call it after every operation's check."""
        for flow in self.flows.values():
            flow.verified = flow.finish_ps is not None and flow.error is None
            if not flow.verified:
                flow.finish_ps = None

    def cause_of_failure(self) -> str | None:
        """The error of a flow that failed by itself, and not for another's sake."""
        failed = [flow for flow in self.flows.values() if flow.error is not None]
        first = min(failed, key=lambda flow: flow.error == self.error, default=None)
        return None if first is None else f"nic{first.src} → nic{first.dst}: {first.error}"

    def _expect(self, pair: Pair, on_arrived: OnTime) -> int:
        if not self._receives[pair]:
            self._receives[pair] = _RECEIVES_AT_ONCE
            self.runtime.expect_immediates(self._channels[pair], _RECEIVES_AT_ONCE, self._arrive)
        self._receives[pair] -= 1
        self._tag = (self._tag + 1) % _TAGS
        self._arrivals[self._tag] = on_arrived
        return self._tag

    def _arrive(self, completed: Completed) -> None:
        if self.error is None and completed.immediate is not None:
            self._arrivals.pop(completed.immediate)(completed.time_ps)

    def _count(self, pair: Pair, length: int, time_ps: int) -> None:
        flow = self.flows[pair]
        self._unacknowledged[pair] -= length
        if not self._unacknowledged[pair]:
            if flow.finish_ps is None:
                log_flow(self.runtime, "flow_end", time_ps, self._channels[pair], error=None)
            flow.finish_ps = time_ps

    def _fail(self, culprit: Pair, cause: str, time_ps: int) -> None:
        self.error = f"abandoned when nic{culprit[0]} → nic{culprit[1]} failed"
        for pair, flow in self.flows.items():
            if flow.finish_ps is None or pair == culprit:
                self.reject(pair, cause if pair == culprit else self.error)
                if pair in self._started:
                    channel = self._channels[pair]
                    log_flow(self.runtime, "flow_end", time_ps, channel, error=flow.error)
