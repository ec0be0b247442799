# Mixture-of-experts all-to-all on rails with PXN, which keeps it off the 4:1 spines.
fabric: {kind: rail, nodes: 4, rails: 4, radix: 16, oversubscription: 4, pxn: true}
workload:
  - {kind: moe, size: 2MiB}
