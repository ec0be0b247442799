"""Independent RDMA Writes, each on a QP of its own."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from octoctl.model.errors import InputError
from octoplane.folders.folder import is_inside, make_folders, writing_to
from octoplane.nic.events import Completed
from octoplane.nic.memory import Buffer, Pattern, Region
from octoplane.runtime.runtime import Channel, Runtime
from octoplane.workloads.base import LONGEST_MESSAGE_BYTES, WRONG_BYTES, Flow, Workload, log_flow


class Transfer:
    """One flow with its memory and its QP. With no `file`, the bytes are a `Pattern`."""

    def __init__(
        self, runtime: Runtime, flow: Flow, *, file: Path | None = None, keep: bool = False
    ) -> None:
        """`keep` has the receiver hold the bytes, so that they can be saved."""
        self._runtime = runtime
        self.flow = flow
        seed = runtime.rng.getrandbits(32)
        source: Callable[[], Region] = partial(Pattern, flow.bytes, seed, filled=True)
        target: Callable[[], Region] = partial(Pattern, flow.bytes, seed, filled=False)
        if file is not None:
            source = partial(Buffer.of_file, file)
        elif keep:
            source = partial(Buffer.of_pattern, flow.bytes, seed)
        if file is not None or keep:
            target = partial(Buffer, flow.bytes)
        self._source = runtime.register(flow.src, source)
        self._target = runtime.register(flow.dst, target)
        self._messages_left = 0

    def start(
        self, channel: Channel, on_end: Callable[[], None], immediate: int | None = None
    ) -> None:
        """An `immediate` suits only a flow that fits in one message."""
        flow = self.flow

        def on_written(completed: Completed) -> None:
            self._messages_left -= 1
            flow.error = flow.error or completed.error
            if not self._messages_left:
                flow.finish_ps = None if flow.error else completed.time_ps
                log_flow(self._runtime, "flow_end", completed.time_ps, channel, error=flow.error)
                on_end()

        log_flow(self._runtime, "flow_start", flow.start_ps, channel, bytes=flow.bytes)
        for offset in range(0, max(1, flow.bytes), LONGEST_MESSAGE_BYTES):
            length = min(flow.bytes - offset, LONGEST_MESSAGE_BYTES)
            self._messages_left += 1
            self._runtime.write(
                channel,
                (self._source, offset),
                (self._target, offset),
                length,
                on_written,
                immediate,
            )

    def verify(self, save: Path | None = None) -> None:
        """Compare the two ends' memory, then release it."""
        flow, nics = self.flow, self._runtime.nics
        if flow.finish_ps is not None:
            sent = nics[flow.src].fingerprint(self._source)
            flow.verified = sent == nics[flow.dst].fingerprint(self._target)
            if not flow.verified:
                flow.error = WRONG_BYTES
            if save is not None:
                with writing_to(save):
                    make_folders(save.parent)
                nics[flow.dst].save(self._target, save)
        nics[flow.src].deregister([self._source])
        nics[flow.dst].deregister([self._target])


class Writes(Workload):
    """`file` and `save` are for a single flow."""

    def __init__(
        self, flows: list[Flow], *, file: Path | None = None, save: Path | None = None
    ) -> None:
        self.flows = flows
        self._file = file
        self._save = save
        self._transfers: list[Transfer] = []
        self._running = len(flows)

    def prepare(self, runtime: Runtime) -> None:
        for flow in self.flows:
            transfer = Transfer(runtime, flow, file=self._file, keep=self._save is not None)
            self._transfers.append(transfer)
            channel = runtime.connect(flow.src, flow.dst)
            runtime.at(flow.start_ps, partial(transfer.start, channel, self._on_end))

    @property
    def done(self) -> bool:
        return not self._running

    def verify(self, runtime: Runtime, directory: Path | None) -> None:
        save = _inside(directory, self._save) if directory and self._save else None
        for transfer in self._transfers:
            transfer.verify(save)

    def _on_end(self) -> None:
        self._running -= 1


def _inside(directory: Path, name: Path) -> Path:
    """A folder that is used again may hold a symbolic link."""
    if not is_inside(directory, name):
        raise InputError(f"save: {name} leads out of {directory} by a symbolic link; remove it")
    return (directory / name).resolve()
