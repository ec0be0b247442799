"""Trimming, congestion control and sharing, on virtual time."""

import pytest

from tests.support import events_of, run, write


def jain(result):
    rates = [flow["goodput_gbps"] for flow in result["flows"]]
    return sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates))


def test_a_seven_to_one_incast_trims_drops_nothing_and_is_full_and_fair():
    result = run("incast")
    counters = result["counters"]
    assert result["ok"]
    assert counters["retransmits"] == counters["trimmed"] > 0
    assert (counters["queue_drops"], counters["evs_retired"]) == (0, 0)
    assert 7 * (8 << 20) * 8e-3 / result["finish_us"] > 0.85 * 800
    assert jain(result) >= 0.95


def incast(**transport):
    workload = [{"kind": "incast", "dst": "nic0", "size": "2MiB"}]
    result = run(fabric={"planes": 1}, transport=transport, workload=workload)
    assert result["ok"]
    return result["counters"]


def test_nscc_trims_less_than_a_fixed_window():
    assert incast(cc="nscc")["trimmed"] < incast(cc="none")["trimmed"] / 2


def test_without_trimming_a_full_queue_drops():
    counters = incast(trimming=False)
    assert counters["trimmed"] == 0 < counters["queue_drops"]


def test_a_path_that_loses_a_fifth_costs_less_than_a_tenth():
    loss = {"kind": "loss", "link": ["p0-t0-0", "p0-t1-0"], "rate": "20%"}
    result = run(workload=[write()], faults=[loss])
    assert result["counters"]["evs_retired"] > 0
    assert result["flows"][0]["goodput_gbps"] > 0.9 * 749


def test_qps_of_one_nic_share_every_port_equally():
    result = run(workload=[write("4MiB", dst=dst) for dst in ("nic2", "nic2", "nic3", "nic3")])
    assert jain(result) > 0.999
    assert max(result["plane_bytes"]) <= 1.02 * min(result["plane_bytes"])


def test_with_a_nic_port_down_both_ends_leave_the_plane_and_return():
    fault = {"kind": "link_down", "link": ["nic2", "p4-t0-1"], "at": "20us", "for": "60us"}
    result = run(workload=[write("12MiB"), write("12MiB", "nic2", "nic0")], faults=[fault])
    placed = {sample["t_us"]: sample["plane_bytes"][4] for sample in events_of(result, "sample")}
    assert result["faults"][0]["bypassed_after_us"] < 5
    assert placed[30] == placed[80]
    assert placed[130] - placed[100] == pytest.approx(2 * 30 * 12_000, rel=0.1)


@pytest.mark.parametrize(
    "transport",
    [
        {"mtu": 256, "udp_port": 4971},
        {"mtu": "1KiB", "window": 1, "sack_every": 8},
        {"evs": 1, "mpr": 1, "timeout": "30us", "queue": 4, "ecn_min": 0, "ecn_max": 1},
    ],
    ids=str,
)
def test_other_settings_run_clean(transport):
    result = run(transport=transport, workload=[write("100kB")])
    assert (result["ok"], result["counters"]["retransmits"]) == (True, 0)


def test_a_plane_that_loses_a_t1_under_full_load_keeps_most_of_what_is_left():
    result = run(
        fabric={"planes": 2, "t1": 4, "nics_per_t0": 4},
        workload=[write("4MiB", f"nic{n}", f"nic{n + 4}") for n in range(4)],
        faults=[{"kind": "blackhole", "switch": "p1-t1-1"}],
    )
    healthy, degraded = result["plane_bytes"]
    assert degraded > 0.6 * healthy
