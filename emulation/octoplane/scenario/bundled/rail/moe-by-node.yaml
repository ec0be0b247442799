# Mixture-of-experts all-to-all on a fat-tree wired by node, with spines at 4:1.
fabric: {kind: rail, nodes: 4, rails: 4, radix: 16, oversubscription: 4, wiring: node}
workload:
  - {kind: moe, size: 2MiB}
