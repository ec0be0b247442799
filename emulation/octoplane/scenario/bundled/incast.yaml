# Seven NICs write 8 MiB each to an eighth, and the last hop trims.
version: 1
fabric: {kind: clos, t0: 2, t1: 4, nics_per_t0: 4}
workload:
  - {kind: incast, dst: nic0, size: 8MiB}
