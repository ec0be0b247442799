"""The native switch's P4Runtime server, through p4runtime-shell's client."""

import pytest

from octoctl.model.errors import LabError
from octoctl.p4rt.program import load_compiled
from octoctl.p4rt.session import Session
from tests.dataplane.switch.client import DEVICE
from tests.dataplane.switch.corpus import ENTRIES, NEXT, OWN, frame


@pytest.fixture
def switch(served):
    with Session("p0-t0-0", served.address, DEVICE, load_compiled()) as session:
        yield served.bench, session, served.target


def test_entries_written_forward_and_can_be_read_changed_and_deleted(switch):
    bench, session, _ = switch
    packet = [(1, frame([OWN, NEXT[0]]))]
    assert bench.send(packet) == []
    session.push_pipeline()
    session.write(ENTRIES)
    assert [port for port, _ in bench.send(packet)] == [0]
    assert session.read_table("next_hop") == ENTRIES[1:6]
    assert session.read_counter("port_rx", 3) == [0, 1, 0]
    session.write([ENTRIES[1]._replace(params=(4, 0))], "MODIFY")
    assert [port for port, _ in bench.send(packet)] == [4]
    session.write([ENTRIES[1]], "DELETE")
    assert bench.send(packet) == []


def test_a_rejected_write_names_switch_table_entry_and_reason(switch):
    _, session, _ = switch
    session.push_pipeline()
    session.write(ENTRIES[:1])
    with pytest.raises(LabError, match=r"p0-t0-0 rejected local_sid\[0xfcbbbb00a000\].*exists"):
        session.write(ENTRIES[::-1])
    with pytest.raises(LabError, match="0x200 does not fit in 9 bits"):
        session.write([ENTRIES[1]._replace(params=(512, 0))], "MODIFY")


def test_a_refused_read_names_its_reason(switch):
    _, session, _ = switch
    session.push_pipeline()
    with pytest.raises(LabError, match="p0-t0-0 refused a read: drops has no cell"):
        session.read_counter("drops", 20)


def test_a_session_in_its_own_role_leaves_a_users_client_primary(served):
    user = served.join(1)
    assert user.hears() == ("OK", 1)
    program = load_compiled()
    with Session("s", served.address, DEVICE, program, election_id=(2, 0), role="lab") as session:
        session.push_pipeline()
        session.write(ENTRIES)
    assert user.write() == []
    assert user.leave() == []


def test_a_wiped_switch_has_no_pipeline(switch):
    _, session, target = switch
    session.push_pipeline()
    target.wipe()
    with pytest.raises(LabError, match=r"FAILED_PRECONDITION.*no pipeline"):
        session.write(ENTRIES)
