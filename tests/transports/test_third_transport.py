"""A transport with a header of its own needs no change to the NIC or to the C engine."""

from dataclasses import replace
from struct import Struct

from octoctl.model.paths import ev_value
from octoctl.model.units import US
from octoctl.routing import dscp
from octoctl.routing.tables import QueuePolicy, switch_entries
from octoplane.lab.run import RunOptions, run_plan
from octoplane.nic.events import Completed
from octoplane.nic.header import Bits, HeaderLayout
from octoplane.nic.queue_pair import Demux, QueuePair, Timer
from octoplane.nic.transport import Transport
from octoplane.scenario.plan import make_plan, open_scenario
from octoplane.wire.path_header import PathHeader
from tests.support import events_of, write

# Sequence number, QP, opcode, key and address: nothing is where a BTH has it.
HEADER = Struct("!HHxBII")
DATA, ACK = 1, 2
MTU, UDP_PORT, TIMEOUT_PS = 1024, 9999, 20 * US
# Ethernet, two IPv6 headers and UDP come first, and `PathHeader` adds a checksum.
START, END = 102, -4


class Alarm(Timer):
    def __init__(self, ring):
        self.ring = ring

    def on_timer(self, now):
        self.ring(now)


class StopAndWait(QueuePair):
    """It carries one write, a packet at a time, on one path."""

    def __init__(self, nic, connection):
        self.nic, self.connection = nic, connection
        usids = nic.router.paths(nic.number, connection.peer).usids(0, 0)
        self.path = PathHeader(
            src=nic.number, dst=connection.peer, ev=ev_value(0, 0), usids=usids, udp_port=UDP_PORT
        )
        self.request, self.acknowledged, self.expected = None, 0, 0
        self.alarm, self.due_ps = Alarm(self.on_alarm), 0

    def post_write(self, request, now):
        self.request = request
        self.send_data(now)

    def post_receives(self, count):
        raise NotImplementedError

    def on_ports_changed(self, now):
        pass

    def on_alarm(self, now):
        if self.request and now < self.due_ps:
            self.nic.arm(self.alarm, self.due_ps)
        elif self.request:
            self.nic.counters.retransmits += 1
            self.send_data(now)

    def send_data(self, now):
        request, offset = self.request, self.acknowledged * MTU
        payload = request.source.read(request.offset + offset, min(MTU, request.length - offset))
        self.send(DATA, self.acknowledged, request.rkey, request.address + offset, payload)
        self.due_ps = now + TIMEOUT_PS
        self.nic.arm(self.alarm, self.due_ps)

    def send(self, opcode, sequence, key=0, address=0, payload=b""):
        header = HEADER.pack(sequence, self.connection.peer_qp, opcode, key, address)
        self.nic.emit(self.nic.ports[0], self.path.frame(dscp.NO_TRIM, header, payload))

    def on_packet(self, opcode, sequence, key, address, payload, now):
        nic, request = self.nic, self.request
        if opcode == DATA:
            if sequence == self.expected:
                nic.region(key).write(address, payload)
                self.expected += 1
            self.send(ACK, sequence)
        elif sequence == self.acknowledged:
            self.acknowledged += 1
            if self.acknowledged * MTU < request.length:
                self.send_data(now)
            else:
                self.request = None
                done = Completed(
                    now, nic.number, self.connection.qp, request.request, request.length
                )
                nic.outputs.completions.append(done)


class ToyDemux(Demux):
    def __init__(self):
        self.udp_port = UDP_PORT

    def deliver(self, receivers, frame, port, now):
        sequence, qp, opcode, key, address = HEADER.unpack_from(frame, START)
        payload = frame[START + HEADER.size : END]
        receivers[qp].on_packet(opcode, sequence, key, address, payload, now)


class Toy(Transport):
    name = "toy"
    header = HeaderLayout(
        length_bytes=HEADER.size,
        opcode_at=5,
        dst_qp=Bits(16, 16),
        psn=Bits(3, 13),
        data_opcodes=frozenset([DATA]),
        answer_opcodes=frozenset([ACK]),
    )
    mtu = MTU
    frame_bytes = START + HEADER.size + MTU - END

    def switch_entries(self, fabric, switch):
        return switch_entries(fabric, switch, lambda _: QueuePolicy(64, False, 16, 32))

    def demux(self, nic):
        return ToyDemux()

    def create_qp(self, nic, connection):
        nic.receivers[connection.qp] = StopAndWait(nic, connection)


def test_it_completes_a_write_and_its_lost_packets_are_counted():
    cut = {"kind": "blackhole", "switch": "p0-t1-0", "at": "26us", "for": "50us"}
    scenario = {"fabric": {"planes": 1}, "workload": [write("16KiB")], "faults": [cut]}
    plan, events = make_plan(open_scenario(scenario)), []
    plan = replace(plan, lab_config=replace(plan.lab_config, transport=Toy()))
    result = run_plan(plan, RunOptions(listeners=[events.append])).to_json()
    result["events"] = [event.to_json() for event in events]
    assert (result["ok"], result["transport"]) == (True, "toy")
    (connected,) = events_of(result, "connect")
    lost = [(e["src"], e["dst"], e["dst_qp"], e["psn"]) for e in events_of(result, "lost")]
    assert lost == [("nic0", "nic2", connected["dst_qp"], 3)] * 3
    assert result["faults"][0]["lost_packets"] == result["counters"]["retransmits"] == 3
    assert result["faults"][0]["outcome"] == "stalled"
