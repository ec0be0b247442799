"""Hosts, switches and cables of a live lab."""

import io
import os
import shutil
import subprocess
from ipaddress import IPv6Address

import pytest
from scapy.utils import RawPcapNgReader

from octoplane.lab.live.client import ask
from tests.lab.live.labs import LINK, as_json, bad_evs, lab_up, let_pass, said, status, until
from tests.support import OCTOPLANE, on

ROUTE = """
route = table_entry["next_hop"]()
route.match["sid"] = "0xfcbbbb00c001"
"""


@pytest.mark.parametrize("backend", on("native", "bmv2"))
def test_mrc_goes_round_a_route_deleted_in_the_shell(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with lab_up(tmp_path, backend):
        assert "nic1-eth1" in said("exec", "nic1", "ip", "-br", "link")
        assert said("exec", "p0-t0-0", "pwd; exit 1", status=1) == f"{tmp_path}\n"
        count = 'print("sent", sum(c.packet_count for c in counter_entry["port_tx"].read()) > 0)\n'
        assert "sent True" in said("shell", "p0-t0-0", input=f"{ROUTE}route.delete()\n{count}")
        until(lambda: (0, 1) in bad_evs())
        rounds = status()["rounds"]
        until(lambda: status()["rounds"] > rounds)

        # A reboot brings the route back, even with a shell still open.
        command = [*OCTOPLANE, "shell", "p0-t0-0"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
            assert any(b"Welcome" in line for line in shell.stdout)
            said("reboot", "p0-t0-0", "--for", "5us")
            let_pass(10)
            until(lambda: not bad_evs())
            assert "no transfer failed" in said("down")


@pytest.mark.parametrize("backend", on("native", "bmv2"))
def test_a_switch_shows_its_traffic_on_its_interfaces(backend, tmp_path):
    def received_bytes():
        table = said("exec", "p0-t1-0", "cat", "/proc/net/dev")
        return int(table.split("p0-t1-0-eth0:")[1].split()[0])

    with lab_up(tmp_path, backend):
        before = received_bytes()
        until(lambda: received_bytes() > before + 4096)


def frames(data):
    return [frame for frame, _ in RawPcapNgReader(io.BytesIO(data))]


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_a_capture_shows_the_address_that_trace_gives(backend, tmp_path):
    with lab_up(tmp_path, backend):
        data = subprocess.check_output([*OCTOPLANE, "capture", *LINK, "-c", "40"])
        hop = as_json("trace", "nic0", "nic1", "--ev", "0xc001")["hops"][1]
        assert [hop["from"], hop["to"]] == LINK
        assert len(frames(data)) == 40
        addresses = {str(IPv6Address(frame[38:54])) for frame in frames(data) if len(frame) > 4096}
        assert addresses == {hop["address"]}

        said("capture", *LINK, "-w", "small.pcapng", "--limit", "50KiB")
        saved = (tmp_path / "small.pcapng").read_bytes()
        assert 45 << 10 < len(saved) <= 50 << 10
        assert "exists" in said("capture", *LINK, "-w", "small.pcapng", status=2)
        assert "did you mean" in said("capture", "p0-t0-0", "p0-t1-11", "-w", "no", status=2)
        assert not (tmp_path / "no").exists()


def test_a_reader_that_stalls_does_not_stop_the_lab(tmp_path):
    with lab_up(tmp_path):
        with subprocess.Popen([*OCTOPLANE, "capture", *LINK], stdout=subprocess.PIPE) as reader:
            reader.stdout.read(100)
            rounds = status()["rounds"]
            until(lambda: status()["rounds"] > rounds + 10)
            reader.kill()
        assert ask("default", "status")["ok"]


@pytest.mark.skipif(not shutil.which("tshark"), reason="tshark is not installed")
def test_tshark_lists_a_link_and_captures_from_it(tmp_path, monkeypatch):
    # Wireshark ignores a root user's own extcap folder.
    as_user = [] if os.geteuid() else ["unshare", "--map-user=1000", "--map-group=1000"]
    if subprocess.run([*as_user, "true"], capture_output=True).returncode:
        pytest.skip("root cannot become an ordinary user here")
    with lab_up(tmp_path):
        monkeypatch.setenv("HOME", str(tmp_path))
        monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
        said("extcap")
        interface = "+".join(["octoplane", "default", *LINK])
        options = ["-c", "30", "-T", "fields", "-e", "frame.interface_name"]
        done = subprocess.run(
            [*as_user, "tshark", "-i", interface, *options], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert len(done.stdout.split()) == 30
        assert "p0-t0-0>p0-t1-1" in done.stdout.split()
        listed = subprocess.run([*as_user, "tshark", "-D"], capture_output=True, text=True)
        assert "Octoplane default: p0-t0-0 - p0-t1-1" in listed.stdout
