"""Two NICs with a channel between them that a test controls. No switch and no engine."""

from heapq import heappop, heappush
from itertools import count

from scapy.layers.l2 import Ether

from octoctl.fabrics.clos.routes import ClosRouter
from octoctl.model.units import NEVER, US
from octoctl.routing.survey import PathCost, Survey
from octoplane.nic.memory import Buffer, Region
from octoplane.nic.nic import Nic, Outputs
from octoplane.nic.port import Port
from octoplane.nic.queue_pair import Connection, WriteRequest
from octoplane.transports.bth import BthDemux
from octoplane.transports.mrc.options import MrcOptions
from octoplane.transports.mrc.queue_pair import MrcQueuePair
from octoplane.transports.mrc.queues import QueueSizing
from octoplane.wire.formats import DATA_OVERHEAD_BYTES
from octoplane.wire.packet import Packet

ONE_WAY = 4 * US
QP = 17
SURVEY = Survey((PathCost(2 * ONE_WAY, (100 * 10**9,) * 4),))
QUEUES = QueueSizing(256 + DATA_OVERHEAD_BYTES, 2 * ONE_WAY, depth=60)


class Recording(Region):
    """Memory that remembers where it was written."""

    def __init__(self, size):
        self.size = size
        self.data = bytearray(size)
        self.writes = []

    def read(self, offset, length):
        return bytes(self.data[offset : offset + length])

    def fingerprint(self):
        return self.data.hex()

    def write(self, offset, data):
        self.writes.append(offset)
        self.data[offset : offset + len(data)] = data


def perfect(frame):
    return [(ONE_WAY, frame)]


class Pair:
    """`channel(frame)` gives the copies that arrive, each as (delay, frame)."""

    def __init__(self, channel=perfect, *, planes=2, paths=2, first_psn=0, far=None, **options):
        options = {"mtu": 256, "queues": QUEUES, "window_packets": 64, **options}
        self.channel = channel
        self.outputs = Outputs()
        self.now = 0
        self.sent = []
        self._flight, self._serial, self._requests = [], count(), count()
        self.nics, self.qps = [], []
        for number, own in enumerate((options, options | (far or {}))):
            ports = [Port(plane, 100 * number + plane, 100 * 10**9) for plane in range(planes)]
            nic = Nic(
                number, ports, ClosRouter(planes, paths, 1), BthDemux(number, 4791), self.outputs
            )
            connection = Connection(QP, 1 - number, QP, first_psn, first_psn, SURVEY, number)
            self.nics.append(nic)
            self.qps.append(MrcQueuePair(nic, connection, MrcOptions(**own)))

    def target(self, size):
        region = Recording(size)
        return region, self.nics[1].register(region)

    def post(self, data, rkey, address=0, immediate=None):
        self.nics[0].now_ps = self.now
        request = WriteRequest(
            next(self._requests), Buffer(data), 0, len(data), rkey, address, immediate
        )
        self.qps[0].post_write(request, self.now)

    def run(self, until=5000 * US):
        while True:
            for start, handle, frame in self.outputs.frames:
                number, plane = divmod(handle, 100)
                self.sent.append((start, frame))
                for delay, copy in self.channel(frame):
                    heappush(
                        self._flight, (start + delay, next(self._serial), 1 - number, plane, copy)
                    )
            self.outputs.frames.clear()
            nic = min(self.nics, key=lambda nic: nic.deadline_ps)
            arrival = self._flight[0][0] if self._flight else NEVER
            self.now = min(arrival, nic.deadline_ps, until)
            if self.now == until:
                return self
            if arrival == self.now:
                _, _, number, plane, frame = heappop(self._flight)
                self.nics[number].receive(self.now, self.nics[number].ports[plane], frame)
            else:
                nic.advance(self.now)

    @property
    def errors(self):
        """For each write that has ended, in order of completion."""
        return [done.error for done in self.outputs.completions if done.request is not None]

    @property
    def immediates(self):
        return [done.immediate for done in self.outputs.completions if done.request is None]

    def events(self, name):
        return [event for event in self.outputs.events if event.name == name]

    def packets(self, *opcodes):
        """What was sent, as Scapy reads it."""
        return [Ether(frame) for _, frame in self.sent if Packet(frame).opcode in opcodes]


def is_data(frame):
    return 0xC6 <= Packet(frame).opcode <= 0xCB


def dropping(condition):
    return lambda frame: [] if condition(Packet(frame)) else perfect(frame)


def with_class(frame, dscp=None, ecn=None):
    changed = Ether(frame[:54])
    tc = changed.payload.tc
    changed.payload.tc = (tc >> 2 if dscp is None else dscp) << 2 | (tc & 3 if ecn is None else ecn)
    return bytes(changed) + frame[54:]
