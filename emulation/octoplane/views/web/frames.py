"""Frames: the whole state of a fabric at one sample, from samples that give only changes."""

from typing import Any, NamedTuple

from octoplane.records.event_log import Event
from octoplane.runtime.detail import MAX_QPS

Json = dict[str, Any]

_PORT_COUNTERS = ("queued", "marked", "trimmed")


class Grid(NamedTuple):
    """A QP's EVs, as (plane, path), and the first letter of the state of each."""

    src: str
    dst: str
    qp: int
    evs: tuple[tuple[int, int], ...]
    states: str


class Frame(NamedTuple):
    """`totals` feed the chart. `wires` is None if the fabric is not drawn."""

    totals: Json
    wires: Json | None
    grids: tuple[Grid, ...]


class Framer:
    def __init__(self, topology: Event) -> None:
        self._planes = topology["planes"]
        self._wires: list[list[Any]] = topology.get("wires", [])
        self._nics = {node["name"] for node in topology.get("nodes", []) if node["role"] == "nic"}
        self._switches: Json = {}
        self._grids: dict[tuple[str, int], Grid] = {}
        self._rewired: dict[int, str] = {}

    def first(self, t_us: float) -> Frame:
        nothing = {"retransmits": 0, "trimmed": 0, "ecn_marked": 0}
        zeros = {"plane_bytes": [0] * self._planes, "wire_bytes": [0] * len(self._wires)}
        return self.frame({"t_us": t_us, **nothing, **zeros})

    def rewire(self, event: Event) -> None:
        if self._wires:
            ends = (link.removeprefix(f"{self._wires[wire][0]}>") for wire, link in
                    zip(event["wires"], event["links"], strict=True))  # fmt: skip
            self._rewired = self._rewired | dict(zip(event["wires"], ends, strict=True))

    def disconnect(self, event: Event) -> None:
        self._grids.pop((event["src"], event["src_qp"]), None)

    def wants(self, sample: Event) -> bool:
        """A large fabric has its wires in only some of its samples."""
        return not self._wires or "wire_bytes" in sample

    def frame(self, sample: Event) -> Frame:
        self._switches.update(sample.get("switches", {}))
        for qp in sample.get("evs", ()):
            self._grids[qp["src"], qp["qp"]] = Grid(
                qp["src"],
                qp["dst"],
                qp["qp"],
                tuple((plane, path) for plane, path, _ in qp["states"]),
                "".join(state[0] for _, _, state in qp["states"]),
            )
        while len(self._grids) > MAX_QPS:
            del self._grids[next(iter(self._grids))]
        wires = self._by_wire(sample["wire_bytes"]) if self._wires else None
        totals = {
            "t": sample["t_us"],
            "planes": sample["plane_bytes"],
            "retransmits": sample["retransmits"],
            "trimmed": sample["trimmed"],
            "marked": sample["ecn_marked"],
            "queue": max(wires["queued"].values(), default=0) if wires else None,
        }
        return Frame(totals, wires, tuple(self._grids.values()))

    def _by_wire(self, wire_bytes: list[int]) -> Json:
        """`packets` is what the sending switch counted or, after a NIC, the receiving one.
        The other counters are mostly zero, so they are kept by wire number."""
        packets = []
        sparse: dict[str, dict[int, int]] = {name: {} for name in _PORT_COUNTERS}
        for index, (src, src_port, dst, dst_port, _) in enumerate(self._wires):
            if (sender := self._switches.get(src)) is None:
                receiver = self._switches.get(dst) if src in self._nics else None
                packets.append(receiver["rx"][dst_port] if receiver else 0)
                continue
            packets.append(sender["tx"][src_port])
            for name, values in sparse.items():
                if value := sender[name][src_port]:
                    values[index] = value
        return {"bytes": wire_bytes, "packets": packets, "rewired": self._rewired, **sparse}
