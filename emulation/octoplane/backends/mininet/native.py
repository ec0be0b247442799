"""The switches of the `native` back end. One process runs them all, in the relay's engine,
so a frame crosses the kernel only on its way from and to a NIC."""

from collections.abc import Callable, Iterable
from multiprocessing.connection import Connection
from threading import Lock
from typing import Concatenate

from octoctl.p4rt.counters import SwitchCounters
from octoplane.backends.base import P, R
from octoplane.backends.mininet.config import MininetConfig
from octoplane.backends.mininet.network import Network
from octoplane.backends.mininet.processes import fork
from octoplane.backends.mininet.relay import Relay
from octoplane.backends.mininet.remote import Remote, pipe, serve_one
from octoplane.backends.mininet.switches import LOOPBACK, Switches
from octoplane.dataplane.switch.server import serve
from octoplane.dataplane.switch.target import Target

_ADDRESS = f"{LOOPBACK}:9559"


class _Daemon(Relay):
    def __init__(self, config: MininetConfig, network: Network, device_ids: dict[str, int]) -> None:
        super().__init__(config, network)
        self._targets = {switch: Target(device) for switch, device in self.devices.items()}
        by_id = {device_ids[switch]: target for switch, target in self._targets.items()}
        self._server, _ = serve(by_id, _ADDRESS)

    def counters(self, switch: str) -> SwitchCounters:
        target = self._targets[switch]
        with target.lock:
            return SwitchCounters.read(target.device.read_counter, len(self._fabric.ports(switch)))

    def wipe(self, switch: str) -> SwitchCounters:
        self._targets[switch].device.flush()
        last = self.counters(switch)
        self._targets[switch].wipe()
        return last


class NativeSwitches(Switches):
    """Must be made before this process first uses gRPC, which does not survive a fork."""

    def __init__(
        self, config: MininetConfig, network: Network, others: Iterable[Connection]
    ) -> None:
        super().__init__(config.lab_config)
        near, far = pipe()

        def run() -> None:
            daemon = _Daemon(config, network, self.device_ids)
            while True:
                serve_one(far, daemon)

        fork(run, closing=[near, *others])
        far.close()
        self._daemon: Remote[_Daemon] = Remote("the process of the native switches", near)
        self._calling = Lock()

    def address(self, switch: str) -> str:
        return _ADDRESS

    def wait_ready(self, switch: str) -> None:
        self.check()

    def check(self) -> None:
        self.relay(Relay.pace)

    def relay(self, method: Callable[Concatenate[Relay, P], R], /, *a: P.args, **k: P.kwargs) -> R:
        with self._calling:
            return self._daemon.call(method, *a, **k)

    def counters(self, switch: str) -> SwitchCounters:
        # The same cells that P4Runtime serves, at a hundredth of the cost.
        with self._locks[switch], self._calling:
            return self._daemon.call(_Daemon.counters, switch)

    def wipe(self, switch: str) -> SwitchCounters:
        with self._calling:
            return self._daemon.call(_Daemon.wipe, switch)
