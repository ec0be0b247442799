# A permutation on 16 NICs with RoCE: flows that hash to one link share it.
version: 1
fabric: {kind: clos, planes: 1, link_rate: 800Gb/s, t0: 4, t1: 4, nics_per_t0: 4}
transport: {kind: roce, qps: 1}
workload:
  - {kind: permutation, size: 16MiB}
