"""Independent RDMA Writes each have a connection of their own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from octoplane.workloads.base import WRONG_BYTES, Flow, Workload
from octoplane.workloads.transfers import Connection, Transfers


class Write:
    """A write is a flow that is sent in one piece, with its payload."""

    def __init__(
        self, transfers: Transfers, flow: Flow, file: Path | None = None, save: Path | None = None
    ) -> None:
        self.flow = flow
        self._payload = transfers.payload((flow.src, flow.dst), flow.bytes, file=file, save=save)

    def start(
        self, connection: Connection, on_end: Callable[[], None], tag: int | None = None
    ) -> None:
        flow = self.flow

        def on_sent(time_ps: int, error: str | None) -> None:
            flow.error = error
            flow.finish_ps = None if error else time_ps
            connection.log_flow_end(time_ps, error)
            on_end()

        connection.log_flow_start(flow.start_ps, flow.bytes)
        connection.send(self._payload, 0, flow.bytes, on_sent, tag)

    def verify(self) -> None:
        """Set the flow's `verified`, and free the payload."""
        delivered = self.flow.finish_ps is not None
        self.flow.verified = self._payload.verify(delivered=delivered)
        if delivered and not self.flow.verified:
            self.flow.error = WRONG_BYTES


class Writes(Workload):
    """This workload starts each flow at its own time. `file` and `save` are for a single flow."""

    def __init__(
        self, flows: list[Flow], *, file: Path | None = None, save: Path | None = None
    ) -> None:
        self.flows = flows
        self._file = file
        self._save = save
        self._writes: list[Write] = []
        self._running = len(flows)

    def prepare(self, transfers: Transfers) -> None:
        for flow in self.flows:
            self._writes.append(write := Write(transfers, flow, self._file, self._save))
            connection = transfers.connect(flow.src, flow.dst)
            transfers.at(flow.start_ps, partial(write.start, connection, self._on_end))

    @property
    def done(self) -> bool:
        return not self._running

    def verify(self) -> None:
        for write in self._writes:
            write.verify()

    def _on_end(self) -> None:
        self._running -= 1
