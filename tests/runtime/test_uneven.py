"""Fabrics whose links differ in rate and delay, on virtual time."""

import json

import pytest

from tests.support import events_of, run, write


def graph(tmp_path, links):
    """Each link is its two ends, its rate and its delay. Hosts are named h0, h1 and so on."""
    names = sorted({name for link in links for name in link[:2]}, key=lambda n: (len(n), n))
    keys = ("source", "target", "rate", "delay")
    edges = [dict(zip(keys, link, strict=True)) for link in links]
    path = tmp_path / f"{len(links)}.json"
    path.write_text(json.dumps({"nodes": [{"id": name} for name in names], "links": edges}))
    return {"kind": "graph", "file": str(path)}


def leaves_and_spines(tmp_path, spines, pairs=1, host_rate="400G"):
    links = [(f"h{n}", f"leaf{n % 2}", host_rate, "1us") for n in range(2 * pairs)]
    links += [(f"leaf{n}", f"spine{s}", *spine) for s, spine in enumerate(spines) for n in (0, 1)]
    return graph(tmp_path, links)


FAST = [("100G", "1us")] * 3


@pytest.mark.parametrize("extra", [("25G", "1us"), ("1G", "1us"), ("10M", "1us"), ("100G", "1ms")])
@pytest.mark.parametrize(
    ("pairs", "host_rate", "size"),
    [(1, "400G", "16MiB"), (1, "400G", "64KiB"), (8, "100G", "2MiB")],
)
def test_a_slower_spine_keeps_the_throughput(tmp_path, extra, pairs, host_rate, size):
    workload = [write(size, f"h{2 * n}", f"h{2 * n + 1}") for n in range(pairs)]
    without, with_it = (
        run(fabric=leaves_and_spines(tmp_path, spines, pairs, host_rate), workload=workload)
        for spines in (FAST, [*FAST, extra])
    )
    assert with_it["ok"]
    assert without["finish_us"] / with_it["finish_us"] >= 0.9
    assert with_it["counters"]["timeouts"] == with_it["counters"]["evs_retired"] == 0


def test_a_slow_spine_adds_its_capacity(tmp_path):
    fabric = leaves_and_spines(tmp_path, [*FAST, ("25G", "1us")])
    (flow,) = run(fabric=fabric, workload=[write("32MiB", "h0", "h1")])["flows"]
    assert flow["goodput_gbps"] > 0.94 * 325


def test_a_far_spine_takes_over_when_the_near_ones_die(tmp_path):
    fabric = leaves_and_spines(tmp_path, [("100G", "1us"), ("10G", "50us")])
    faults = [{"kind": "blackhole", "switch": "spine0"}]
    assert run(fabric=fabric, workload=[write("20KiB", "h0", "h1")], faults=faults)["ok"]


def test_a_plane_with_a_slow_trunk_costs_the_others_nothing(tmp_path):
    def planes(trunk_rates):
        links = [
            (f"h{n}", f"sw{p}{n}", "100G", "1us") for p in range(len(trunk_rates)) for n in (0, 1)
        ]
        links += [(f"sw{p}0", f"sw{p}1", rate, "1us") for p, rate in enumerate(trunk_rates)]
        return run(fabric=graph(tmp_path, links), workload=[write("4MiB", "h0", "h1")])

    assert planes(["100G", "100G", "1G"])["finish_us"] < 1.02 * planes(["100G"] * 2)["finish_us"]


def one_far_host(tmp_path, delay):
    return graph(
        tmp_path, [(f"h{n}", "s", "100G", delay if n == 128 else "1us") for n in range(130)]
    )


@pytest.mark.parametrize("transport", ["mrc", "roce"])
@pytest.mark.parametrize("delay_ms", [5, 200])
def test_timers_suit_a_host_that_is_far_from_the_rest(tmp_path, transport, delay_ms):
    fabric = one_far_host(tmp_path, f"{delay_ms}ms")
    result = run(fabric=fabric, transport=transport, workload=[write("64KiB", "h0", "h128")])
    assert 2000 * delay_ms < result["finish_us"] < 2000 * delay_ms + 20
    assert result["counters"]["retransmits"] == result["counters"]["timeouts"] == 0


def test_a_far_host_does_not_slow_the_timers_of_the_rest(tmp_path):
    faults = [{"kind": "blackhole", "switch": "s", "for": "20us"}]
    result = run(
        fabric=one_far_host(tmp_path, "5ms"), workload=[write(1, "h0", "h1")], faults=faults
    )
    assert result["finish_us"] < 150


@pytest.mark.parametrize(
    ("transport", "key"), [({}, "mpr"), ({"mpr": 128, "window": 1000}, "window")]
)
def test_a_setting_that_caps_a_long_links_rate_is_named(tmp_path, transport, key):
    keys = {"fabric": one_far_host(tmp_path, "1ms"), "transport": transport}
    result = run(**keys, workload=[write("48MiB", "h0", "h128")])
    (warning,) = result["warnings"]
    cap_gbps = float(warning.partition("at most ")[2].split()[0])
    assert f"`{key}`" in warning
    assert 0.6 * cap_gbps < result["flows"][0]["goodput_gbps"] <= cap_gbps
    assert run(**keys, workload=[write("1MiB", "h0", "h128")])["warnings"] == []


@pytest.mark.parametrize(
    ("fabric", "qps"), [({"t0": 8, "link_rate": "10G"}, 1), ({"t0": 4, "link_rate": "100G"}, 8)]
)
def test_lossless_roce_has_no_timeout_in_an_incast(fabric, qps):
    result = run(
        fabric=fabric | {"planes": 1, "t1": 4, "nics_per_t0": 8},
        transport={"kind": "roce", "qps": qps},
        workload=[{"kind": "incast", "dst": "nic0", "size": "1MiB"}],
    )
    assert (result["ok"], result["roce"]["pause_frames"] > 0) == (True, True)
    assert result["counters"]["timeouts"] == result["counters"]["retransmits"] == 0


def test_lossless_roce_has_no_timeout_behind_a_slow_link(tmp_path):
    fabric = leaves_and_spines(tmp_path, [("1G", "1us")], pairs=4, host_rate="100G")
    workload = [write("4MiB", f"h{2 * n}", f"h{2 * n + 1}") for n in range(4)]
    result = run(fabric=fabric, transport="roce", workload=workload)
    assert (result["ok"], result["counters"]["timeouts"]) == (True, 0)


def test_a_lost_tail_costs_roce_a_real_stacks_timeout():
    faults = [{"kind": "blackhole", "switch": "p0-t0-1", "for": "20us"}]
    result = run(fabric={"planes": 1}, transport="roce", workload=[write("4KiB")], faults=faults)
    assert [round(event["t_us"] / 1000) for event in events_of(result, "timeout")] == [67]
    assert "ACK timeout of 67 ms" in result["warnings"][0]
