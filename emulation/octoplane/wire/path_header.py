"""Everything in front of the BTH, for one path."""

from functools import cache
from struct import Struct
from typing import Final

from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrSegmentRouting
from scapy.layers.l2 import Ether

from octoctl.routing import dscp as classes
from octoctl.routing.paths import ev_plane
from octoctl.routing.usid import containers, mac, nic_address
from octoplane.wire import icrc

HOP_LIMIT: Final = 255
_ECN_CAPABLE: Final = 2
_OUTER: Final = 14
_PORTS: Final = Struct("!HH")


@cache
def _template(segments: int) -> tuple[bytes, Struct]:
    """Scapy's headers for a path with this many SRH segments, and how to fill in a packet."""
    unset = "00:00:00:00:00:00"
    headers = Ether(src=unset, dst=unset) / IPv6(src="::", dst="::", hlim=HOP_LIMIT)
    if segments:
        headers /= IPv6ExtHdrSegmentRouting(addresses=["::"] * segments, segleft=segments)
    inner = IPv6(src="::", dst="::", hlim=HOP_LIMIT) / UDP(chksum=0)
    template = bytes(headers / inner)
    outer_rest = len(template) - _OUTER - 6 - 48
    return template, Struct(f"!14sIH{outer_rest}sIH38sHxx")


class PathHeader:
    """A template with one path's addresses patched in. It makes whole frames.

    A path of more than six uSIDs carries the rest in a reduced SRH.
    """

    __slots__ = ("_ethernet", "_inner", "_inner_at", "_outer", "_pack", "_word", "ev", "plane")

    def __init__(
        self, *, src: int, dst: int, ev: int, usids: tuple[int, ...], udp_port: int
    ) -> None:
        first, *later = (address.to_bytes(16, "big") for address in containers(usids))
        template, layout = _template(len(later))
        source, target = (nic_address(number).to_bytes(16, "big") for number in (src, dst))
        self.ev = ev
        self.plane = ev_plane(ev)
        self._pack = layout.pack
        self._word = 6 << 28 | self.plane
        self._inner_at = inner = len(template) - 48
        own_mac = mac(1 << 32 | self.plane << 24 | src)
        self._ethernet = (mac(usids[0]) << 48 | own_mac).to_bytes(12, "big") + template[12:_OUTER]
        self._outer = template[_OUTER + 6 : _OUTER + 8] + source + first
        if later:
            self._outer += template[_OUTER + 40 : _OUTER + 48] + b"".join(reversed(later))
        self._inner = template[inner + 6 : inner + 8] + source + target
        self._inner += _PORTS.pack(ev & 0xFFFF, udp_port)

    def frame(
        self, dscp: int, transport: bytes, payload: bytes = b"", udp_length: int = 0
    ) -> bytes:
        """`udp_length` overrides the true one, as a trim NACK must."""
        length = 8 + len(transport) + len(payload) + 4
        word = self._word | dscp << 22
        if dscp != classes.CONTROL:
            word |= _ECN_CAPABLE << 20
        inner_at = self._inner_at
        headers = self._pack(
            self._ethernet, word, length + inner_at - _OUTER, self._outer,
            word, length, self._inner, udp_length or length,
        )  # fmt: skip
        headers += transport
        return b"".join((headers, payload, icrc.compute(headers, inner_at, payload)))
