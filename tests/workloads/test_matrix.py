import pytest

from octoctl.model.errors import InputError
from tests.support import events_of, run


@pytest.fixture
def play(tmp_path):
    def play(*lines, header=None, faults=(), **keys):
        flows = sum("->" in line for line in lines)
        triggers = sum(line.startswith("trigger") for line in lines)
        header = header or f"Nodes 4\nConnections {flows}\nTriggers {triggers}"
        path = tmp_path / "m.cm"
        path.write_text("\n".join([header, *lines]))
        workload = [{"kind": "matrix", "file": str(path), **keys}]
        return run(fabric={"planes": 1}, workload=workload, faults=list(faults))

    return play


def times(result, key):
    assert result["ok"]
    return [flow[key] for flow in result["flows"]]


@pytest.mark.parametrize(
    ("start", "keys", "start_us"),
    [
        ("2.5", {}, 2.5),
        ("4e1", {"at": "2us"}, 42),
        ("3000000", {"start_unit": "ps"}, 3),
        ("2,5", {}, 2.5),
        ("50µs", {"start_unit": "ps"}, 50),
        ("1500 NS", {}, 1.5),
        ("7", {"start_unit": "µs"}, 7),
    ],
)
def test_start_times(play, start, keys, start_us):
    assert times(play(f"0->2 size 100 prio 3 start {start}", **keys), "start_us") == [start_us]


def test_a_oneshot_releases_all_at_its_first_firing(play):
    result = play(
        "0->1 id 1 start 0 size 100 send_done_trigger 1",
        "2->3 id 2 start 50 size 100 send_done_trigger 1",
        "1->2 id 3 trigger 1 size 100",
        "1->3 id 4 trigger 1 size 100",
        "trigger id 1 oneshot",
    )
    assert times(result, "start_us")[2:] == [times(result, "finish_us")[0]] * 2


def test_a_multishot_releases_one_at_each_firing(play):
    result = play(
        "0->1 id 1 start 0 size 100 send_done_trigger 1",
        "2->3 id 2 start 50 size 100 send_done_trigger 1",
        "1->2 id 3 trigger 1 size 100",
        "1->3 id 4 trigger 1 size 100",
        "trigger id 1 multishot",
    )
    assert times(result, "start_us")[2:] == times(result, "finish_us")[:2]


def test_a_barrier_releases_all_at_its_count(play):
    firing = [f"0->1 start {at} size 100 send_done_trigger 9" for at in (0, 30, 60)]
    result = play(*firing, "2->3 trigger 9 size 100", "trigger id 9 barrier count 2")
    assert times(result, "start_us")[3] == times(result, "finish_us")[1]


def test_the_receiver_is_done_one_way_before_the_sender(play):
    result = play(
        "0->2 start 0 size 9000 recv_done_trigger 1",
        "2->0 trigger 1 size 1",
        "trigger id 1 oneshot",
    )
    early_us = times(result, "finish_us")[0] - times(result, "start_us")[1]
    assert early_us == pytest.approx(4, abs=0.2)


def test_messages_of_one_id_share_a_qp(play):
    result = play(
        "0->1 id 1 msg start 0 size 10", "0->1 id 1 start 0 size 20 msg 2", "0->1 start 0 size 30"
    )
    assert times(result, "bytes") == [10, 20, 30]
    assert len(events_of(result, "connect")) == 2


def test_comments_tabs_and_capitals_are_read(play):
    result = play("", "0 -> 1\tSTART 0 Size 5 # why", header="# mine\nnodes 2\nConnections  1")
    assert times(result, "bytes") == [5]


def test_a_title_semicolons_and_units_are_read(play):
    header = "Incast, May 2024\nNodes: 4\nConnections;2;;"
    result = play("0->1;start;0;size;2kB", "0 → 1 size 1,5 KiB start 0", header=header)
    assert times(result, "bytes") == [2000, 1536]


def test_a_misspelt_heading_is_no_title(play):
    with pytest.raises(InputError, match=r"m.cm:1: .* did you mean nodes"):
        play("0->1 start 0 size 5", header="Nods 4\nConnections 1")


def test_flows_behind_a_failed_one_end_with_an_error(play):
    result = play(
        "0->2 start 0 size 100 recv_done_trigger 1",
        "0->1 trigger 1 size 100",
        "trigger id 1 oneshot",
        faults=[{"kind": "blackhole", "switch": "p0-t0-1"}],
    )
    assert "retry limit" in result["flows"][0]["error"]
    assert "never started" in result["flows"][1]["error"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["0->1 start 0 sise 5"], "4: unknown key sise; did you mean size"),
        (["0->1 start 0 size"], "4: size has no value"),
        (["0->1 start 0 size 0"], "4: .* cannot be endless"),
        (["0->1 start 0 size 2,000"], "4: size: 2,000 is ambiguous; write 2000"),
        (["0->1 start 0 size 250.000"], "4: size: 250.000 is ambiguous; write 250000"),
        (["0->1 start 0 size 2M"], "4: size: 2m is ambiguous"),
        (["0->1 start 0 size 5", "The end"], "5: expected a heading, .* starts with #"),
        (["0->1 start 0 size " + "9" * 5000], "4: a line may have 1,000 characters"),
        (["0->1 size 5"], "4: a flow needs either start or trigger"),
        (["0->1 start 2000000 size 5"], "4: .* set start_unit"),
        (["0->4 start 0 size 5"], "4: no node 4"),
        (["1->1 start 0 size 5"], "4: node 1 cannot send to itself"),
        (["0->1 trigger 2 size 5"], "4: trigger 2 is not declared"),
        (["0->1 id 1 start 0 size 5"] * 2, "5: id 1 is taken by line 4"),
        (["0->1 trigger 1 size 5", "trigger id 1 oneshot"], "4: trigger 1 never fires"),
        (["0->1 start 0 size 5", "trigger id 1 barrier"], "5: .* barrier count K"),
        (["failure switch_type AGG switch_id 0 link_id 0"], "4: .* link_down"),
    ],
)
def test_bad_lines_are_named(play, lines, message):
    with pytest.raises(InputError, match=f"m.cm:{message}"):
        play(*lines)


def test_counts_must_match_the_header(play):
    with pytest.raises(InputError, match=r"m.cm:2: .* 9 connections and 3 triggers, .* 1 and 0"):
        play("0->1 trigger 1 size 5", header="Nodes 2\nConnections 9\nTriggers 3")


def test_a_fabric_that_is_too_small_is_named(play):
    with pytest.raises(InputError, match="give the scenario a fabric with 16"):
        play("0->9 start 0 size 5", header="Nodes 16\nConnections 1")
