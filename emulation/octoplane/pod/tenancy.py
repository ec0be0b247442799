"""One stay of a job on one slice, and the traffic that it has going there."""

from collections.abc import Callable, Iterable

from octoctl.fabrics.torus.pod import Slice
from octoplane.pod import nic_calls
from octoplane.runtime.runtime import Runtime
from octoplane.runtime.transfers import PacketTransfers
from octoplane.workloads.base import Flow
from octoplane.workloads.transfers import Connection
from octoplane.workloads.writes import Write


class Tenancy:
    """Once it is closed, nothing that it was to call back is called."""

    def __init__(self, runtime: Runtime, of: Slice) -> None:
        self._runtime = runtime
        self._network = PacketTransfers(runtime)
        self.slice = of
        self._channels: dict[tuple[int, int], Connection] = {}
        self._transfers: list[Write] = []
        self._open = True

    def at(self, time_ps: int, action: Callable[[], None]) -> None:
        self._runtime.at(time_ps, lambda: action() if self._open else None)

    def when_quiet(self, action: Callable[[], None]) -> None:
        """Once the last probes and their answers have had time to arrive."""
        self.at(self._network.now_ps + self._network.longest_round_trip_ps(), action)

    def exchange(
        self, pairs: Iterable[tuple[int, int]], size: int, on_end: Callable[[list[Flow]], None]
    ) -> None:
        """Write `size` bytes between each pair of the slice's chips, and verify them."""
        runtime, nics = self._runtime, self.slice.nics
        flows = [Flow(nics[src], nics[dst], size) for src, dst in pairs]
        self._transfers = [Write(self._network, flow) for flow in flows]
        channels = [self._channel(flow.src, flow.dst) for flow in flows]
        running = len(flows)

        def on_transfer_end() -> None:
            nonlocal running
            running -= 1
            if self._open and not running:
                self._verify()
                on_end(flows)

        for transfer, channel in zip(self._transfers, channels, strict=True):
            transfer.flow.start_ps = runtime.now_ps
            transfer.start(channel, on_transfer_end)

    def close(self) -> None:
        self._open = False
        runtime = self._runtime
        self._network.disconnect(self._channels.values())
        peers: dict[int, set[int]] = {nic: set() for nic in self.slice.nics}
        for src, dst in self._channels:
            peers[src].add(dst)
            peers[dst].add(src)
        for nic, known in peers.items():
            runtime.backend.call(nic, nic_calls.leave_slice, sorted(known))
        runtime.denylist.forget(peers)
        self._verify()

    def _channel(self, src: int, dst: int) -> Connection:
        if (src, dst) not in self._channels:
            self._channels[src, dst] = self._network.connect(src, dst)
        return self._channels[src, dst]

    def _verify(self) -> None:
        """It also frees the transfers' memory."""
        while self._transfers:
            self._transfers.pop().verify()
