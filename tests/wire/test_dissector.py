"""The Lua plugin under real tshark, against Scapy's reading of the same frames."""

import os
import random
import shutil
import subprocess
import zlib

import pytest
from scapy.layers.inet import ICMP, IP, TCP, UDP, IPOption_Router_Alert
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether
from scapy.utils import RawPcapNgReader, RawPcapWriter

from octoctl.routing import dscp
from octoplane.cli.commands.dissector import PLUGIN
from octoplane.wire import codes, formats, layers
from octoplane.wire.path_header import PathHeader
from tests.support import octoplane, run

pytestmark = pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")

CONTROL = {
    codes.ACK: [layers.AETH],
    codes.SACK: [layers.SETH, layers.CCState],
    codes.NACK: [layers.NETH],
    codes.PROBE: [layers.PETH],
    codes.ENDPOINT_REQUEST: [layers.ERTH],
    codes.ENDPOINT_RESPONSE: [layers.EETH],
}
HEADERS = [layers.BTH, layers.METH, layers.TSETH, layers.RETH, layers.ImmDt]
HEADERS += [layer for each in CONTROL.values() for layer in each]
FIELDS = {
    f"mrc.{layer().name.lower()}.{field.name}".replace(".bth", ""): (layer, field.name)
    for layer in HEADERS
    for field in layer.fields_desc
    if not field.name.startswith("reserved")
}
FAULTS = ["_ws.malformed", "_ws.lua.error", "mrc.expert.bad_length", "mrc.expert.bad_icrc"]
CLOS_PATH = (0xA300, 0xC301, 0xB307, 0xE302)
ETHERNET = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
# Where a frame's parts start, with an outer header and no SRH.
INNER_AT, UDP_AT, BTH_AT = 54, 94, 102


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "WIRESHARK_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)


def tshark(capture, names, *options, plugin=True):
    """A dict for each frame, of those fields that it has."""
    command = ["tshark", "-n", "-r", capture, "-Tfields", *options, *(f"-e{n}" for n in names)]
    command += [f"-Xlua_script:{PLUGIN}"] if plugin else []
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line for line in done.stderr.splitlines() if "Running as user" not in line] == []
    return [
        {name: value for name, value in zip(names, line.split("\t"), strict=True) if value}
        for line in done.stdout.splitlines()
    ]


def saved(tmp_path, frames, linktype=1, wire_lengths=None):
    path = tmp_path / "frames.pcap"
    with RawPcapWriter(str(path), linktype=linktype) as writer:
        writer.write_header(None)
        for frame, length in zip(frames, wire_lengths or map(len, frames), strict=True):
            writer.write_packet(frame, sec=0, usec=0, wirelen=length)
    return path


def snapped(tmp_path, frames):
    """A capture of each frame at each snap length, and each record's frame and length."""
    cuts = [(frame, length) for frame in frames for length in range(14, len(frame) + 1)]
    held = [frame[:length] for frame, length in cuts]
    return saved(tmp_path, held, wire_lengths=[len(frame) for frame, _ in cuts]), cuts


def framed(transport, payload=b"", *, usids=CLOS_PATH, port=4791, traffic_class=dscp.TRIMMABLE):
    header = PathHeader(src=5, dst=26, ev=0x3C001, usids=usids, udp_port=port)
    return header.frame(traffic_class, transport, payload)


def data(psn=7, **options):
    return framed(formats.data(0xC7, 0, 17, 0, psn, 0, 0, 0, 1, 0, 1, 9000), bytes(256), **options)


def without_outer(frame):
    return frame[:14] + frame[INNER_AT:]


def over_ipv4(frame, **keys):
    """The same packet from its UDP header on, with the ICRC that RoCEv2 has over IPv4."""
    rest, ip = frame[UDP_AT:], IP(src="10.0.0.5", dst="10.0.0.26", flags="DF", proto=17, **keys)
    masked = ip.copy()
    masked.tos, masked.ttl, masked.chksum = 0xFF, 0xFF, 0xFFFF
    covered = bytes(masked / (rest[:6] + b"\xff\xff" + rest[8:12] + b"\xff" + rest[13:]))[:-4]
    icrc = zlib.crc32(b"\xff" * 8 + covered).to_bytes(4, "little")
    return bytes(ETHERNET / ip / (rest[:-4] + icrc))


def trimmed(frame, traffic_class, keep):
    """As a switch leaves it: cut, with a new DSCP and length in the outermost header alone."""
    outermost = Ether(frame[:keep]).payload
    if isinstance(outermost, IP):
        outermost.tos, outermost.len = traffic_class << 2, keep - 14
        return frame[:14] + bytes(outermost)[:20] + frame[34:keep]
    outermost.tc, outermost.plen = traffic_class << 2, keep - INNER_AT
    return frame[:14] + bytes(outermost)[:40] + frame[INNER_AT:keep]


def trim_nack():
    header = PathHeader(src=26, dst=5, ev=0x3C001, usids=CLOS_PATH, udp_port=4791)
    nack = bytes(layers.BTH(opcode=codes.NACK, psn=7, icrc=0))[:12] + bytes(layers.NETH(nack_psn=7))
    return header.frame(dscp.CONTROL, nack, udp_length=4144)


def other_traffic():
    ack = UDP(sport=50000, dport=4791, chksum=0) / bytes.fromhex(
        "1100ffff00000011000000071f00000100000000"
    )
    quic = b"\xc6\0\0\0\1" + bytes(95)
    v6, v4 = IPv6(src="::1"), IP(src="10.0.0.1", dst="10.0.0.2")
    packets = [v6 / ack, v6 / v6 / ack, v4 / ack, v6 / v4 / ack, v4 / v6 / TCP(), v4 / ICMP()]
    packets += [v6 / ICMPv6EchoRequest(), v6 / TCP() / bytes(40), Dot1Q() / v6 / TCP()]
    packets += [v6 / UDP(sport=50000, dport=443) / quic]
    packets += [v4 / UDP(sport=50000, dport=443, chksum=0) / quic]
    packets += [IP(src="10.0.0.1", dst="10.0.0.2", frag=9, proto=17) / data()[UDP_AT:][:40]]
    return [bytes(ETHERNET / packet) for packet in packets]


def random_frame(rng, opcode, ports=(4791, 53)):
    def filled(layer, **fixed):
        widths = {f.name: round(8 * f.sz) for f in layer.fields_desc if f.name != "icrc"}
        values = {name: rng.getrandbits(width) for name, width in widths.items()}
        for name in {"ack_psn_offset", "sack_offset"} & set(values):
            values[name] -= 0x8000
        return layer(**values | fixed)

    timed, payload = rng.getrandbits(1), b""
    stack = CONTROL.get(opcode)
    if stack is None:
        stack = [layers.METH, *[layers.TSETH] * timed, layers.RETH]
        stack += [layers.ImmDt] * (opcode in (0xC9, 0xCB))
        payload = rng.randbytes(rng.randrange(40))
    pad = -len(payload) % 4
    bth = filled(layers.BTH, opcode=opcode, pad=pad, tver=0, ts=timed, icrc=0)
    transport = bytes(bth)[:12] + b"".join(bytes(filled(layer)) for layer in stack)
    usids = tuple(rng.randrange(1, 0x10000) for _ in range(rng.randrange(2, 15)))
    return framed(transport, payload + bytes(pad), usids=usids, port=rng.choice(ports))


def assert_equal_to_scapy(capture, frames):
    rows = tshark(capture, [*FIELDS, *FAULTS, "mrc.ev", "mrc.icrc.status"])
    assert len(rows) == len(frames)
    for row, frame in zip(rows, frames, strict=True):
        udp = Ether(frame)[UDP]
        # Scapy knows MRC by its port.
        start = len(frame) - len(udp.original)
        packet = Ether(frame[: start + 2] + (4791).to_bytes(2, "big") + frame[start + 4 :])
        expected = {
            name: getattr(packet[layer], field)
            for name, (layer, field) in FIELDS.items()
            if layer in packet and getattr(packet[layer], field) is not None
        }
        expected["mrc.ev"] = udp.underlayer.fl << 16 | udp.sport
        if "mrc.icrc" in expected:
            expected["mrc.icrc.status"] = 1
        assert not set(FAULTS) & set(row)
        assert {name: int(value, 0) for name, value in row.items()} == expected
    return rows


def test_every_field_of_every_packet_type_equals_scapys(tmp_path):
    rng = random.Random(1)
    frames = [random_frame(rng, opcode) for opcode in codes.OPCODE_NAMES for _ in range(8)]
    frames += [without_outer(frame) for frame in frames if frame[20] == 41]
    rows = assert_equal_to_scapy(saved(tmp_path, frames), frames)
    assert set(FIELDS) <= {name for row in rows for name in row}


def test_a_run_with_trims_and_faults_reads_cleanly(tmp_path):
    result = run(
        fabric={"planes": 2},
        transport={"mtu": 1024, "queue": 4},
        workload=[{"kind": "incast", "dst": "nic0", "size": "24KiB"}],
        faults=[{"kind": "link_down", "link": ["nic1", "p1-t0-0"], "at": "2us"}],
        directory=tmp_path,
        capture=True,
    )
    capture = tmp_path / "capture.pcapng"
    with RawPcapNgReader(str(capture)) as reader:
        assert_equal_to_scapy(capture, [frame for frame, _ in reader])
    names = ["frame.interface_name", "mrc.trimmed", "mrc.retransmitted", "mrc.hop", "mrc.plane"]
    rows = tshark(capture, names)
    for row in rows:
        far_end = row["frame.interface_name"].partition(">")[2]
        assert far_end.startswith("nic") or row["mrc.hop"].split(",")[0] == far_end
        assert f"p{row['mrc.plane']}-" in row["frame.interface_name"]
    trims = [r for r in rows if "mrc.trimmed" in r and r[names[0]].endswith(">nic0")]
    resent = [r for r in rows if "mrc.retransmitted" in r and r[names[0]].startswith("nic")]
    assert len(trims) == result["counters"]["trimmed"] > 0
    assert len(resent) == result["counters"]["retransmits"]


def test_hops_and_sack_ranges_are_spelt_out(tmp_path):
    bitmap = 0b1011_1001 | 1 << 63
    sack = formats.sack(17, 18, 0, 0, False, 5, 0, 0xFFFFF9, 3, bitmap, 0, 0, 0)
    frames = [framed(sack), data(usids=tuple(range(0x1001, 0x1009)))]
    names = ["mrc.route", "mrc.sack.ranges", "mrc.sack.trigger_psn", "mrc.dst_nic"]
    first, second = tshark(saved(tmp_path, frames), names)
    assert list(first.values()) == [
        "p3-t0-0 > p3-t1-1 > p3-t0-263 > downlink-2",
        "16777212 16777215-1 3 59",
        "16777214",
        "nic26",
    ]
    assert second["mrc.route"] == " > ".join(f"node-100{n}" for n in range(1, 9))


def test_damage_is_flagged_and_never_breaks_the_plugin(tmp_path):
    good, rng = data(), random.Random(2)
    frames = [good[:200] + b"\x01" + good[201:], good[:-8]]
    for opcode in codes.OPCODE_NAMES:
        frame = random_frame(rng, opcode)
        frames += [frame[:length] for length in range(15, len(frame), 3)]
        frames += [frame[:at] + rng.randbytes(1) + frame[at + 1 :] for at in range(14, len(frame))]
    rows = tshark(saved(tmp_path, frames), [*FAULTS, "mrc.icrc.status"])
    assert rows[0]["mrc.icrc.status"] == "0"
    assert "mrc.expert.bad_length" in rows[1]
    assert not [row for row in rows if "_ws.lua.error" in row]


def test_other_traffic_is_left_to_the_stock_dissectors_at_every_snap_length(tmp_path):
    frames = other_traffic()
    capture, cuts = snapped(tmp_path, frames)
    names = ["frame.protocols", "_ws.col.Info", "_ws.expert", "_ws.short", "infiniband.bth.psn"]
    rows = tshark(capture, names)
    assert rows == tshark(capture, names, plugin=False)
    for frame in frames[:4]:
        assert rows[cuts.index((frame, len(frame)))]["infiniband.bth.psn"] == "7"


def test_other_traffic_reads_the_same_between_mrc_frames(tmp_path):
    # The stock dissector stops at an outer header of length 0, and never offers the inner one.
    unfinished = data()[:18] + bytes(2) + data()[20:]
    ours = [data(), without_outer(data()), over_ipv4(data()), unfinished]
    capture = saved(
        tmp_path, [f for other in other_traffic() for mrc in ours for f in (mrc, other)]
    )
    names = ["frame.protocols", "_ws.col.Info"]
    assert tshark(capture, names)[1::2] == tshark(capture, names, plugin=False)[1::2]


def test_mrc_shows_what_was_captured_at_every_snap_length(tmp_path):
    frames = [random_frame(random.Random(4), opcode, [4791]) for opcode in codes.OPCODE_NAMES]
    frames += [data(), trimmed(data(), 20, 138), trim_nack(), data(usids=tuple(range(1, 9)))]
    frames += [without_outer(data()), over_ipv4(data()), trimmed(over_ipv4(data()), 20, 78)]
    capture, cuts = snapped(tmp_path, frames)
    rows = tshark(capture, [*FIELDS, *FAULTS, "mrc.trimmed", "mrc.payload_length"])
    read = dict(zip(cuts, rows, strict=True))
    for (frame, length), row in read.items():
        whole, bth = read[frame, len(frame)], len(frame) - len(Ether(frame)[UDP].original) + 8
        assert not set(FAULTS) & set(row)
        assert row.items() <= whole.items()
        assert ("mrc.opcode" in row) == (length > bth)
        if length >= bth + 12:
            for name in ("mrc.psn", "mrc.trimmed", "mrc.payload_length"):
                assert row.get(name) == whole.get(name)
        assert ("mrc.icrc" in row) == (length == len(frame) and "mrc.trimmed" not in row)


def test_mrc_over_ipv4_has_the_same_fields_and_its_own_icrc(tmp_path):
    rng = random.Random(3)
    frames = [random_frame(rng, opcode) for opcode in codes.OPCODE_NAMES for _ in range(12)]
    frames = [frame for frame in frames if frame[20] == 41]
    names = [name for name in [*FIELDS, *FAULTS, "mrc.icrc.status"] if name != "mrc.icrc"]
    expected = tshark(saved(tmp_path, frames), names)
    assert {int(row["mrc.opcode"], 0) for row in expected} == set(codes.OPCODE_NAMES)
    assert tshark(saved(tmp_path, [over_ipv4(frame) for frame in frames]), names) == expected

    plain = over_ipv4(data())
    routed = ETHERNET / IPv6(src="::1", dst="fcbb:bb00:a300:e302::", nh=4) / plain[14:]
    frames = [plain, over_ipv4(data(), tos=3, options=IPOption_Router_Alert()), bytes(routed)]
    frames += [plain[:99] + b"\1" + plain[100:]]
    names = ["mrc.ip.dst", "mrc.ev", "mrc.plane", "mrc.icrc.status", "mrc.route", "_ws.col.Info"]
    info = "10.0.0.5 > 10.0.0.26 QP 17 Write Middle PSN 7{}, EV 0xc001"
    assert [list(row.values()) for row in tshark(saved(tmp_path, frames), names)] == [
        ["10.0.0.26", "0x0000c001", "1", info.format("")],
        ["10.0.0.26", "0x0000c001", "1", info.format(" [ECN]")],
        ["10.0.0.26", "0x0000c001", "1", "p3-t0-0 > downlink-2", info.format("")],
        ["10.0.0.26", "0x0000c001", "0", info.format(" [bad ICRC]")],
    ]


def test_a_cut_ipv4_packet_on_another_port_takes_the_preference(tmp_path):
    frame = over_ipv4(data(port=5000))
    capture = saved(tmp_path, [frame[:96]], wire_lengths=[len(frame)])
    assert tshark(capture, ["mrc.psn"]) == [{}]
    assert tshark(capture, ["mrc.psn"], "-omrc.udp_port:5000") == [{"mrc.psn": "7"}]


@pytest.mark.parametrize("traffic_class", [dscp.TRIMMED, 20])
def test_a_trim_is_known_in_any_class_with_or_without_an_outer_header(tmp_path, traffic_class):
    frames = []
    for whole in (data(), data(port=5000)):
        for frame, bth in [(whole, BTH_AT), (without_outer(whole), 62), (over_ipv4(whole), 42)]:
            # Switches may keep the headers up to the TSETH, all of them, or some payload too.
            frames += [trimmed(frame, traffic_class, bth + kept) for kept in (20, 36, 100)]
        frames.append(without_outer(trimmed(whole, traffic_class, BTH_AT + 36)))
    rows = tshark(saved(tmp_path, frames), [*FAULTS, "mrc.trimmed", "mrc.payload_length"])
    assert rows == [{"mrc.trimmed": "1", "mrc.payload_length": "256"}] * len(frames)


def test_the_last_hops_class_is_a_preference(tmp_path):
    capture = saved(tmp_path, [trimmed(data(), each, 138) for each in (20, 22)] + [trim_nack()])
    rows = tshark(capture, ["_ws.col.Info"], "-omrc.lasthop_dscp:22")
    assert [row["_ws.col.Info"].partition(" PSN 7")[2] for row in rows] == [
        f"{tag}, plane 3 path 1" for tag in (" [trimmed]", " [trimmed, last hop]", "")
    ]


@pytest.mark.parametrize(
    ("linktype", "header"),
    [
        (1, ETHERNET / Dot1AD() / Dot1Q(type=0x86DD)),
        (113, CookedLinux(lladdrtype=1, proto=0x86DD)),
        (276, CookedLinuxV2(lladdrtype=1, proto=0x86DD)),
        (101, b""),
    ],
    ids=["vlan", "cooked", "cooked-v2", "raw"],
)
def test_mrc_is_found_under_other_link_headers(tmp_path, linktype, header):
    frames = [data(), without_outer(data()), trimmed(data(), 20, 138), other_traffic()[0]]
    names = ["mrc.route", "mrc.trimmed", "mrc.icrc.status", "_ws.col.Protocol", "_ws.col.Info"]
    expected = tshark(saved(tmp_path, frames), names)
    capture = saved(tmp_path, [bytes(header) + frame[14:] for frame in frames], linktype)
    assert tshark(capture, names) == expected


def test_installing_gives_the_plugin_and_the_colours_and_keeps_changes(tmp_path):
    assert octoplane("dissector").stdout == f"{PLUGIN}\n"
    assert octoplane("dissector", "--install").returncode == 0
    capture = saved(tmp_path, [data(), data(8, traffic_class=dscp.TRIMMED)])
    names = ["mrc.psn", "frame.coloring_rule.name"]
    # Naming the plugin as well must not load it twice.
    for plugin in {os.geteuid() == 0, True}:
        rows = tshark(capture, names, "-CMRC", "--color", plugin=plugin)
        assert [list(row.values()) for row in rows] == [["7", "Data"], ["8", "Trimmed"]]
    colours = tmp_path / ".config/wireshark/profiles/MRC/colorfilters"
    colours.write_text("# mine\n")
    assert "kept your colorfilters" in octoplane("dissector", "--install").stdout
    assert colours.read_text() == "# mine\n"
