"""A denial has owners, and ends only when none of them holds it."""

import pytest

from octoplane import Lab

LINK = ("p0-t0-0", "p0-t1-1")
HYBRID = {"fabric": {"kind": "hybrid", "nics": 4}}


def denied(qp):
    return {(ev.plane, ev.path) for ev in qp.evs() if ev.state == "DENIED"}


def value_of(qp, plane, path):
    return next(ev.value for ev in qp.evs() if (ev.plane, ev.path) == (plane, path))


def send(lab, qp, size="1MiB"):
    """Returns the bytes that each plane carried."""
    before = lab.counters()["plane_bytes"]
    qp.write(lab.register(qp.nic, size), lab.register(qp.peer.nic, size))
    assert [done.error for done in lab.poll()] == [None]
    return [now - then for now, then in zip(lab.counters()["plane_bytes"], before, strict=True)]


@pytest.fixture
def mapped():
    with Lab({"fabric": {"planes": 2}, "clustermapper": "deny"}, backend="virtual") as lab:
        yield lab, lab.connect("nic0", "nic2")


def test_the_hybrid_controller_leaves_a_users_denial_alone():
    with Lab(HYBRID, backend="virtual") as lab:
        qp = lab.connect("nic0", "nic2")
        circuit = value_of(qp, 1, 0)
        qp.deny(circuit)
        assert send(lab, qp)[1] == 0
        qp.allow(circuit)
        assert send(lab, qp)[1] > 0


def test_a_user_cannot_allow_a_circuit_that_leads_elsewhere():
    with Lab(HYBRID, backend="virtual") as lab:
        qp = lab.connect("nic0", "nic2")
        qp.allow(value_of(qp, 1, 0))
        lab.allow_link("nic3", "p0-t0-0")
        assert denied(qp) == {(1, 0)}


def test_a_denied_link_never_takes_the_only_path_that_leads_to_the_peer():
    with Lab(HYBRID, backend="virtual") as lab:
        joined, apart = lab.connect("nic0", "nic1"), lab.connect("nic0", "nic2")
        lab.deny_link("nic0", "p0-t0-0")
        assert (denied(joined), denied(apart)) == ({(0, 0)}, {(1, 0)})
        assert sum(send(lab, apart)) == 1 << 20


def test_a_user_cannot_allow_what_clustermapper_denies(mapped):
    lab, qp = mapped
    fault = lab.inject({"kind": "link_down", "link": LINK})
    lab.sleep("200us")
    lab.allow_link(*LINK)
    qp.allow(value_of(qp, 0, 1))
    assert denied(qp) == {(0, 1)}
    fault.repair()
    lab.sleep("200us")
    assert denied(qp) == set()


def test_clustermapper_cannot_allow_what_a_user_denies(mapped):
    lab, qp = mapped
    lab.deny_link(*LINK)
    lab.inject({"kind": "link_down", "link": LINK, "for": "200us"})
    lab.sleep("500us")
    assert denied(qp) == {(0, 1)}


def test_a_link_and_an_ev_are_denied_apart_and_once_allowed_is_enough(mapped):
    lab, qp = mapped
    ev = value_of(qp, 0, 1)
    for _ in range(2):
        qp.deny(ev)
        lab.deny_link(*LINK)
        lab.deny_port("nic0", 1)
    qp.allow(ev)
    assert denied(qp) == {(0, 1)}
    lab.allow_link(*LINK[::-1])
    lab.allow_port("nic0", 1)
    assert denied(qp) == set()
    lab.sleep("20us")
    assert all(send(lab, qp))


def test_a_repair_does_not_open_a_denied_port(mapped):
    lab, qp = mapped
    lab.deny_port("nic0", 1)
    lab.inject({"kind": "link_down", "link": ["nic0", "p1-t0-0"], "for": "5us"})
    lab.sleep("20us")
    assert send(lab, qp)[1] == 0
