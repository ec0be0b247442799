# A permutation with RoCE on a three-tier fat tree of 16 NICs, with four QPs to a flow.
version: 1
fabric: {kind: fat_tree, k: 4}
transport: {kind: roce, qps: 4}
workload:
  - {kind: permutation, size: 8MiB}
