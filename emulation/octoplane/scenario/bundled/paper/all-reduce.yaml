# A ring all-reduce on 4 × 100 Gb/s NICs, with every step across the T1s.
version: 1
fabric: {kind: clos, planes: 4, t0: 2, t1: 4, nics_per_t0: 4, link_rate: 100Gb/s}
workload:
  - {kind: all_reduce, size: 16MiB, ranks: [nic0, nic4, nic1, nic5, nic2, nic6, nic3, nic7]}
