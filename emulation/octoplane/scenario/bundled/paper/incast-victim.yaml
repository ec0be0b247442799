# A 7-to-1 incast across the spines, and a victim flow to the same rack.
version: 1
fabric: {kind: clos, planes: 1, t0: 4, t1: 4, nics_per_t0: 4, link_rate: 400Gb/s}
workload:
  - {kind: incast, dst: nic0, size: 16MiB, ranks: [nic4, nic5, nic6, nic8, nic9, nic12, nic13]}
  - {kind: write, src: nic14, dst: nic1, size: 112MiB}
