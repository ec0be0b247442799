"""From an entropy value (EV) to a path, from a path to uSIDs, and the static switch tables.

A path is the list of uSIDs after the sending NIC. An EV names one path by its plane and
its number within that plane. Nothing here reacts to a fault: only the NICs do.
"""
