"""The switches of the `native` back end: one process that runs them all, on their veths."""

from collections.abc import Iterable
from multiprocessing.connection import Connection
from threading import Lock
from time import monotonic_ns

from octoctl.p4rt.counters import SwitchCounters
from octoplane.backends.base import Blueprint
from octoplane.backends.mininet.network import Network
from octoplane.backends.mininet.processes import fork
from octoplane.backends.mininet.remote import Remote, pipe, serve_one
from octoplane.backends.mininet.switches import LOOPBACK, Switches
from octoplane.engine.core import Engine, Pace
from octoplane.engine.tap import Tap
from octoplane.switch.device import Device
from octoplane.switch.server import Target, serve

_ADDRESS = f"{LOOPBACK}:9559"
_RING_FRAMES = 2048


class _Daemon:
    def __init__(
        self, blueprint: Blueprint, network: Network, device_ids: dict[str, int], slowdown: float
    ) -> None:
        self._fabric = fabric = blueprint.fabric
        self._engine = engine = Engine(blueprint.seed)
        self._targets = {switch: Target(Device(engine)) for switch in fabric.switches}
        pause = blueprint.pause
        for switch, target in self._targets.items():
            for wire, ifindex in zip(fabric.ports(switch), network.ifindices(switch), strict=True):
                port = engine.add_port(
                    device=target.device.index, rate_bps=wire.rate_bps, ifindex=ifindex
                )
                if pause:
                    engine.set_pause(port, pause.xoff, pause.xon)
        tap = Tap(_RING_FRAMES)
        tap.set_clock(monotonic_ns(), slowdown)
        engine.start(tap)
        by_id = {device_ids[switch]: target for switch, target in self._targets.items()}
        self._server, _ = serve(by_id, _ADDRESS)

    def pace(self) -> Pace:
        return self._engine.pace()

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
        self, blueprint: Blueprint, network: Network, slowdown: float, others: Iterable[Connection]
    ) -> None:
        super().__init__(blueprint)
        near, far = pipe()

        def run() -> None:
            daemon = _Daemon(blueprint, network, self.device_ids, slowdown)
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
        self.pace()

    def pace(self) -> Pace:
        with self._calling:
            return self._daemon.call(_Daemon.pace)

    def counters(self, switch: str) -> SwitchCounters:
        # The same cells that P4Runtime serves, at a hundredth of the cost.
        with self._locks[switch], self._calling:
            return self._daemon.call(_Daemon.counters, switch)

    def wipe(self, switch: str) -> SwitchCounters:
        with self._calling:
            return self._daemon.call(_Daemon.wipe, switch)
