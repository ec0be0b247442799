"""The MRC transport, in the specification's terms.

A QP has a `Requester`, which sprays writes over an `EvSet` and recovers losses with a
`Scoreboard`, and a `Responder`, which places packets as they come and reports them in SACKs.
A NIC's `Endpoint` does what needs no QP: port status and EV probes. Sequence numbers (`seq`)
count up without end and become 24-bit PSNs only on the wire.
"""
