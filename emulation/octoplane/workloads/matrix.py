"""A connection matrix has one flow for each message, started by the clock or by a trigger."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial

from octoplane.workloads.base import Flow, Workload
from octoplane.workloads.transfers import Connection, Transfers
from octoplane.workloads.triggers import Message, Trigger, Triggers
from octoplane.workloads.writes import Write


class Matrix(Workload):
    """This is no job graph: a trigger releases messages in the order that it happens to fire."""

    def __init__(
        self, messages: Sequence[Message], triggers: Mapping[int, Trigger], at_ps: int
    ) -> None:
        self.flows = [Flow(m.src, m.dst, m.size, at_ps + m.start_ps) for m in messages]
        self._messages = messages
        self._triggers = Triggers(messages, triggers)
        self._connections: dict[int, Connection] = {}
        self._writes: list[Write] = []
        self._sending = 0
        # Messages whose arrival is still to fire a trigger.
        self._arriving: set[int] = set()

    def prepare(self, transfers: Transfers) -> None:
        receives = Counter(m.connection for m in self._messages if m.on_received is not None)
        for position, (message, flow) in enumerate(zip(self._messages, self.flows, strict=True)):
            self._writes.append(Write(transfers, flow))
            if message.connection not in self._connections:
                connection = transfers.connect(flow.src, flow.dst)
                self._connections[message.connection] = connection
                if count := receives[message.connection]:
                    connection.receive(count, self._on_received)
            if message.trigger is None:
                self._sending += 1
                transfers.at(flow.start_ps, partial(self._start, position))

    @property
    def done(self) -> bool:
        return not self._sending and not self._arriving

    def verify(self) -> None:
        for position in self._triggers.waiting():
            trigger = self._messages[position].trigger
            self.flows[position].error = f"never started: trigger {trigger} needs a failed flow"
        for write in self._writes:
            write.verify()

    def _start(self, position: int) -> None:
        message = self._messages[position]
        tag = None if message.on_received is None else position
        if tag is not None:
            self._arriving.add(position)
        connection = self._connections[message.connection]
        self._writes[position].start(connection, partial(self._on_sent, position), tag)

    def _on_sent(self, position: int) -> None:
        self._sending -= 1
        finish_ps = self.flows[position].finish_ps
        if finish_ps is None:
            self._arriving.discard(position)
        else:
            self._fire(self._messages[position].on_sent, finish_ps)

    def _on_received(self, position: int, time_ps: int) -> None:
        if position in self._arriving:
            self._arriving.remove(position)
            self._fire(self._messages[position].on_received, time_ps)

    def _fire(self, trigger: int | None, time_ps: int) -> None:
        for position in self._triggers.fire(trigger):
            self._sending += 1
            self.flows[position].start_ps = time_ps
            self._start(position)
