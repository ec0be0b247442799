"""The back ends: where switches, cables and NICs run, and by which clock.

`virtual` is one process on an event queue. `native` and `bmv2` are Mininet labs in slow
motion. Everything above them sees only `Backend`.
"""
