# The traffic of optical/hybrid on one packet switch with the same 110 Gb/s for each NIC
fabric: {kind: clos, planes: 1, t0: 1, t1: 0, nics_per_t0: 8, link_rate: 110Gb/s}
workload:
  - {kind: moe, size: 4MiB, skew: 1, rounds: 1}
