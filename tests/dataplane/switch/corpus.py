"""A seeded corpus of valid and malformed frames, and the switch that they are sent to.

BMv2's `random` takes no seed and its queues depend on timing, so each port's thresholds
make its outcome certain: 0 forwards, 1 marks, 2 trims, 3 is full, and 4 has no settings.
"""

import random

from octoctl.p4rt.entry import Match, TableEntry
from octoctl.routing import dscp
from octoctl.routing.usid import mac, nic_address, sid
from octoplane.transports.roce.frames import WRITE_MIDDLE, Framer
from octoplane.wire import formats
from octoplane.wire.path_header import PathHeader

PORTS = 5
OWN = 0xA000
NEXT = [0xC000 + port for port in range(PORTS)]
CLASSES = [0, dscp.NO_TRIM, dscp.TRIMMABLE, dscp.TRIMMABLE_RETX, dscp.TRIMMED, dscp.CONTROL]


def entry(table, key, action, *params):
    return TableEntry(table, (Match(key),), action, params)


ENTRIES = [
    entry("local_sid", sid(OWN), "accept_sid"),
    *(entry("next_hop", sid(n), "forward", port, mac(n)) for port, n in enumerate(NEXT)),
    *(entry("traffic_class", n, "control_class") for n in (dscp.CONTROL, dscp.TRIMMED)),
    entry("trimmed_class", dscp.TRIMMED, "trimmed_queue", 1000),
    entry("trimmed_class", dscp.TRIMMED_LASTHOP, "trimmed_queue", 1000),
    *(entry("traffic_class", n, "data_class", 1) for n in (dscp.TRIMMABLE, dscp.TRIMMABLE_RETX)),
    entry("queue_limits", 0, "set_limits", 28, 1000, 1000, dscp.TRIMMED),
    entry("queue_limits", 1, "set_limits", 28, 1000, 1000, dscp.TRIMMED),
    entry("queue_limits", 2, "set_limits", 0, 1000, 1000, dscp.TRIMMED_LASTHOP),
    entry("queue_limits", 3, "set_limits", 0, 0, 1000, dscp.TRIMMED),
    entry("ecn_ramp", 0, "set_ramp", 7, 22),
    entry("ecn_ramp", 1, "set_ramp", 0, 0),
    # NICs 1 to 3 hash over all the ports, over three, and over more members than there are.
    # NIC 4 is unreachable, and NIC 5 unknown.
    entry("route", nic_address(1), "set_group", 7, PORTS, 0x9E3779B1),
    entry("route", nic_address(2), "set_group", 7, 3, 0xFFFFFFFF),
    entry("route", nic_address(3), "set_group", 7, PORTS + 2, 1),
    entry("route", nic_address(4), "unreachable"),
    *(
        TableEntry("ecmp_member", (Match(7), Match(port)), "route_to", (port, mac(n)))
        for port, n in enumerate(NEXT)
    ),
]


def frame(usids, traffic_class=dscp.TRIMMABLE, payload=bytes(64), psn=1):
    header = PathHeader(src=0, dst=1, ev=0xC000, usids=tuple(usids), udp_port=4791)
    return header.frame(traffic_class, formats.data(0xC7, 0, 17, 0, psn, *[1] * 7), payload)


def _valid(rng):
    tail = [rng.randrange(1, 0x10000) for _ in range(rng.choice([0, 2, 4, 5, 11, 20]))]
    payload = rng.randbytes(4096 if rng.random() < 0.01 else rng.choice([0, 4, 24]))
    hop = rng.choice([*NEXT, *NEXT, 0xBAD])
    if rng.random() < 0.25:  # The last uSID of its container, so the SRH gives the next.
        usids = [OWN, 0, 0, 0, 0, 0, hop, *tail]
    else:
        usids = [rng.choice([OWN] * 15 + [0xA001]), hop, *tail]
    return frame(usids, rng.choice(CLASSES), payload, rng.randrange(1 << 24))


def roce_framer(dst=1, source_port=0xC000, src=0):
    return Framer(src=src, dst=dst, peer_qp=17, source_port=source_port, plane=0, gateway=OWN)


def _roce(rng):
    dst = rng.choice([1, 1, 1, 2, 2, 3, 3, 4, 5])
    framer = roce_framer(dst, rng.randrange(1 << 16), rng.randrange(1000))
    data = framer.data(WRITE_MIDDLE, rng.randrange(1 << 24), False, rng.randbytes(8))
    return rng.choice([data, data, data, framer.ack(1, 0x1F, 1), framer.cnp()])


def _damaged(rng, make=_valid):
    data = bytearray(make(rng))
    choice = rng.randrange(5)
    if choice == 0:
        del data[rng.randrange(14, min(len(data), 160)) :]
    elif choice == 1:
        data[21] = rng.choice([0, 1, 2])  # hop limit
    elif choice == 2:
        data += bytes(rng.randrange(1, 30))
    else:  # EtherType, version, lengths, next header and the SRH's own fields
        position = rng.choice([12, 14, 15, 18, 19, 20, 54, 55, 56, 57, 58])
        data[position] = rng.choice([0, 1, 2, 3, 43, 255, rng.randrange(256)])
    return bytes(data)


def frames():
    """Each as (ingress port, frame)."""
    rng = random.Random(2025)
    mrc = [(rng.randrange(PORTS), rng.choice([_valid, _damaged])(rng)) for _ in range(500)]
    roce = [_damaged(rng, _roce) if n % 3 == 0 else _roce(rng) for n in range(200)]
    return mrc + [(rng.randrange(PORTS), data) for data in roce]
