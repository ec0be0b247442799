"""Who may write to a native switch: sections 5 and 16.2 of P4Runtime 1.4.1."""

import pytest
from p4.v1 import p4runtime_pb2 as pb

from octoplane.dataplane.switch.server import MAX_STREAMS
from tests.dataplane.switch.client import DEVICE, config, status


def may_write(client):
    return {"OK": True, "PERMISSION_DENIED": False}[client.set_config("VERIFY", config())]


def primary(served, election_id, role=""):
    client = served.join(election_id, role)
    assert client.hears() == ("OK", election_id)
    return client


def test_every_client_hears_of_a_new_primary_but_not_of_a_new_backup(served):
    first, second = primary(served, 5), primary(served, 9)
    assert first.hears() == ("ALREADY_EXISTS", 9)
    assert served.join(7).hears() == ("ALREADY_EXISTS", 9)
    assert (may_write(first), may_write(second)) == (False, True)
    assert first.leave() == second.leave() == []


@pytest.mark.parametrize(
    "how", ["closes", "is cancelled", "lowers its id", "unsets its id", "errs"]
)
def test_no_backup_is_promoted_when_the_primary(served, how):
    leader, backup = primary(served, 9), served.join(5)
    assert backup.hears() == ("ALREADY_EXISTS", 9)
    {
        "closes": leader.leave,
        "is cancelled": leader.stream.cancel,
        "lowers its id": lambda: leader.bid(6),
        "unsets its id": lambda: leader.bid(None),
        "errs": lambda: leader.bid(5),
    }[how]()
    assert backup.hears() == ("NOT_FOUND", 9)
    assert (may_write(leader), may_write(backup)) == (False, False)
    backup.bid(8)
    assert backup.hears() == ("NOT_FOUND", 9)
    backup.bid(9)
    assert backup.hears() == ("OK", 9)
    assert may_write(backup)


def test_a_client_may_come_straight_back_with_its_id(served):
    for _ in range(20):
        primary(served, 9).leave()


def test_an_id_in_use_is_refused(served):
    leader = primary(served, 9)
    assert status(served.join(9).hears) == "INVALID_ARGUMENT"
    assert may_write(leader)


def test_an_unset_id_is_never_primary_and_zero_can_be(served):
    standbys = [served.join(None), served.join(None)]
    assert [standby.hears() for standby in standbys] == [("NOT_FOUND", None)] * 2
    assert not may_write(standbys[0])
    assert may_write(primary(served, 0))
    assert standbys[0].hears() == ("ALREADY_EXISTS", 0)
    assert not may_write(standbys[0])


def test_each_role_has_its_own_primary(served):
    clients = [primary(served, 9), primary(served, 9, "routes"), primary(served, 1, "queues")]
    assert all(map(may_write, clients))
    assert clients[2].write(role="routes") == "PERMISSION_DENIED"
    assert clients[2].write(role="unheard of") == "NOT_FOUND"
    assert [client.leave() for client in clients] == [[]] * 3


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"device_id": DEVICE + 1}, "FAILED_PRECONDITION"),
        ({"device_id": 99}, "FAILED_PRECONDITION"),
        ({"role": {"name": "other"}}, "FAILED_PRECONDITION"),
        ({"role": {"config": {"type_url": "unknown"}}}, "INVALID_ARGUMENT"),
        ({"role": {"id": 3}}, "UNIMPLEMENTED"),
    ],
)
def test_a_stream_keeps_its_device_and_role(served, change, code):
    client = primary(served, 9)
    client.bid(9, **change)
    assert status(client.hears) == code
    assert not may_write(client)


def test_packet_out_is_unimplemented(served):
    client = primary(served, 9)
    client.requests.put(pb.StreamMessageRequest(packet={"payload": b"frame"}))
    assert status(client.hears) == "UNIMPLEMENTED"


def test_a_reboot_forgets_past_primaries(served):
    primary(served, 9).leave()
    served.target.wipe()
    leader = primary(served, 2)
    served.target.wipe()
    assert served.join(1).hears() == ("ALREADY_EXISTS", 2)
    assert may_write(leader)


def test_too_many_streams_are_refused_and_the_rest_are_still_served(served):
    leader = primary(served, 9)
    standbys = [served.join(None) for _ in range(MAX_STREAMS - 1)]
    assert {standby.hears() for standby in standbys} == {("ALREADY_EXISTS", 9)}
    assert status(served.join(None).hears) == "RESOURCE_EXHAUSTED"
    assert may_write(leader)
    standbys[0].leave()
    assert served.join(None).hears() == ("ALREADY_EXISTS", 9)
