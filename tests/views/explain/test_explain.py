"""`octoplane explain`, on runs whose faults are known."""

import io
import json
import shutil
import struct

import pytest

from octoctl.model.errors import InputError
from octoplane.lab.replay import replay
from octoplane.views.explain import explanation
from octoplane.views.explain.explanation import overview
from octoplane.views.explain.pcapng import PACKET, read_blocks, read_capture
from tests.support import events_of, octoplane, on, run, write

CUT = {"at": "10us", "kind": "link_down", "link": ["p0-t1-1", "p0-t0-1"], "for": "30us"}


def explain(directory, psn, flow):
    return explanation.explain(directory, psn, flow, replay)


def text_of(directory, psn, flow=None):
    told = explain(directory, psn, flow)
    return "\n".join([*(line.text for line in told.lines), *told.remarks])


def assert_in_order(text, *phrases):
    for phrase in phrases:
        assert phrase in text
        text = text[text.index(phrase) + len(phrase) :]


def without_capture(directory, target):
    return shutil.copytree(directory, target / "run", ignore=shutil.ignore_patterns("*.pcapng"))


def with_frames_changed(directory, target, change):
    """A copy of a run. Each frame keeps its length on the wire, as under a snap length."""
    copy = without_capture(directory, target)
    with (directory / "capture.pcapng").open("rb") as old:
        blocks = list(read_blocks(old, "capture"))
    with (copy / "capture.pcapng").open("wb") as new:
        for kind, block in blocks:
            if kind == PACKET:
                frame = change(block[28 : 28 + struct.unpack_from("<I", block, 20)[0]])
                body = block[8:20] + struct.pack("<I", len(frame)) + block[24:28] + frame
                body += bytes(-len(body) % 4)
                size = struct.pack("<I", len(body) + 12)
                block = block[:4] + size + body + size
            new.write(block)
    return copy


@pytest.fixture(scope="module")
def trim(tmp_path_factory):
    """A run, and the PSN and the flow of a packet that its last hop trimmed."""
    directory = tmp_path_factory.mktemp("trim")
    result = run(
        fabric={"planes": 1},
        transport={"queue": 4},
        workload=[{"kind": "incast", "dst": "nic0", "size": "64KiB"}],
        directory=directory,
        capture=True,
    )
    resend = events_of(result, "retransmit", cause="TRIMMED_LASTHOP")[0]
    return directory, resend["psn"], f"{resend['nic']}:nic0"


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cut")
    workload = [write("8KiB", "nic1", "nic0"), write("3MiB")]
    keys = {"fabric": {"planes": 2}, "workload": workload, "faults": [CUT]}
    result = run(seed=5, directory=directory, capture=True, **keys)
    return directory, events_of(result, "lost")[0]["psn"]


def test_a_lost_packet_is_followed_to_its_resend_and_its_evs_return(cut):
    assert_in_order(
        text_of(*cut),
        "nic0 sends it (Write Middle, 4,238 bytes) on EV 0xc001 (plane 0, path 1)",
        "nic0 → p0-t0-0",
        "p0-t0-0 → p0-t1-1",
        "lost on p0-t1-1 → p0-t0-1: link_down",
        "retires EV 0xc001",
        "sends copy 2",
        "because",
        "→ nic2",
        "nic2 answers with a SACK",
        "takes EV 0xc001 (plane 0, path 1) into use as GOOD (cause: probes answered)",
    )


def test_a_replay_tells_the_same_story_and_leaves_the_folder_alone(cut, tmp_path):
    directory, psn = cut
    bare = without_capture(directory, tmp_path)
    before = sorted(bare.iterdir())
    assert explain(bare, psn, None) == explain(directory, psn, None)
    assert sorted(bare.iterdir()) == before


@pytest.mark.parametrize(
    ("file", "old", "new", "reason"),
    [
        ("scenario.yaml", "10us", "12us", "a replay gave other events"),
        ("scenario.yaml", "size: 8KiB", "file: gone.bin", "looked for in the current folder"),
        ("events.jsonl", '"virtual"', '"native"', "only a run on the virtual back end"),
    ],
)
def test_with_no_faithful_replay_the_log_alone_speaks(cut, tmp_path, file, old, new, reason):
    bare = without_capture(cut[0], tmp_path)
    (bare / file).write_text((bare / file).read_text().replace(old, new))
    text = text_of(bare, cut[1])
    assert_in_order(text, "lost on p0-t1-1", "resends it", "now on EV", reason, "--capture")
    assert "nic0 → p0-t0-0" not in text


@pytest.mark.parametrize("backend", on("virtual", "native"))
def test_a_trim_is_placed_at_its_switch(backend, tmp_path):
    result = run(
        backend=backend,
        fabric={"planes": 1},
        transport={"queue": 4},
        workload=[{"kind": "incast", "dst": "nic0", "size": "256KiB"}],
        directory=tmp_path,
        capture=True,
    )
    resend = events_of(result, "retransmit", cause="TRIMMED_LASTHOP")[0]
    assert_in_order(
        text_of(tmp_path, resend["psn"], f"{resend['nic']}:nic0"),
        "p0-t0-0 trims it to 138 bytes: its last-hop queue to nic0 is full",
        "nic0 answers with a NACK (TRIMMED_LASTHOP)",
        "because a NACK said that the last hop had trimmed it",
    )


@pytest.mark.parametrize("traffic_class", [20, 40])
def test_a_trim_is_known_whatever_the_classes(trim, tmp_path, traffic_class):
    def reclassed(frame):
        word = int.from_bytes(frame[14:16]) & 0xF03F | traffic_class << 6
        return frame[:14] + word.to_bytes(2) + frame[16:]

    directory, *packet = trim
    text = text_of(with_frames_changed(directory, tmp_path, reclassed), *packet)
    assert "trims it to 138 bytes: its last-hop queue" in text
    assert text == text_of(*trim)


def test_every_snap_length_gives_a_true_story_and_says_what_it_hides(trim, tmp_path):
    directory, *packet = trim
    whole = text_of(*trim)
    sent = [line for line in whole.splitlines() if " answers " not in line and "skips" not in line]
    for length in range(1, 160):
        run = with_frames_changed(directory, tmp_path / str(length), lambda f, n=length: f[:n])
        log = run / "events.jsonl"
        log.write_text(log.read_text().replace('"virtual"', '"native"'))
        text = text_of(run, *packet)
        if length < 114:
            assert f"log alone: the capture's snap length of {length} bytes cuts off" in text
        elif length < 150:
            assert_in_order(text, *sent, f"snap length of {length} bytes cuts the receiver's")
        else:
            assert text == whole


def test_a_capture_cut_before_the_psns_gives_way_to_a_replay(trim, tmp_path):
    directory, *packet = trim
    short = with_frames_changed(directory, tmp_path, lambda frame: frame[:96])
    assert text_of(short, *packet) == text_of(*trim)


def test_a_mark_and_a_queue_drop_are_placed_at_their_switch(tmp_path):
    result = run(
        fabric={"planes": 1, "t1": 1},
        transport={"queue": 8, "trimming": False},
        workload=[write("128KiB"), write("128KiB", "nic1", "nic3")],
        directory=tmp_path,
        capture=True,
    )
    resend = events_of(result, "retransmit", nic="nic1")[0]
    assert "never leaves p0-t0-0" in text_of(tmp_path, resend["psn"], "nic1:nic3")
    stories = "".join(text_of(tmp_path, psn, "nic0:nic2") for psn in range(16))
    assert_in_order(stories, "p0-t0-0 marks it with ECN", "echoes an ECN mark", "skips EV 0xc000")


def test_flows_are_chosen_by_name_or_position(cut):
    directory, psn = cut
    assert "Other flows, for --flow: nic0:nic2:18" in text_of(directory, 0)
    for name in ("nic0:nic2", "NIC0->nic2", "0:2:18", "1"):
        assert explain(directory, 0, name).flow == ("nic0", "nic2", 18, 17)
    assert f"lost to link_down p0-t1-1 - p0-t0-1: --psn {psn}," in "".join(
        overview(directory, None)
    )


def test_bad_input_is_named(cut, tmp_path):
    directory, _ = cut
    with pytest.raises(InputError, match="the highest is 767"):
        explain(directory, 768, None)
    with pytest.raises(InputError, match="this run has nic1:nic0:17, nic0:nic2:18"):
        explain(directory, 0, "nic0:nic3")
    done = octoplane("explain", tmp_path, "--psn", 1)
    assert (done.returncode, "not a run's folder" in done.stderr) == (2, True)
    (tmp_path / "events.jsonl").write_text(json.dumps({"event": "connect", "t_us": 0}))
    with pytest.raises(InputError, match="event 1 is not"):
        explain(tmp_path, 0, None)


def test_a_capture_may_be_cut_short_but_not_damaged(cut):
    with (cut[0] / "capture.pcapng").open("rb") as file:
        start = file.read(20_000)
    assert next(read_capture(io.BytesIO(start), "c")).link.startswith("nic")
    assert len(list(read_capture(io.BytesIO(start), "c"))) == 4
    for damaged in (b"", start[4:], start[:32] + b"\xff" * 4 + start[36:]):
        with pytest.raises(InputError):
            list(read_capture(io.BytesIO(damaged), "c"))


def test_a_story_says_when_its_capture_is_cut_short(cut, tmp_path):
    directory, psn = cut
    bare = without_capture(directory, tmp_path)
    (bare / "capture.pcapng").write_bytes((directory / "capture.pcapng").read_bytes()[:1_000_001])
    assert "cut short" not in text_of(directory, psn)
    assert "The capture is cut short" in text_of(bare, 0)
    with pytest.raises(InputError, match=r"has PSN 700: .* cut short"):
        explain(bare, 700, None)


def test_a_log_may_be_saved_on_windows_but_not_emptied_or_cut(cut, tmp_path):
    directory, psn = cut
    log = without_capture(directory, tmp_path) / "events.jsonl"
    text = log.read_text()
    log.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert text_of(log.parent, psn) == text_of(directory, psn)
    for damaged, why in [
        ("", "is empty"),
        (text[:30], "not JSON"),
        (text.replace("seed", ""), "event 1 is not"),
    ]:
        log.write_text(damaged)
        with pytest.raises(InputError, match=why):
            explain(log.parent, psn, None)


def test_a_roce_packet_is_followed_on_any_of_a_connections_qps(tmp_path):
    result = run(
        fabric={"planes": 1},
        transport={"kind": "roce", "qps": 2},
        workload=[write("512KiB")],
        faults=[{"at": "5us", "kind": "loss", "rate": "100%", "for": "1us"}],
        directory=tmp_path,
        capture=True,
    )
    loss = max(events_of(result, "lost"), key=lambda event: event["dst_qp"])
    assert loss["dst_qp"] > 0xFFFF
    assert_in_order(
        text_of(tmp_path, loss["psn"], f"nic0:nic2:{loss['dst_qp']}"),
        "sends it (RoCE Write",
        "it is lost on",
        "sends copy 2, going back to PSN",
        "an ACK that covers it",
    )


def test_a_replay_never_runs_the_scenarios_plugins(tmp_path):
    directory = tmp_path / "run"
    directory.mkdir()
    run(workload=[write("8KiB")], directory=directory)
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with (directory / "scenario.yaml").open("a") as scenario:
        scenario.write(f"transport: {{cc: '{tmp_path}/mine.py:Mine'}}\n")
    assert "plugins" in text_of(directory, 0)
    assert not (tmp_path / "ran").exists()


def test_a_replay_reads_the_folders_own_copies(tmp_path):
    (tmp_path / "data.bin").write_bytes(bytes(5000))
    run(workload=[write(None, file=tmp_path / "data.bin")], directory=tmp_path / "run")
    (tmp_path / "data.bin").unlink()
    assert "-t0-1 → nic2" in text_of(tmp_path / "run", 0)
