"""An RDMA NIC with no I/O and no clock: ports, registered memory, and QPs that share them.

A driver gives it frames and the time, and takes frames, events and its next deadline. The
host agent and the virtual clock are the two drivers. A transport supplies the QPs.
"""
