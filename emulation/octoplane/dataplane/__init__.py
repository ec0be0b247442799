"""The data plane: the switches and cables that carry frames between NICs.

`engine` is C that moves frames through cables and switch queues, in fabric time. `switch`
translates a compiled P4 program into a C pipeline that the engine runs, and serves P4Runtime.
"""
