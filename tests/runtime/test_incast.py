"""Wide incasts, on virtual time. `make incast` sweeps many more."""

import pytest

from benchmarks.incast import Incast, run_incast
from tests.support import events_of, on, run


def incast(size):
    return [{"kind": "incast", "dst": "nic0", "size": size}]


@pytest.mark.parametrize(
    "case",
    [
        Incast(7, 100, 1000, 1, 1024, 200_000),
        Incast(31, 10, 100, 1, 1024, 200_000),
        Incast(31, 800, 5000, 1, 1024, 200_000),
        Incast(31, 10, 100, 8, 4096, 4096),
        Incast(127, 100, 100, 8, 4096, 200_000),
        Incast(127, 10, 5000, 1, 1024, 16_384),
        Incast(1023, 10, 100, 1, 1024, 4096),
    ],
    ids=str,
)
def test_the_last_flow_ends_near_the_ideal_and_nothing_is_taken_for_lost(case):
    ratio, counters = run_incast(case)
    assert ratio <= case.bound
    assert counters["retransmits"] == counters["trimmed"]
    assert counters["timeouts"] == counters["queue_drops"] == counters["evs_retired"] == 0


@pytest.mark.parametrize(
    ("fabric", "mtu", "size", "bytes_need_us"),
    [
        ({"t0": 1, "t1": 1, "nics_per_t0": 48}, 4096, "16KiB", 641),
        ({"t0": 9, "t1": 4, "nics_per_t0": 16}, 1024, "8KiB", 1089),
    ],
)
@pytest.mark.parametrize("cc", ["nscc", "none"])
def test_trimmed_headers_cannot_fill_a_slow_link(fabric, mtu, size, bytes_need_us, cc):
    fabric = fabric | {"planes": 1, "link_rate": "10G"}
    result = run(fabric=fabric, transport={"mtu": mtu, "cc": cc}, workload=incast(size))
    assert result["ok"]
    assert bytes_need_us < result["finish_us"] < 1.3 * bytes_need_us


def test_a_sender_that_joins_a_long_backlog_waits_for_it_and_does_not_time_out():
    late = {"kind": "write", "src": "nic63", "dst": "nic0", "size": "64KiB", "at": "30us"}
    early = incast("512KiB")[0] | {"ranks": [f"nic{n}" for n in range(63)]}
    fabric = {"planes": 1, "t0": 4, "t1": 16, "nics_per_t0": 16, "link_delay": "5us"}
    result = run(fabric=fabric, workload=[early, late])
    assert result["ok"]
    assert result["counters"]["timeouts"] == result["counters"]["duplicates"] == 0


def test_a_path_that_dies_in_a_wide_incast_costs_little():
    keys = {"fabric": {"planes": 2, "t0": 4, "t1": 4, "nics_per_t0": 8}, "workload": incast("1MiB")}
    healthy = run(**keys)
    broken = run(**keys, faults=[{"kind": "blackhole", "switch": "p1-t1-1", "at": "300us"}])
    assert (broken["ok"], broken["faults"][0]["lost_packets"] > 0) == (True, True)
    assert broken["finish_us"] < 1.15 * healthy["finish_us"]


def test_a_hot_expert_behind_a_hybrids_packet_switch():
    moe = {"kind": "moe", "size": "256KiB", "skew": 1}
    assert run(fabric={"kind": "hybrid", "nics": 64}, workload=[moe])["ok"]


@pytest.mark.parametrize("backend", on("native", "bmv2"))
def test_a_wide_incast_ends_on_mininet(backend):
    fabric = {"planes": 1, "t0": 1, "t1": 1, "nics_per_t0": 20, "link_delay": "100ns"}
    result = run(None, backend, fabric=fabric, transport={"mtu": 1024}, workload=incast("8KiB"))
    assert result["ok"]
    assert result["counters"]["trimmed"] > 0


def test_the_trimmed_dscps_can_be_renumbered():
    usual, renumbered = (
        run(fabric={"planes": 1, "t1": 1}, transport=transport, workload=incast("256KiB"))
        for transport in ({}, {"trimmed_dscp": 20, "trimmed_lasthop_dscp": 40})
    )
    assert events_of(usual, "retransmit", cause="TRIMMED")
    assert events_of(usual, "retransmit", cause="TRIMMED_LASTHOP")
    assert renumbered["events"] == usual["events"]


def test_a_backlog_above_the_last_hop_keeps_every_plane_busy():
    fabric = {"t0": 8, "t1": 1, "nics_per_t0": 16}
    result = run(fabric=fabric, transport={"mtu": 1024}, workload=incast("200KiB"))
    bytes_need_us = 127 * 200 * (1024 + 166) * 8 / 800e3
    assert bytes_need_us < result["finish_us"] < 1.15 * (bytes_need_us + 9)
