"""The native switch's P4Runtime server, through p4runtime-shell's client."""

import pytest

from octoctl.errors import LabError
from octoctl.p4rt.program import load_compiled
from octoctl.p4rt.session import Session
from octoplane.switch.server import Target, serve
from tests.switch.bench import Bench
from tests.switch.corpus import ENTRIES, NEXT, OWN, frame


@pytest.fixture
def switch():
    bench = Bench(entries=[])
    target = Target(bench.device)
    target.wipe()
    server, port = serve({7: target}, "127.0.0.1:0")
    with Session("p0-t0-0", f"127.0.0.1:{port}", 7, load_compiled()) as session:
        yield bench, session, target
    server.stop(None).wait()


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


def test_a_wiped_switch_has_no_pipeline(switch):
    _, session, target = switch
    session.push_pipeline()
    target.wipe()
    with pytest.raises(LabError, match=r"FAILED_PRECONDITION.*no pipeline"):
        session.write(ENTRIES)
