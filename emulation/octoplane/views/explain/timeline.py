"""Puts a packet's hops and the sender's decisions into words, in order of time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from octoctl.model.paths import ev_path, ev_plane
from octoplane.records.events import (
    Carrier,
    EvChanged,
    GoBack,
    Lost,
    NicEvent,
    PortStatus,
    QpError,
    Retransmit,
    Timeout,
)
from octoplane.views.explain.frame import Frame
from octoplane.views.explain.history import Flow, History
from octoplane.views.explain.packet_trace import PacketTrace, PacketTraces
from octoplane.wire import codes, formats

Resend = Retransmit | GoBack

# The log and the capture round one instant differently.
_ROUNDING_US = 0.002
_CAUSES = {
    "SACK": "SACKs showed later packets arriving without it",
    "timeout": "nothing acknowledged it before the timeout",
    "EV retired": "its EV was retired while it was in flight",
    "TRIMMED": "a NACK said that it was trimmed",
    "TRIMMED_LASTHOP": "a NACK said that the last hop had trimmed it",
}
_EV_CHANGES = {
    "SKIP": "skips {ev} for a turn",
    "ASSUMED_BAD": "retires {ev} as ASSUMED_BAD",
    "GOOD": "takes {ev} into use as GOOD",
    "DENIED": "sets {ev} to DENIED",
}


class Line(NamedTuple):
    """One line of an explanation. `tone` is "hop", "trouble", "reaction" or "plain"."""

    time_us: float
    text: str
    tone: str = "plain"


class Timeline:
    """The timeline of one packet. With no `traces`, it has only what the event log knows."""

    def __init__(self, history: History, flow: Flow, psn: int, traces: PacketTraces | None) -> None:
        self._history, self._flow, self._traces = history, flow, traces
        mishaps = history.mishaps.get(flow, {}).get(psn, [])
        self._losses = [event for event in mishaps if isinstance(event, Lost)]
        self._resends: list[Resend] = [event for event in mishaps if isinstance(event, Retransmit)]
        self._at_sender = history.at_sender(flow)
        self._resends += [
            event
            for event in self._at_sender
            if isinstance(event, GoBack) and 0 <= codes.psn_distance(psn, event.psn) < event.packets
        ]

    def lines(self) -> list[Line]:
        # Lines of one instant keep the order in which they are added.
        lines = [line for resend in self._resends for line in self._resend(resend)]
        if self._traces is not None:
            for number, copy in enumerate(self._traces.copies):
                lines += self._copy(number, copy, self._traces)
            lines += self._answers(self._traces)
        lines += map(self._loss, self._losses)
        ordered = sorted(dict.fromkeys(lines), key=lambda line: line.time_us)
        if errors := [event for event in self._at_sender if isinstance(event, QpError)]:
            ordered.append(Line(errors[0].t_us, f"the QP fails: {errors[0].cause}", "trouble"))
        return ordered

    def _copy(self, number: int, copy: PacketTrace, traces: PacketTraces) -> Iterator[Line]:
        first, last = copy[0], copy[-1]
        name = codes.OPCODE_NAMES.get(first.packet.opcode, "RoCE Write")
        what = f"copy {number + 1}" if number else f"it ({name}, {first.packet.length:,} bytes)"
        path = f" on {_ev(first.packet.ev)}" if first.packet.opcode in codes.OPCODE_NAMES else ""
        sent_us = first.time_ns / 1000
        before_us = traces.copies[number - 1][0].time_ns / 1000 if number else math.inf
        why = [
            _because(resend)
            for resend in self._resends
            if before_us < resend.t_us - _ROUNDING_US <= sent_us
        ]
        text = f"{first.src} sends {what}{path}{''.join(why[-1:])}"
        yield Line(sent_us, text, "reaction" if number else "plain")
        for before, hop in zip([first, *copy], copy, strict=False):
            time_us = hop.time_ns / 1000
            if hop.packet.trimmed and not before.packet.trimmed:
                where = "last-hop " if hop.dst == self._flow.dst else ""
                text = f"{hop.src} trims it to {hop.packet.length} bytes"
                yield Line(time_us, f"{text}: its {where}queue to {hop.dst} is full", "trouble")
            if hop.packet.marked and not before.packet.marked:
                text = f"{hop.src} marks it with ECN: its queue to {hop.dst} is long"
                yield Line(time_us, text, "trouble")
            since = f"  (+{(hop.time_ns - before.time_ns) / 1000:.3f} µs)" * (hop is not first)
            yield Line(time_us, f"  {hop.src} → {hop.dst}{since}", "hop")
        last_us = last.time_ns / 1000
        later = [
            c[-1].time_ns / 1000 for c in traces.copies[number + 1 :] if c[-1].link == last.link
        ]
        until_us = min(later, default=math.inf) - _ROUNDING_US
        killed = any(
            loss.link == last.link and last_us - _ROUNDING_US <= loss.t_us < until_us
            for loss in self._losses
        )
        if not killed and last.dst != self._flow.dst:
            text = f"it never leaves {last.dst}: dropped there, or still queued when the run ended"
            yield Line(last_us, text, "trouble")

    def _loss(self, loss: Lost) -> Line:
        outage = self._history.outages.get(loss.outage)
        cause = f"{outage.kind} {outage.target}" if outage else "an outage"
        since = f", since {outage.t_us:g} µs" if outage else ""
        link = loss.link.replace(">", " → ")
        return Line(loss.t_us, f"it is lost on {link}: {cause}{since}", "trouble")

    def _resend(self, resend: Resend) -> Iterator[Line]:
        now_us, cause = resend.t_us, resend.cause
        earlier = [event.t_us for event in self._resends if event.t_us < now_us]
        sent_us = [copy[0].time_ns / 1000 for copy in self._traces.copies] if self._traces else []
        # Without a capture, the first that is known of a copy is its loss.
        begun_us = earlier[-1:] or sent_us[:1] or [loss.t_us for loss in self._losses[:1]]
        since_us = min([*begun_us, now_us])
        if cause not in codes.NACK_NAMES.values():
            lost_ev = resend.lost_ev if isinstance(resend, Retransmit) else None
            yield from self._reactions(lost_ev, since_us, now_us)
        if self._traces is None:
            text = f"{self._flow.src} resends it{_because(resend)}"
            if isinstance(resend, Retransmit):
                text += f"; it went on {_ev(resend.lost_ev)}, and now on {_ev(resend.ev)}"
            yield Line(now_us, text, "reaction")

    def _reactions(self, ev: int | None, since_us: float, until_us: float) -> Iterator[Line]:
        """Yields what the sender did about the path between a copy's start and its resend."""
        src, plane = self._flow.src, None if ev is None else ev_plane(ev)
        for position, event in enumerate(self._at_sender):
            time_us = event.t_us
            if not since_us <= time_us <= until_us:
                continue
            if isinstance(event, Timeout):
                yield Line(time_us, f"{src}'s retransmission timer expires", "reaction")
            elif isinstance(event, Carrier) and event.plane == plane and not event.up:
                yield Line(time_us, f"{src} loses carrier on plane {plane}", "reaction")
            elif isinstance(event, PortStatus) and plane in event.planes_down:
                text = f"{src} learns that {event.peer}'s port on plane {plane} is down"
                yield Line(time_us, text, "reaction")
            elif (
                isinstance(event, EvChanged)
                and event.ev == ev
                and event.state in ("ASSUMED_BAD", "DENIED")
            ):
                yield self._ev_change(event)
                yield from self._after_retirement(event, self._at_sender[position + 1 :])

    def _after_retirement(self, retired: EvChanged, later: list[NicEvent]) -> Iterator[Line]:
        changes = [event for event in later if isinstance(event, EvChanged)]
        if changes and (changes[0].cause, changes[0].t_us) == ("backup", retired.t_us):
            yield self._ev_change(changes[0])
        for event in changes:
            if event.ev == retired.ev and event.state == "GOOD":
                yield self._ev_change(event)
                return

    def _ev_change(self, event: EvChanged) -> Line:
        change = _EV_CHANGES[event.state].format(ev=_ev(event.ev))
        text = f"{self._flow.src} {change} (cause: {event.cause})"
        return Line(event.t_us, text, "reaction")

    def _answers(self, traces: PacketTraces) -> Iterator[Line]:
        answers = list(traces.refusals)
        for trace in traces.acknowledgements:
            answers.append(trace)
            if trace[-1].dst == self._flow.src:
                break
        for trace in answers:
            first, last = trace[0], trace[-1]
            text = f"{first.src} answers with {_answer(first.packet)}"
            if last.dst != self._flow.src:
                text += f", which gets no further than {last.src} → {last.dst}"
                yield Line(first.time_ns / 1000, text, "trouble")
                continue
            route = ", ".join(hop.src for hop in trace[1:])
            yield Line(first.time_ns / 1000, f"{text}, by way of {route}" if route else text)
            yield from self._skip(trace)

    def _skip(self, answer: PacketTrace) -> Iterator[Line]:
        """Yields the SKIP that an answer caused. None is logged if the EV was skipped already."""
        packet, last_us = answer[0].packet, answer[-1].time_ns / 1000
        if packet.opcode == codes.SACK and _is_marked(packet):
            ev, cause = packet.read(formats.SACK)[2], "ECN"
        elif packet.opcode == codes.NACK and packet.read(formats.NACK)[0] == codes.NACK_TRIMMED:
            ev, cause = packet.read(formats.NACK)[1], "trim"
        else:
            return
        hop_us = (last_us - answer[0].time_ns / 1000) / max(1, len(answer) - 1)
        skips = [
            event
            for event in self._at_sender
            if isinstance(event, EvChanged)
            and (event.ev, event.cause) == (ev, cause)
            and last_us < event.t_us <= last_us + 1.5 * hop_us
        ]
        if skips:
            yield self._ev_change(min(skips, key=lambda e: abs(e.t_us - last_us - hop_us)))


def _ev(value: int) -> str:
    return f"EV {value:#x} (plane {ev_plane(value)}, path {ev_path(value)})"


def _because(resend: Resend) -> str:
    cause = resend.cause
    if isinstance(resend, GoBack):
        return f", going back to PSN {resend.psn} (cause: {cause})"
    return f", because {_CAUSES[cause]}" if cause in _CAUSES else f" (cause: {cause})"


def _is_marked(sack: Frame) -> bool:
    return bool(sack.read(formats.SACK)[0] >> formats.SACK_MARK_SHIFT & 3)


def _answer(packet: Frame) -> str:
    if packet.opcode == codes.SACK:
        return "a SACK that covers it" + " and echoes an ECN mark" * _is_marked(packet)
    if packet.opcode == codes.NACK:
        reason = packet.read(formats.NACK)[0]
        return f"a NACK ({codes.NACK_NAMES.get(reason, hex(reason))})"
    syndrome = packet.read(formats.ACK)[0] >> 24
    if syndrome <= codes.SYNDROME_OK:
        return "an ACK that covers it"
    return f"a NAK ({codes.SYNDROME_NAMES.get(syndrome, 'out of sequence')})"
