"""RoCEv2 Reliable Connection, the baseline that MRC is measured against. It does no I/O.

A packet carries no path: switches hash its UDP ports, so a QP keeps to one path and its packets
stay in order. The responder takes only the next PSN, and the requester goes back to the first
one missing. DCQCN sets each QP's rate, and PFC keeps queues from overflowing. Only routing, in
`convergence`, steers round a fault.

A connection stripes each write over `qps` QPs on the wire, as collective libraries do.
"""
