"""Workloads decide who sends how many bytes to whom, and when.

A workload meets the network only through `Transfers` (`transfers`), which carries and verifies
the bytes. So it knows nothing of NICs or back ends.

Collectives, MoE and training are job graphs (`graph`) of compute and communication nodes. A
communication node holds collectives (`ring`) or point-to-point `sends`. One executor (`job`) runs
any graph, over one connection for each pair of NICs (`communicator`). `writes` and `matrix` need
no graph: each of their flows is a single send.
"""
