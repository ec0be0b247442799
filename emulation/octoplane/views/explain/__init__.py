"""One packet's story, from a finished run's folder.

The event log knows the decisions: faults, losses, resends and EV changes. The capture knows
the hops, marks and trims. A `virtual` run that has no capture is replayed to get one.
"""
