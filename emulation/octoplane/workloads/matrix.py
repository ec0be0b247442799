"""A connection matrix: one flow for each message, started by the clock or by a trigger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from octoplane.nic.events import Completed
from octoplane.runtime.runtime import Channel, Runtime
from octoplane.workloads.base import Flow, Workload
from octoplane.workloads.triggers import Message, Trigger, Triggers
from octoplane.workloads.writes import Transfer


class Matrix(Workload):
    def __init__(
        self, messages: Sequence[Message], triggers: Mapping[int, Trigger], at_ps: int
    ) -> None:
        self.flows = [Flow(m.src, m.dst, m.size, at_ps + m.start_ps) for m in messages]
        self._messages = messages
        self._triggers = Triggers(messages, triggers)
        self._channels: dict[int, Channel] = {}
        self._transfers: list[Transfer] = []
        self._sending = 0
        # Messages whose arrival is still to fire a trigger.
        self._arriving: set[int] = set()

    def prepare(self, runtime: Runtime) -> None:
        receives = Counter(m.connection for m in self._messages if m.on_received is not None)
        for position, (message, flow) in enumerate(zip(self._messages, self.flows, strict=True)):
            self._transfers.append(Transfer(runtime, flow))
            if message.connection not in self._channels:
                channel = self._channels[message.connection] = runtime.connect(flow.src, flow.dst)
                if count := receives[message.connection]:
                    runtime.expect_immediates(channel, count, self._on_received)
            if message.trigger is None:
                self._sending += 1
                runtime.at(flow.start_ps, partial(self._start, position))

    @property
    def done(self) -> bool:
        return not self._sending and not self._arriving

    def verify(self, runtime: Runtime, directory: Path | None) -> None:
        for position in self._triggers.waiting():
            trigger = self._messages[position].trigger
            self.flows[position].error = f"never started: trigger {trigger} needs a failed flow"
        for transfer in self._transfers:
            transfer.verify()

    def _start(self, position: int) -> None:
        message = self._messages[position]
        immediate = None if message.on_received is None else position
        if immediate is not None:
            self._arriving.add(position)
        channel = self._channels[message.connection]
        self._transfers[position].start(channel, partial(self._on_sent, position), immediate)

    def _on_sent(self, position: int) -> None:
        self._sending -= 1
        finish_ps = self.flows[position].finish_ps
        if finish_ps is None:
            self._arriving.discard(position)
        else:
            self._fire(self._messages[position].on_sent, finish_ps)

    def _on_received(self, completed: Completed) -> None:
        if completed.immediate is not None and completed.immediate in self._arriving:
            self._arriving.remove(completed.immediate)
            self._fire(self._messages[completed.immediate].on_received, completed.time_ps)

    def _fire(self, trigger: int | None, time_ps: int) -> None:
        for position in self._triggers.fire(trigger):
            self._sending += 1
            self.flows[position].start_ps = time_ps
            self._start(position)
