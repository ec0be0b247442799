"""`kind: mrc`. Settings left out are derived from the fabric's bandwidth and delay."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from octoctl.errors import InputError
from octoctl.routing.tables import QueuePolicy
from octoctl.topology.fabric import Fabric
from octoctl.units import serialisation_ps
from octoplane.mrc.congestion import CongestionControl, PathProfile
from octoplane.mrc.ev_policy import EvPolicy
from octoplane.mrc.nscc import Nscc
from octoplane.mrc.options import TIMEOUT_UNIT_PS, UNLIMITED_RETRIES, MrcOptions
from octoplane.mrc.rotation import Rotation
from octoplane.mrc.transport import MrcTransport
from octoplane.scenario.fields import AS_WHOLE, Duration, Size, Whole, written
from octoplane.scenario.plugin import Plugin
from octoplane.scenario.transports import TransportSpec
from octoplane.wire.codes import UDP_PORT
from octoplane.wire.formats import DATA_OVERHEAD_BYTES

_MOST_PACKETS = 100_000
_LEAST_QUEUE_PACKETS = 8
_CLOS_QUEUES = 3
_CONTROLLERS: dict[str, type[Nscc | CongestionControl]] = {"nscc": Nscc, "none": CongestionControl}


def _power_of_two(mtu: int) -> int:
    if mtu not in (256, 512, 1024, 2048, 4096):
        raise ValueError("must be 256, 512, 1024, 2048 or 4096 bytes")
    return mtu


Mtu = Annotated[Size, AfterValidator(_power_of_two)]
Packets = Annotated[int, Field(ge=1, le=_MOST_PACKETS), AS_WHOLE]
Threshold = Annotated[int, Field(ge=0, le=_MOST_PACKETS), AS_WHOLE]


class MrcSpec(TransportSpec):
    """MRC. `window`, `queue`, `ecn_min` and `ecn_max` count packets."""

    kind: Literal["mrc"] = "mrc"
    cc: str = "nscc"
    ev_policy: str = "spray"
    evs: Whole = Field(default=MrcOptions.evs, ge=1, le=4096)
    mtu: Mtu = MrcOptions.mtu
    window: Packets | None = None
    trimming: bool = True
    queue: Packets | None = None
    ecn_min: Threshold | None = None
    ecn_max: Packets | None = None
    timeout: Duration | None = None
    linear_retries: Whole = Field(default=MrcOptions.linear_retries, ge=0, le=7)
    # The specification's 25 means "for ever", and a run must end.
    exponential_retries: Whole = Field(
        default=MrcOptions.exponential_retries, ge=0, lt=UNLIMITED_RETRIES
    )
    probe_interval: Duration = written("20us")
    probe_successes: Whole = Field(default=MrcOptions.probe_successes, ge=1, le=100)
    mpr: Whole = Field(default=MrcOptions.mpr, ge=1, le=128)
    sack_every: Whole = Field(default=MrcOptions.sack_every, ge=1, le=32)
    max_immediates: Whole = Field(default=MrcOptions.max_immediates, ge=1, le=65535)
    udp_port: Whole = Field(default=UDP_PORT, ge=1, le=65535)

    @property
    def runs_user_code(self) -> bool:
        return ":" in self.cc + self.ev_policy

    def build(self, fabric: Fabric, directory: Path) -> MrcTransport:
        frame_bytes = self.mtu + DATA_OVERHEAD_BYTES
        round_trip_ps = fabric.longest_round_trip_ps(frame_bytes)
        packet_ps = serialisation_ps(frame_bytes, fabric.ports(fabric.nics[0])[0].rate_bps)
        queues = self._queues(math.ceil(round_trip_ps / packet_ps))
        queues_on_path = fabric.longest_path_hops() - 1
        queue_ps = queues.depth * packet_ps
        # The default outlasts full queues all along the longest path.
        wanted_ps = self.timeout or 1.5 * (round_trip_ps + queues_on_path * queue_ps)
        if wanted_ps <= round_trip_ps:
            raise InputError(f"timeout must exceed the round trip of {round_trip_ps / 1e6:.3g}us")
        exponent = math.ceil(math.log2(wanted_ps / TIMEOUT_UNIT_PS))
        options = MrcOptions(
            mtu=self.mtu,
            evs=self.evs,
            congestion_control=self._controller(directory),
            ev_policy=self._policy(directory),
            window_packets=self.window,
            mpr=self.mpr,
            sack_every=self.sack_every,
            timeout_ps=TIMEOUT_UNIT_PS << max(exponent, 0 if self.timeout else 6),
            linear_retries=self.linear_retries,
            exponential_retries=self.exponential_retries,
            probe_interval_ps=self.probe_interval,
            probe_successes=self.probe_successes,
            max_immediates=self.max_immediates,
            trimming=self.trimming,
            fabric_rtt_ps=round_trip_ps,
            queue_ps=queue_ps * max(_CLOS_QUEUES, queues_on_path) // _CLOS_QUEUES,
        )
        return MrcTransport(options, queues, self.udp_port)

    def _queues(self, bdp_packets: int) -> QueuePolicy:
        depth = self.queue or min(max(_LEAST_QUEUE_PACKETS, bdp_packets), _MOST_PACKETS)
        ecn_max = self.ecn_max or max(round(0.8 * depth), (self.ecn_min or 0) + 1)
        ecn_min = min(round(0.2 * depth), ecn_max - 1) if self.ecn_min is None else self.ecn_min
        if ecn_min >= ecn_max:
            raise InputError(f"ecn_min ({ecn_min}) must be below ecn_max ({ecn_max})")
        return QueuePolicy(depth, self.trimming, ecn_min, ecn_max)

    def _controller(self, directory: Path) -> Callable[[PathProfile], Nscc | CongestionControl]:
        return _CONTROLLERS.get(self.cc.lower()) or Plugin.find(
            self.cc, directory, CongestionControl
        )

    def _policy(self, directory: Path) -> Callable[[], Rotation | EvPolicy]:
        if self.ev_policy.lower() == "spray":
            return Rotation
        return Plugin.find(self.ev_policy, directory, EvPolicy)
