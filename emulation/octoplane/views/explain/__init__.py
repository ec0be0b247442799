"""Explains what happened to one packet, from a finished run's folder.

The event log has the decisions: faults, losses, resends and EV changes. The capture has the
hops, marks and trims. If a `virtual` run has no capture, the caller may replay it to get one.
"""
