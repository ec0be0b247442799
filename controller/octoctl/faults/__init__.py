"""Faults. Each kind comes down to outages: sets of wires that lose frames for a while.

The `Timeline` starts and ends outages through the `FaultTarget` that a back end implements.
"""
