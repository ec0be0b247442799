"""What the Python API takes, and how it refuses the rest."""

import numpy as np
import pytest

import octoplane
from octoplane import InputError, Lab

WRITE = {"kind": "write", "src": 0, "dst": 2, "size": "64KiB"}
LOOP: dict = {}
LOOP["fabric"] = LOOP


class Bench:
    def __init__(self, lab):
        self.lab, self.qp = lab, lab.connect("nic0", "nic2")
        self.source, self.target = lab.register("nic0", 8), lab.register("nic2", 8)

    def write(self, **keys):
        return self.qp.write(self.source, self.target, **keys)


@pytest.fixture
def bench():
    with Lab({"fabric": {"planes": 2}}, backend="virtual") as lab:
        yield Bench(lab)


# Each puts a value in one place of the interface.
PLACES = {
    "register nic": lambda b, x: b.lab.register(x, 8),
    "register content": lambda b, x: b.lab.register("nic0", x),
    "connect": lambda b, x: b.lab.connect("nic0", x),
    "poll count": lambda b, x: b.lab.poll(x),
    "poll timeout": lambda b, x: b.lab.poll(timeout=x),
    "sleep": lambda b, x: b.lab.sleep(x),
    "inject": lambda b, x: b.lab.inject(x),
    "deny_link": lambda b, x: b.lab.deny_link("nic0", x),
    "allow_link": lambda b, x: b.lab.allow_link(x, "nic0"),
    "deny_port nic": lambda b, x: b.lab.deny_port(x, 0),
    "allow_port plane": lambda b, x: b.lab.allow_port("nic0", x),
    "read offset": lambda b, x: b.source.read(x),
    "read length": lambda b, x: b.source.read(0, x),
    "store data": lambda b, x: b.source.store(x),
    "store offset": lambda b, x: b.source.store(b"x", x),
    "write source": lambda b, x: b.qp.write(x, b.target),
    "write target": lambda b, x: b.qp.write(b.source, x),
    "write length": lambda b, x: b.write(length=x),
    "write offset": lambda b, x: b.write(offset=x),
    "write remote_offset": lambda b, x: b.write(remote_offset=x),
    "write immediate": lambda b, x: b.write(immediate=x),
    "post_receives": lambda b, x: b.qp.post_receives(x),
    "deny": lambda b, x: b.qp.deny(x),
    "probe": lambda b, x: b.qp.probe(x),
    "scenario": lambda b, x: octoplane.run(x, backend="virtual"),
    "backend": lambda b, x: Lab(backend=x),
    "seed": lambda b, x: Lab(backend="virtual", seed=x),
}


@pytest.mark.parametrize("place", PLACES)
def test_a_wrong_value_anywhere_is_an_input_error_and_the_lab_goes_on(bench, place):
    for value in (1.5, np.float32(2), True, -1, 2**70, "many", ["nic0"], {"a": 1}, object(), LOOP):
        with pytest.raises(InputError):
            PLACES[place](bench, value)
    bench.write()
    assert [done.error for done in bench.lab.poll(2)] == [None]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slowdown": "fast"}, "slowdown must be a number"),
        ({"slowdown": float("nan")}, "slowdown must be at least 1"),
        ({"slowdown": float("inf")}, "at most 1,000,000,000"),
        ({"out": 5}, "out must be a path"),
        ({"p4": b"x.p4"}, "p4 must be a path"),
        ({"capture": "no"}, "capture must be True or False"),
    ],
)
def test_wrong_options_are_named(keys, message):
    with pytest.raises(InputError, match=message):
        Lab(backend="virtual", **keys)


def test_a_sleep_without_end_is_refused(bench):
    with pytest.raises(InputError, match="limit is 3600s"):
        bench.lab.sleep("1e30s")


def test_another_labs_memory_is_refused_though_its_key_would_fit(bench):
    with Lab(backend="virtual") as lab:
        other = Bench(lab)
        assert other.target.rkey == bench.target.rkey
        for source, target in ((other.source, bench.target), (bench.source, other.target)):
            with pytest.raises(InputError, match="memory of another Lab"):
                bench.qp.write(source, target)


def test_roce_has_no_evs_to_deny():
    with Lab({"transport": "roce"}, backend="virtual") as lab:
        for action in (lab.deny_link, lab.allow_link):
            with pytest.raises(InputError, match="only MRC has EVs"):
                action("p0-t0-0", "p0-t1-0")


def test_numpy_values_and_written_sizes_are_taken(bench):
    lab, qp, numbers = bench.lab, bench.qp, np.arange(512, dtype=np.uint32)
    source, target = lab.register("nic0", np.int64(4096)), lab.register("nic2", "1MiB")
    assert (source.size, target.size) == (4096, 1 << 20)
    source.store(numbers, offset="1KiB")
    qp.peer.post_receives(np.uint8(1))
    qp.deny(np.int64(qp.evs()[0].value))
    lab.deny_port("nic0", np.int8(1))
    qp.write(
        source,
        np.uint32(target.rkey),
        length="2KiB",
        offset=np.int16(1024),
        remote_offset="4kB",
        immediate=np.uint32(2**32 - 1),
    )
    assert {done.immediate for done in lab.poll(np.int64(2))} == {None, 2**32 - 1}
    assert target.read(np.uint64(4000), "2KiB") == numbers.tobytes()
    assert lab.register("nic0", numbers).read() == numbers.tobytes()
    with pytest.raises(InputError, match="outside a region of 8"):
        bench.source.store(numbers[:3])


def test_a_scenario_may_hold_numpy_values(tmp_path):
    entry = {"kind": "all_reduce", "size": np.int64(4096), "ranks": np.arange(3)}
    scenario = {"fabric": {"planes": np.int32(2)}, "workload": [entry], "clustermapper": np.False_}
    result = octoplane.run(scenario, backend="virtual", seed=np.int64(7), out=tmp_path / "out")
    assert (result["ok"], result["seed"], result["collectives"][0]["ranks"]) == (True, 7, 3)


def test_an_edited_plugin_is_loaded_again(tmp_path):
    file = tmp_path / "mine.py"
    scenario = {"transport": {"ev_policy": f"{file}:Mine"}, "workload": [WRITE]}
    for plane in (1, 2, 1):
        file.write_text(
            "import octoplane\n"
            "class Mine(octoplane.EvPolicy):\n"
            "    def choose(self, evs, now_ps):\n"
            f"        return evs[0] if evs[0].plane == {plane} else None\n"
        )
        assert octoplane.run(scenario, backend="virtual")["plane_bytes"][plane] == 64 << 10
    file.unlink()
    with pytest.raises(InputError, match=r"cannot load .*mine\.py: No such file"):
        octoplane.run(scenario, backend="virtual")
