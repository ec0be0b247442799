# Data-parallel all-reduce on rails: one ring for each GPU position, with spines at 4:1.
fabric: {kind: rail, nodes: 8, rails: 4, radix: 16, oversubscription: 4, wiring: rail}
workload:
  - {kind: all_reduce, size: 2MiB, ranks: [0, 4, 8, 12, 16, 20, 24, 28]}
  - {kind: all_reduce, size: 2MiB, ranks: [1, 5, 9, 13, 17, 21, 25, 29]}
  - {kind: all_reduce, size: 2MiB, ranks: [2, 6, 10, 14, 18, 22, 26, 30]}
  - {kind: all_reduce, size: 2MiB, ranks: [3, 7, 11, 15, 19, 23, 27, 31]}
