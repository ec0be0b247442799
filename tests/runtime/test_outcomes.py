"""What became of a fault, for each kind of fault, transport and fabric."""

import pytest

from tests.support import on, run, write

# One cable to each NIC, and two paths between the T0s.
SINGLE = {"planes": 1, "t0": 2, "t1": 2, "nics_per_t0": 1}
DUAL = {**SINGLE, "planes": 2}
CABLE = ["nic0", "p0-t0-0"]
FAR_CABLE = ["nic1", "p0-t0-1"]
UPLINK = ["p0-t0-0", "p0-t1-0"]
OTHER_UPLINK = ["p0-t0-0", "p0-t1-1"]
ROCE = {"kind": "roce", "timeout": "60us", "converge": "300us"}
BOTH = pytest.mark.parametrize("transport", ["mrc", ROCE], ids=["mrc", "roce"])


def fault(kind, at=30, lasts=None, **keys):
    return {"kind": kind, "at": f"{at}us", "for": lasts and f"{lasts}us", **keys}


def cut(link, at=30, lasts=None, **keys):
    return fault("link_down", at, lasts, link=link, **keys)


def faults_of(*faults, fabric=SINGLE, size="2MiB", start=0, ok=True, backend="virtual", **keys):
    keys.setdefault("workload", [write(size, dst="nic1", at=f"{start}us")])
    result = run(backend=backend, fabric=fabric, faults=list(faults), **keys)
    assert result["ok"] == ok
    for each in result["faults"]:
        assert (each["stalled_for_us"] is None) == (each["outcome"] != "stalled")
    return result["faults"]


def outcomes(*faults, **keys):
    return [each["outcome"] for each in faults_of(*faults, **keys)]


@BOTH
@pytest.mark.parametrize(
    "broken",
    [
        cut(CABLE, lasts=200),
        cut(FAR_CABLE, lasts=200),
        cut(CABLE, lasts=200, one_way=True),
        cut(CABLE[::-1], lasts=200, one_way=True),
        fault("blackhole", lasts=200, switch="p0-t0-1"),
        fault("switch_reboot", lasts=200, switch="p0-t0-0"),
        fault("plane_down", lasts=200, plane=0),
        fault("loss", lasts=200, link=FAR_CABLE, rate="100%"),
    ],
    ids=str,
)
def test_a_cut_of_the_only_way_is_a_stall_until_traffic_resumes(broken, transport):
    (found,) = faults_of(broken, transport=transport)
    assert found["outcome"] == "stalled"
    assert 200 <= found["stalled_for_us"] < 400


def test_a_stall_is_about_as_long_as_the_delay_that_it_causes():
    keys = {"fabric": SINGLE, "workload": [write("2MiB", dst="nic1")]}
    stalled = run(**keys, faults=[cut(CABLE, lasts=200)])
    delay_us = stalled["finish_us"] - run(**keys)["finish_us"]
    assert stalled["faults"][0]["stalled_for_us"] == pytest.approx(delay_us, rel=0.15)


@BOTH
def test_a_write_that_starts_in_a_cut_stalls_from_its_own_start_and_loses_nothing(transport):
    (found,) = faults_of(cut(CABLE, at=0, lasts=200), start=120, transport=transport)
    assert (found["outcome"], found["lost_packets"]) == ("stalled", 0)
    assert 80 <= found["stalled_for_us"] < 120


@BOTH
def test_a_cut_of_the_answers_alone_stalls(transport):
    broken = cut(FAR_CABLE, at=2, lasts=200, one_way=True)
    (found,) = faults_of(broken, size="64KiB", transport=transport)
    assert (found["outcome"], found["lost_packets"]) == ("stalled", 0)


@BOTH
def test_a_cut_that_stays_fails_the_write_and_a_bystander_is_not_blamed(transport):
    lossy = fault("loss", at=0, link=FAR_CABLE, rate="5%")
    silent = fault("blackhole", at=200, switch="p0-t1-0")
    found = outcomes(lossy, silent, cut(CABLE, at=100), transport=transport, ok=False)
    assert found == ["endured", "unused", "failed"]


def test_heavy_loss_that_exhausts_the_retries_is_to_blame():
    transport = {"kind": "mrc", "linear_retries": 1, "exponential_retries": 1}
    lossy = fault("loss", link=CABLE, rate="99%")
    assert outcomes(lossy, transport=transport, ok=False) == ["failed"]


def test_a_fault_that_was_bypassed_is_not_blamed_for_a_later_failure():
    found = outcomes(cut(UPLINK, at=10), cut(FAR_CABLE, at=100), ok=False)
    assert found == ["bypassed", "failed"]


def test_wrong_bytes_are_not_a_faults_doing(monkeypatch):
    monkeypatch.setattr("octoplane.nic.control.NicControl.fingerprint", lambda nic, key: id(nic))
    assert outcomes(cut(UPLINK), ok=False) == ["bypassed"]


@pytest.mark.parametrize(
    "broken",
    [
        cut(UPLINK),
        cut(UPLINK, one_way=True),
        cut(CABLE),
        cut(FAR_CABLE),
        fault("blackhole", switch="p0-t0-1"),
        fault("switch_reboot", switch="p1-t1-1"),
        fault("plane_down", plane=1),
    ],
    ids=str,
)
def test_mrc_bypasses_whatever_leaves_it_a_path(broken):
    assert outcomes(broken, fabric=DUAL) == ["bypassed"]


@pytest.mark.parametrize("link", [CABLE, FAR_CABLE])
def test_a_lost_carrier_that_loses_no_packet_is_bypassed(link):
    (found,) = faults_of(cut(link, at=5), fabric=DUAL, start=30)
    assert (found["outcome"], found["lost_packets"]) == ("bypassed", 0)
    assert found["bypassed_after_us"] is None


def test_mrc_bypasses_a_cut_that_only_its_answers_meet():
    # Which path the answers take depends on the spray, so one of the two is bound to be met.
    found = [faults_of(cut(link[::-1], one_way=True))[0] for link in (UPLINK, OTHER_UPLINK)]
    assert [each["lost_packets"] for each in found] == [0, 0]
    assert {"bypassed"} <= {each["outcome"] for each in found} <= {"bypassed", "unused"}


def test_a_cut_that_ends_before_the_sender_knows_is_endured():
    (found,) = faults_of(cut(UPLINK, lasts=3))
    assert found["lost_packets"] > 0
    assert found["outcome"] == "endured"


@BOTH
@pytest.mark.parametrize("where", [{"link": CABLE}, {}], ids=["one link", "every NIC link"])
def test_random_loss_on_the_only_path_is_endured(where, transport):
    (found,) = faults_of(fault("loss", at=0, rate="2%", **where), transport=transport)
    assert found["lost_packets"] > 0
    assert found["outcome"] == "endured"


def test_random_loss_that_takes_nothing_from_traffic_through_it_is_endured():
    (found,) = faults_of(fault("loss", rate="0.0001%", link=UPLINK))
    assert (found["outcome"], found["lost_packets"]) == ("endured", 0)


@pytest.mark.parametrize("start", [0, 300])
def test_a_lossy_link_that_clustermapper_denies_is_bypassed(start):
    lossy = fault("loss", at=0, rate="40%", link=UPLINK)
    assert outcomes(lossy, size="4MiB", start=start, clustermapper="deny") == ["bypassed"]


@BOTH
def test_a_fault_that_no_traffic_meets_is_unused(transport):
    fabric = {**SINGLE, "t0": 3}
    aside = cut(["nic2", "p0-t0-2"])
    before, after = cut(CABLE, at=0, lasts=20), cut(CABLE, at=10_000)
    found = outcomes(aside, before, after, fabric=fabric, start=100, transport=transport)
    assert found == ["unused"] * 3


def test_probes_are_no_traffic():
    (found,) = faults_of(cut(UPLINK, at=0, lasts=100), start=400, clustermapper=True)
    assert found["lost_frames"] > 0
    assert found["outcome"] == "unused"


def test_a_cut_while_a_job_computes_stalls_nothing():
    moe = {"kind": "moe", "size": "16KiB", "compute": "300us"}
    assert outcomes(cut(CABLE, at=100, lasts=100), workload=[moe]) == ["unused"]


@pytest.mark.parametrize("fabric", [SINGLE, DUAL], ids=["stall", "bypass"])
def test_a_cut_behind_the_last_packet_is_unused(fabric):
    late = cut(FAR_CABLE, at=7.9, one_way=False)
    assert outcomes(late, fabric=fabric, size=64) == ["unused"]


def test_two_faults_that_only_together_cut_a_pair_off_both_stall_it():
    first, second = faults_of(cut(UPLINK, at=10), cut(OTHER_UPLINK, at=60, lasts=100))
    assert first["outcome"] == second["outcome"] == "stalled"
    assert 100 <= first["stalled_for_us"] == second["stalled_for_us"] < 250


def test_a_fault_beside_a_cut_has_no_part_in_its_stall():
    assert outcomes(cut(UPLINK, at=10), cut(CABLE, at=60, lasts=100)) == ["bypassed", "stalled"]


@pytest.mark.parametrize(
    ("link", "outcome"), [(CABLE, "stalled"), (UPLINK, "bypassed")], ids=["cable", "uplink"]
)
def test_each_cut_of_a_flap_has_its_outcome(link, outcome):
    flap = {"kind": "link_flap", "at": "20us", "link": link, "down": "40us", "up": "5us"}
    assert outcomes({**flap, "count": 3}) == [outcome] * 3


def test_roce_waits_for_convergence_on_the_path_that_it_was_hashed_to():
    found = [faults_of(cut(link), transport=ROCE)[0] for link in (UPLINK, OTHER_UPLINK)]
    stalled = [each["stalled_for_us"] for each in found if each["outcome"] == "stalled"]
    assert max(stalled) == pytest.approx(350, abs=50)


def test_roce_stalls_if_one_qp_of_many_must_wait():
    (found,) = faults_of(cut(UPLINK), transport={**ROCE, "qps": 8})
    assert found["stalled_for_us"] == pytest.approx(350, abs=50)


@pytest.mark.parametrize("start", [0, 50])
def test_a_roce_qp_leaves_a_dark_port_and_ignores_the_others(start):
    planes = [fault("plane_down", plane=plane) for plane in (0, 1)]
    found = [outcomes(each, fabric=DUAL, start=start, transport=ROCE)[0] for each in planes]
    assert sorted(found) == ["bypassed", "unused"]


def test_a_roce_qp_whose_plane_has_no_route_stalls_though_no_cable_loses_anything():
    transport = {**ROCE, "qps": 2, "converge": "100us"}
    (found,) = faults_of(
        cut(FAR_CABLE, at=0, lasts=300), fabric=DUAL, start=150, transport=transport
    )
    assert (found["outcome"], found["lost_packets"]) == ("stalled", 0)
    assert found["stalled_for_us"] >= 150


@pytest.mark.parametrize(
    ("scenario", "outcome"),
    [
        ("rail/dead-leaf-by-node", "stalled"),
        ("optical/circuit-down", "bypassed"),
        ("torus/ocs-down", "stalled"),
        ("torus/spare-cube", "stalled"),
    ],
)
def test_bundled_scenarios_of_other_families(scenario, outcome):
    result = run(scenario)
    assert result["ok"]
    assert [each["outcome"] for each in result["faults"]] == [outcome]


def test_a_torus_that_has_new_routes_before_the_write_bypasses():
    workload = [write("64KiB", "nic4", "nic8", at="500us")]
    fabric = {"kind": "torus", "shape": "2x2x4"}
    assert outcomes(fault("ocs_down", ocs="z-0-0"), fabric=fabric, workload=workload) == [
        "bypassed"
    ]


def test_a_hybrid_that_gives_no_circuit_to_a_dead_fibre_bypasses():
    broken = fault("circuit_down", at=0, nic="nic0")
    workload = [write("256KiB", dst="nic2", at="20us")]
    assert outcomes(broken, fabric={"kind": "hybrid"}, workload=workload) == ["bypassed"]


@pytest.mark.parametrize(("lasts", "outcome"), [(None, "failed"), (300, "stalled")])
def test_a_pod_with_no_spare_cube_waits_for_the_repair_or_fails(lasts, outcome):
    job = {"kind": "slice_job", "shape": "2x2x2", "size": "8KiB", "compute": "500us"}
    fabric = {"kind": "pod", "cubes": 1, "cube": 2, "switching_time": "50us"}
    broken = fault("host_down", at=200, lasts=lasts, host="cube0-host0")
    (found,) = faults_of(broken, fabric=fabric, workload=[job], ok=bool(lasts))
    assert found["outcome"] == outcome
    assert not lasts or 300 < found["stalled_for_us"] < 500


@pytest.mark.parametrize("backend", on("native", "bmv2"))
def test_outcomes_on_mininet(backend):
    faults = cut(UPLINK, at=0), cut(CABLE, at=100, lasts=100), cut(["nic2", "p0-t0-2"])
    fabric = {**SINGLE, "t0": 3}
    assert outcomes(*faults, fabric=fabric, backend=backend) == ["bypassed", "stalled", "unused"]
