"""An RDMA NIC with no I/O and no clock: ports, registered memory, and QPs that share them.

A driver gives it frames and the time, and takes frames, events and its next deadline. The
host agent and the virtual clock are the two drivers. The lab commands a NIC through
`NicControl`. A `Transport` supplies the QPs and reads the frames: nothing here knows a header.
"""
