"""The sending half of a QP: it sprays packets over its EVs and sends again what is lost."""

import random
from typing import Final

from octoctl.routing import dscp
from octoctl.units import NEVER, SECOND, WIRE_OVERHEAD_BYTES
from octoplane.mrc.congestion import PathProfile
from octoplane.mrc.endpoint import Neighbour
from octoplane.mrc.ev import Ev, EvState
from octoplane.mrc.ev_set import EvSet
from octoplane.mrc.options import PSNS_PER_MPR, MrcOptions
from octoplane.mrc.probes import Prober
from octoplane.mrc.retry import Retries
from octoplane.mrc.round_trip import RoundTrips
from octoplane.mrc.scoreboard import IN_FLIGHT, Scoreboard, Transmission
from octoplane.mrc.send_queue import Message, SendQueue
from octoplane.nic.events import Completed
from octoplane.nic.nic import Nic
from octoplane.nic.port import Port
from octoplane.nic.queue_pair import Connection, Sender, WriteRequest
from octoplane.wire import codes, formats
from octoplane.wire.codes import PSN_HALF, PSN_MASK, psn_distance
from octoplane.wire.formats import DATA_COST_BYTES
from octoplane.wire.packet import Packet, Rejected

# In a wide incast one packet is trimmed hundreds of times with nothing wrong, so NACKs
# have a retry limit of their own.
_MOST_ATTEMPTS: Final = 4096
_FLUSHED: Final = "flushed: the QP is in error"


class Requester(Sender):
    def __init__(
        self, nic: Nic, connection: Connection, neighbour: Neighbour, options: MrcOptions
    ) -> None:
        self._nic = nic
        self._connection = connection
        self._peer = peer = neighbour.peer
        self._options = options
        self._peer_qp = connection.peer_qp
        self._trimming = options.trimming
        self._queue = SendQueue(connection.first_psn, options.mtu, options.max_immediates)
        self._board = Scoreboard(connection.first_psn)
        self._retries = Retries(options)
        self._round_trips = RoundTrips(connection.base_rtt_ps, options.queue_ps, options.timeout_ps)
        rng = random.Random(connection.seed)
        self.evs = EvSet(peer.paths.counts, options.evs, rng, self._note_ev)
        self._prober = Prober(nic, connection, peer, self.evs, self._round_trips, options)
        self._policy = options.ev_policy()
        self.congestion = options.congestion_control(self._profile())
        self._psn_window = options.mpr * PSNS_PER_MPR
        self._small_window_bytes = 2 * options.sack_every * (options.mtu + DATA_COST_BYTES)
        self._open_mask = 0
        # Each packet counts once however often it is sent, as it does in `rcvd_bytes`.
        self._unreceived_bytes = 0
        self._received_units = 0
        self._sent_ps = self._heard_ps = self._solicited_ps = 0
        self.error: str | None = None
        neighbour.watchers.append(self._on_peer_changed)
        self._on_peer_changed(nic.now_ps)

    def post(self, request: WriteRequest, now: int) -> None:
        if not self._queue.incomplete:
            self._heard_ps = now
        self._queue.post(request)
        if self.error is not None:
            self._fail(self.error, None)
        self._refresh(now)

    @property
    def progress(self) -> tuple[int, int]:
        """Data packets sent for the first time so far, and those posted but not yet sent."""
        queue = self._queue
        unsent = queue.incomplete[-1].last_seq + 1 - queue.next_seq if queue.incomplete else 0
        return queue.next_seq - self._connection.first_psn, unsent

    def abort(self, cause: str) -> None:
        """Put the QP in error, which flushes its writes."""
        self._fail(cause, None)

    def send(self, port: Port, now: int) -> bool:
        if not self._open_mask >> port.plane & 1:
            return False
        evs = self.evs.active[port.plane]
        board, queue = self._board, self._queue
        lost = board.next_lost() if board.lost_bytes else None
        if lost is not None and len(evs) > 1 and lost.ev.plane == port.plane:
            evs = [ev for ev in evs if ev is not lost.ev]
        ev = self._policy.choose(evs, now)
        if ev is None:
            return False

        round_trips = self._round_trips
        if lost is None:
            message, seq = queue.take()
            traffic_class, flags = dscp.TRIMMABLE, 0
            # Whenever no later packet may come soon enough to draw a SACK.
            if (
                queue.current is None
                or now - self._sent_ps > round_trips.base_ps >> 2
                or self.congestion.window_bytes < self._small_window_bytes
            ):
                flags = codes.FLAG_ACK_REQUEST
        else:
            message, seq = lost.message, lost.seq
            traffic_class, flags = dscp.TRIMMABLE_RETX, codes.FLAG_RETRANSMITTED
        headers, payload = message.packet(
            seq,
            self._peer_qp,
            flags,
            round_trips.timestamp(now),
            round_trips.timestamp_format,
        )
        if not self._trimming:
            traffic_class = dscp.NO_TRIM
        self._nic.emit(port, self._peer.header_of(ev).frame(traffic_class, headers, payload))
        self._sent_ps = now

        sent = Transmission(message, seq, len(payload) + DATA_COST_BYTES, ev, now)
        if lost is None:
            board.add(sent)
            self._unreceived_bytes += sent.cost
            self._nic.counters.data_packets += 1
        else:
            board.replace(lost, sent)
            self._nic.counters.retransmits += 1
            psn = seq & PSN_MASK
            self._note("retransmit", psn=psn, cause=lost.cause, lost_ev=lost.ev.value, ev=ev.value)
        if not self._may_send():
            self._refresh(now)
        return True

    def on_sack(self, packet: Packet, now: int) -> None:
        (first, ack_offset, entropy, _, _, cack_psn, bitmap_offset, bitmap,
         timestamp, ooo_count, units) = packet.read(formats.SACK)  # fmt: skip
        board, round_trips = self._board, self._round_trips
        cack = self._sent_seq(cack_psn)
        base = cack + bitmap_offset
        probe_reply = first & formats.SACK_PROBE_REPLY
        if board.acknowledge(cack, base, bitmap, cack if probe_reply else cack + ack_offset):
            self._retries.count = 0
            self._heard_ps = now
        rtt_ps = round_trips.measure(timestamp, now)

        new_units = (units - self._received_units) & PSN_MASK
        if new_units >= PSN_HALF:
            new_units = 0  # This SACK was overtaken by a later one.
        self._received_units += new_units
        self._unreceived_bytes -= new_units << 8
        mark = first >> formats.SACK_MARK_SHIFT & 3
        self.congestion.on_sack(now, new_units << 8, rtt_ps, mark != 0, self._inflight_bytes())

        if (mark or probe_reply) and (ev := self.evs.known.get(entropy)) is not None:
            if mark == codes.MARK_ALWAYS_SKIP:
                self._retire(ev, now, "the responder asked", now)
            elif probe_reply:
                self._prober.on_reply(ev, ack_offset, now)
                self._update_open_mask()
            if mark == codes.MARK_SKIP_ONCE:
                self._skip(ev, now, "ECN")
        for sent, proven in board.overdue(
            now - rtt_ps, round_trips.reorder_ps, cack, base, ooo_count & 0x7FFF
        ):
            self._on_overdue(sent, proven, now)
        self._refresh(now)

    def on_nack(self, packet: Packet, now: int) -> None:
        reason, _, _, _, psn, _, timestamp = packet.read(formats.NACK)
        name = codes.NACK_NAMES.get(reason, f"{reason:#x}")
        sent = self._board.unacked(self._sent_seq(psn))
        if sent is None or sent.state != IN_FLIGHT:
            return
        if timestamp != self._round_trips.timestamp(sent.sent_ps):
            return  # It is about an earlier copy of the packet.
        if reason == codes.NACK_UNEXP_EVENT or sent.attempt >= _MOST_ATTEMPTS:
            self._fail(f"retry limit exceeded: NACK {name}", sent.message)
            return
        self._retries.count = 0
        self._heard_ps = now
        sent.ev.delivered_ps = max(sent.ev.delivered_ps, sent.sent_ps)
        self._lose(sent, name, now, trimmed=True)
        if reason == codes.NACK_TRIMMED:
            self._skip(sent.ev, now, "trim")
        self._refresh(now)

    def on_ack(self, packet: Packet, now: int) -> None:
        syndrome = packet.read(formats.ACK)[0] >> 24
        seq = self._sent_seq(packet.psn)
        accepted = seq if syndrome == codes.SYNDROME_OK else seq - 1
        self._board.acknowledge(accepted, accepted, 0, accepted)
        for message in self._queue.complete_through(accepted):
            self._retries.count = 0
            self._heard_ps = now
            self._complete(message, None)
        if syndrome != codes.SYNDROME_OK and self._queue.incomplete:
            cause = codes.SYNDROME_NAMES.get(syndrome, f"NAK {syndrome:#x}")
            self._fail(cause, self._queue.incomplete[0])
        self._refresh(now)

    def on_timer(self, now: int) -> None:
        if not self._queue.incomplete:
            return
        if now >= self._timeout_ps(now):
            self._on_timeout(now)
        elif now >= self._solicit_ps():
            self._solicited_ps = now
            self._prober.solicit(now)
        self._refresh(now)

    def _inflight_bytes(self) -> int:
        return self._unreceived_bytes - self._board.lost_bytes

    def _may_send(self) -> bool:
        board, queue = self._board, self._queue
        if not self._open_mask or self.error is not None:
            return False
        if not board.lost_bytes and (
            queue.current is None or queue.next_seq - board.cack > self._psn_window
        ):
            return False
        inflight = self._unreceived_bytes - board.lost_bytes
        return inflight < self.congestion.window_bytes or board.oldest() is None

    def _refresh(self, now: int) -> None:
        """Tell the NIC whether there is something to send, and when next to call."""
        ready = self._may_send()
        if ready and self.ready and self.timer_ps < NEVER:
            return  # While packets keep going out, the deadlines only move later.
        self._nic.set_ready(self, ready)
        if self._queue.incomplete:
            self._nic.arm(self, min(self._timeout_ps(now), self._solicit_ps()))

    def _timeout_ps(self, now: int) -> int:
        oldest = self._board.oldest()
        if oldest is not None:
            waiting_since = oldest.sent_ps
        else:
            # A QP that only waits for its turn on a port has nothing to time out.
            waiting_since = now if self.ready else self._heard_ps
        return max(waiting_since, self._retries.since_ps) + self._retries.timeout_ps

    def _solicit_ps(self) -> int:
        """When to probe for a SACK, because no packet is on its way that would bring one."""
        round_trips = self._round_trips
        oldest = self._board.oldest_watched()
        if self.ready:
            due_ps = max(self._sent_ps, self._nic.now_ps if oldest is None else 0)
            due_ps += round_trips.reorder_ps
        elif oldest is None:
            due_ps = max(self._sent_ps, self._heard_ps) + round_trips.reorder_ps
        else:
            due_ps = oldest.sent_ps + round_trips.reorder_ps + round_trips.tick_ps
            due_ps = max(due_ps, self._sent_ps + (round_trips.base_ps >> 2))
        return max(due_ps, self._solicited_ps + (round_trips.base_ps >> 1 << self._retries.count))

    def _on_timeout(self, now: int) -> None:
        self._nic.counters.timeouts += 1
        if not self._retries.expire(now):
            cause = f"retry limit exceeded: no progress in {self._retries.count} timeouts"
            self._fail(cause, self._queue.incomplete[0])
            return
        self._note("timeout", retry=self._retries.count)
        for sent in self._board.in_flight():
            if sent.state == IN_FLIGHT and now - sent.sent_ps >= self._options.timeout_ps // 2:
                self._lose(sent, "timeout", now)
                self._retire(sent.ev, sent.sent_ps, "timeout", now)
        if not self._open_mask:
            self.evs.widen()
            self._update_open_mask()

    def _on_overdue(self, sent: Transmission, proven: bool, now: int) -> None:
        if sent.state != IN_FLIGHT:
            return
        ev = sent.ev
        path_failed = ev.standing is not EvState.GOOD or not self._peer.is_open(ev.value)
        if path_failed or not sent.fast_resent:
            sent.fast_resent |= not path_failed
            self._lose(sent, "SACK", now)
        if proven or ev.delivered_ps < sent.sent_ps:
            self._retire(ev, sent.sent_ps, "loss", now)

    def _lose(self, sent: Transmission, cause: str, now: int, trimmed: bool = False) -> None:
        self._board.mark_lost(sent, cause)
        self.congestion.on_loss(now, sent.cost, trimmed, self._inflight_bytes())

    def _retire(self, ev: Ev, lost_sent_ps: int, cause: str, now: int) -> None:
        # A port that is known to be down explains the loss, and its EVs stay ready for it.
        if not self._peer.is_open(ev.value) or not self.evs.retire(ev, lost_sent_ps, cause):
            return
        self._nic.counters.evs_retired += 1
        self._update_open_mask()
        self._prober.probe_soon(ev, now)
        if ev.delivered_ps < lost_sent_ps:
            for sent in self._board.in_flight():
                if sent.ev is ev:
                    self._lose(sent, "EV retired", now)

    def _skip(self, ev: Ev, now: int, cause: str) -> None:
        wire_bytes = self._options.mtu + formats.DATA_OVERHEAD_BYTES + WIRE_OVERHEAD_BYTES
        packet_ps = int(wire_bytes * self._nic.ports[ev.plane].ps_per_byte)
        self.evs.skip(ev, now, packet_ps, self._round_trips.base_ps, cause)

    def _update_open_mask(self) -> None:
        self._open_mask = self._peer.open_mask & self.evs.active_planes()

    def _on_peer_changed(self, now: int) -> None:
        self.evs.apply_denylist(self._peer.denied)
        self._update_open_mask()
        self._refresh(now)

    def _sent_seq(self, psn: int) -> int:
        seq = self._board.cack + psn_distance(psn, self._board.cack)
        if seq >= self._queue.next_seq:
            raise Rejected("it acknowledges a packet that was never sent")
        return seq

    def _complete(self, message: Message, error: str | None) -> None:
        nic, request = self._nic, message.request
        nic.outputs.completions.append(
            Completed(
                nic.now_ps, nic.number, self._connection.qp, request.request, request.length,
                error=error,
            )
        )  # fmt: skip

    def _fail(self, cause: str, culprit: Message | None) -> None:
        if self.error is None:
            self._note("qp_error", cause=cause)
        self.error = cause
        self._prober.stopped = True
        self._nic.set_ready(self, False)
        for message in self._queue.flush():
            self._complete(message, cause if message is culprit else _FLUSHED)

    def _profile(self) -> PathProfile:
        options = self._options
        counts = self._peer.paths.counts
        rate_bps = sum(port.rate_bps for port in self._nic.ports if counts[port.plane])
        packet_bytes = options.mtu + DATA_COST_BYTES
        wire_bytes = options.mtu + formats.DATA_OVERHEAD_BYTES + WIRE_OVERHEAD_BYTES
        bdp_packets = max(2, rate_bps * self._connection.base_rtt_ps / (8 * SECOND * wire_bytes))
        return PathProfile(
            base_rtt_ps=self._connection.base_rtt_ps,
            fabric_rtt_ps=max(options.fabric_rtt_ps, self._connection.base_rtt_ps),
            bdp_bytes=round(bdp_packets * packet_bytes),
            packet_bytes=packet_bytes,
            max_window_bytes=(options.window_packets or int(1.5 * bdp_packets)) * packet_bytes,
            trimming=options.trimming,
        )

    def _note(self, event: str, **details: object) -> None:
        self._nic.note(event, qp=self._connection.qp, **details)

    def _note_ev(self, ev: Ev, state: EvState, cause: str) -> None:
        self._note("ev", ev=ev.value, plane=ev.plane, path=ev.path, state=state.value, cause=cause)
