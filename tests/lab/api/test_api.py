import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.utils import rdpcap

import octoplane
from octoctl.p4rt.program import find_compiler, source_directory
from octoplane.wire import layers
from tests.support import SLOWDOWN, on, result_in, write

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "api.md").read_text()
MEGABYTE = os.urandom(1 << 20)


@pytest.fixture
def lab():
    with octoplane.Lab(backend="virtual") as opened:
        yield opened


def written(lab, qp):
    """Write a megabyte, and return the planes that carried it."""
    before = lab.counters()["plane_bytes"]
    target = lab.register(qp.peer.nic, len(MEGABYTE))
    qp.write(lab.register(qp.nic, MEGABYTE), target)
    assert [done.error for done in lab.poll()] == [None]
    assert target.read() == MEGABYTE
    return {plane for plane, n in enumerate(lab.counters()["plane_bytes"]) if n > before[plane]}


def test_the_page_shows_the_examples_and_every_public_name():
    assert all(path.read_text() in PAGE for path in (DOCS / "examples").glob("*.*"))
    for name in octoplane.__all__:
        assert getattr(octoplane, name).__name__ == name
        assert f"`{name}" in PAGE


@pytest.mark.parametrize("backend", on("virtual", "native", "bmv2"))
def test_the_verbs_example(backend):
    command = [sys.executable, DOCS / "examples/verbs.py", backend]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert sorted(lines[:2]) == ["nic0 None None", "nic2 42 None"]
    assert {"DENIED p0-t0-0 p0-t1-0 p0-t0-1", "ASSUMED_BAD p3-t0-0 p3-t1-1 p3-t0-1"} <= set(lines)


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_the_research_example(backend):
    result = octoplane.run(
        DOCS / "examples/research.yaml", backend=backend, slowdown=SLOWDOWN[backend]
    )
    assert result["ok"]


def test_a_users_classes_are_the_ones_that_decide(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import octoplane\n"
        "class Even(octoplane.EvPolicy):\n"
        "    def choose(self, evs, now_ps): return None if evs[0].plane % 2 else evs[0]\n"
        "class Stop(octoplane.CongestionControl):\n"
        "    def on_sack(self, *_): self.window_bytes = 0\n"
    )

    def result(**transport):
        workload = [{"kind": "write", "src": 0, "dst": 2, "size": "2MiB"}]
        return octoplane.run({"transport": transport, "workload": workload}, backend="virtual")

    assert result(ev_policy=f"{tmp_path}/mine.py:Even")["plane_bytes"][1::2] == [0] * 4
    assert result(cc=f"{tmp_path}/mine.py:Stop")["finish_us"] > 20 * result()["finish_us"]
    with pytest.raises(octoplane.InputError, match=r"subclass of octoplane\.EvPolicy"):
        result(ev_policy=f"{tmp_path}/mine.py:Stop")


@pytest.mark.skipif(find_compiler() is None, reason="p4c is not installed")
def test_the_p4_example(tmp_path):
    (tmp_path / "p4src").symlink_to(source_directory())
    script = re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL)[-1]
    alias = f'octoplane() {{ "{sys.executable}" -m octoplane "$@"; }}\n'
    subprocess.run(["sh", "-ec", alias + script], cwd=tmp_path, check=True)
    assert result_in(tmp_path / "marked")["counters"]["ecn_marked"] >= 8192


def test_denied_links_and_ports_carry_nothing_until_allowed(lab):
    lab.deny_link("nic2", "p1-t0-1")
    qp = lab.connect("nic0", "nic2")
    lab.deny_port("nic2", 5)
    lab.sleep("10us")
    assert written(lab, qp) == written(lab, qp.peer) == {0, 2, 3, 4, 6, 7}
    lab.allow_link("nic2", "p1-t0-1")
    lab.allow_port("nic2", 5)
    lab.sleep("10us")
    assert written(lab, qp) == set(range(8))


def test_a_probe_gives_a_round_trip_or_nothing(lab):
    qp = lab.connect("nic0", "nic2")
    ev = qp.evs()[0]
    fault = lab.inject({"kind": "blackhole", "switch": ev.hops[1]})
    assert qp.probe(ev.value) is None
    fault.repair()
    assert qp.probe(ev.value) == pytest.approx(8.1, abs=0.05)


def test_after_100_flaps_every_ev_is_good_again(lab):
    qp = lab.connect("nic0", "nic2")
    flap = {"kind": "link_flap", "link": ["p0-t0-0", "p0-t1-1"], "down": "25us", "up": "50us"}
    lab.inject({**flap, "count": 100})
    source, target = lab.register("nic0", MEGABYTE[: 64 * 1024]), lab.register("nic2", 64 * 1024)
    while lab.now_us < 7500:
        qp.write(source, target)
        assert lab.poll()[0].error is None
    # The EV is held down for ever longer, up to 1.28 ms, so most flaps cost nothing.
    assert 5 < lab.counters()["evs_retired"] < 20
    lab.sleep("1.5ms")
    assert [ev.state for ev in qp.evs()] == ["GOOD"] * 16


def test_a_bad_rkey_fails_in_the_completion_and_misuse_raises(lab):
    qp, source = lab.connect("nic0", "nic2"), lab.register("nic0", b"data")
    write_id = qp.write(source, 0xBAD)
    assert [(done.id, done.error) for done in lab.poll(5)] == [(write_id, "remote access error")]
    for misuse, message in [
        (lambda: qp.write(source, source), "registered on nic0, not on nic2"),
        (lambda: source.read(2, 3), "outside a region of 4"),
        (lambda: qp.deny(7), "0x7 is not an EV"),
        (lambda: lab.inject({"kind": "blackhole"}), "switch is missing"),
        (lambda: lab.sleep(5), "5 has no unit"),
        (lambda: lab.close() or source.read(), "the lab is closed"),
    ]:
        with pytest.raises(octoplane.InputError, match=message):
            misuse()


@pytest.mark.parametrize("transport", ["mrc", "roce"])
def test_each_qp_may_have_its_own_timeout(transport):
    dead = {"kind": "blackhole", "switch": "p0-t0-1"}
    scenario = {"fabric": {"planes": 1}, "transport": transport, "faults": [dead]}
    with octoplane.Lab(scenario, backend="virtual") as lab:
        source, target = lab.register("nic0", b"data"), lab.register("nic2", 4)
        for timeout in ("500us", "2ms"):
            lab.connect("nic0", "nic2", timeout=timeout).write(source, target)
        timeouts = []
        for _ in range(4):
            lab.sleep("530us")
            timeouts.append(lab.counters()["timeouts"])
        # They are rounded up to 524 µs and 2,097 µs.
        assert timeouts == [1, 2, 3, 5]
        with pytest.raises(octoplane.InputError, match="must exceed the round trip"):
            lab.connect("nic0", "nic2", timeout="1us")


@pytest.mark.parametrize("backend", on("virtual", "native"))
@pytest.mark.parametrize(
    ("choice", "message"), [("None", "returned no EV"), ("0", "must return one of the EVs")]
)
def test_a_policy_that_never_gives_an_ev_is_an_input_error(tmp_path, backend, choice, message):
    (plugin := tmp_path / "never.py").write_text(
        "import octoplane\n"
        "class Never(octoplane.EvPolicy):\n"
        f"    def choose(self, evs, now_ps): return {choice}\n"
    )
    scenario = {"transport": {"ev_policy": f"{plugin}:Never"}, "workload": [write("1MiB")]}
    with pytest.raises(octoplane.InputError, match=f"Never.choose {message}"):
        octoplane.run(scenario, backend=backend, slowdown=None if backend == "virtual" else 100)


@pytest.mark.parametrize("transport", [{}, {"trimmed_dscp": 20, "trimmed_lasthop_dscp": 22}])
def test_the_capture_example(tmp_path, transport):
    fabric = {"planes": 1, "link_delay": "10ns"}
    incast = {"kind": "incast", "dst": "nic0", "size": "64KiB"}
    scenario = {"fabric": fabric, "transport": transport, "workload": [incast]}
    counters = octoplane.run(scenario, backend="virtual", out=tmp_path, capture=True)["counters"]
    command = [sys.executable, DOCS / "examples/read_capture.py", tmp_path / "capture.pcapng"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.count("nic0>p0-t0-0 asks for PSN") == counters["trimmed"] > 0
    assert printed.count("resends PSN") == counters["retransmits"]
    reths = [frame[layers.RETH] for frame in rdpcap(str(command[-1])) if layers.RETH in frame]
    assert {reth.dmalen for reth in reths} == {64 * 1024}


def test_the_page_names_every_public_layer_and_only_fields_that_exist():
    assert all(f"`{name}" in PAGE for name in layers.__all__)
    rows = re.findall(r"^\| (`[A-Z].*) \| .* \| (.*) \|$", PAGE.partition("| Layer |")[2], re.M)
    assert len(rows) == 8
    for names, listed in rows:
        classes = [getattr(layers, name) for name in re.findall(r"`(\w+)`", names)]
        fields = {field.name for layer in classes for field in layer.fields_desc}
        assert set(re.findall(r"`(\w+)`", listed)) <= fields
