# An all-to-all among eight 4 × 100 Gb/s NICs.
version: 1
fabric: {kind: clos, planes: 4, t0: 2, t1: 4, nics_per_t0: 4, link_rate: 100Gb/s}
workload:
  - {kind: all_to_all, size: 16MiB}
