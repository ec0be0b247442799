# Mixture-of-experts all-to-all on rails without PXN: cross-rail traffic meets spines at 4:1.
fabric: {kind: rail, nodes: 4, rails: 4, radix: 16, oversubscription: 4}
workload:
  - {kind: moe, size: 2MiB}
