"""The Lua plugin under real tshark, against Scapy's reading of the same frames."""

import os
import random
import shutil
import subprocess

import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import ICMPv6EchoRequest, IPv6
from scapy.layers.l2 import Ether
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


def saved(tmp_path, frames):
    path = tmp_path / "frames.pcap"
    with RawPcapWriter(str(path), linktype=1) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def framed(transport, payload=b"", *, usids=CLOS_PATH, port=4791, traffic_class=dscp.TRIMMABLE):
    header = PathHeader(src=5, dst=26, ev=0x3C001, usids=usids, udp_port=port)
    return header.frame(traffic_class, transport, payload)


def data(psn=7, **options):
    return framed(formats.data(0xC7, 0, 17, 0, psn, 0, 0, 0, 1, 0, 1, 9000), bytes(256), **options)


def random_frame(rng, opcode):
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
    return framed(transport, payload + bytes(pad), usids=usids, port=rng.choice([4791, 53]))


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
    frames += [frame[:14] + frame[54:] for frame in frames if frame[20] == 41]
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
    trimmed = [r for r in rows if "mrc.trimmed" in r and r[names[0]].endswith(">nic0")]
    resent = [r for r in rows if "mrc.retransmitted" in r and r[names[0]].startswith("nic")]
    assert len(trimmed) == result["counters"]["trimmed"] > 0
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


def test_other_traffic_is_left_to_the_stock_dissectors(tmp_path):
    ethernet, ip = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02"), IPv6(src="::1")
    roce = UDP(sport=50000, dport=4791, chksum=0) / bytes.fromhex(
        "1100ffff00000011000000071f00000100000000"
    )
    quic = UDP(sport=50000, dport=443) / (b"\xc6" + bytes(99))
    packets = [ip / roce, ip / ip / roce, ip / quic, ip / ICMPv6EchoRequest()]
    capture = saved(tmp_path, [bytes(ethernet / packet) for packet in packets])
    names = ["infiniband.bth.psn", "udp.dstport", "icmpv6.type", "ipv6.src", "_ws.malformed"]
    rows = tshark(capture, [*names, "mrc.psn"])
    assert rows == tshark(capture, names, plugin=False)
    assert rows[0]["infiniband.bth.psn"] == rows[1]["infiniband.bth.psn"] == "7"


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
