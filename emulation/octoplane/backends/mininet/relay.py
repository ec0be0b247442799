"""The engine that holds a lab's cables, and on `native` its switches too."""

import socket
from collections.abc import Callable
from typing import Any

from octoplane.backends.mininet.clock import SlowClock, slack
from octoplane.backends.mininet.config import MininetConfig
from octoplane.backends.mininet.network import Network
from octoplane.backends.mininet.processes import in_network_of
from octoplane.backends.wiring import lay_out
from octoplane.dataplane.engine.core import Engine, Pace
from octoplane.dataplane.engine.tap import Tap
from octoplane.dataplane.switch.device import Device

_RING_FRAMES = 2048


class Relay:
    """Carries frames between interfaces, as the cables would.

    `timed_dscp` is the class of frames whose time in a switch process counts as lateness.
    """

    def __init__(self, config: MininetConfig, network: Network, timed_dscp: int = -1) -> None:
        lab_config = config.lab_config
        self._fabric = fabric = lab_config.fabric
        self._timed_dscp = timed_dscp
        self._engine = engine = Engine(lab_config.seed, config.capture_fd)
        inside = fabric.switches if config.kind == "native" else ()
        self.devices = {switch: Device(engine) for switch in inside}
        with in_network_of(network.cables_pid):
            self._tap = Tap(_RING_FRAMES)
            ifindices = [socket.if_nametoindex(network.cable_interface(w)) for w in fabric.wires]
        lay_out(engine, lab_config, self.devices, ifindices)

    def start(self, clock: SlowClock) -> None:
        allowed = slack(self._fabric, clock.slowdown)
        # A switch outside the engine reads no stamp, so its frames cannot wait for a batch.
        nap_ps = allowed.nap_ps // 2 if self.devices else 0
        self._tap.set_clock(*clock)
        self._engine.start(self._tap, allowed.relay_lag_ps, nap_ps, self._timed_dscp)

    def apply(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
        return function(self._engine, *args, **kwargs)

    def pace(self) -> Pace:
        return self._engine.pace()
