# Wired by node, a leaf that dies for 200 µs stalls one of four two-node jobs.
fabric: {kind: rail, nodes: 8, rails: 4, radix: 16, wiring: node}
workload:
  - {kind: all_reduce, size: 2MiB, ranks: [0, 1, 2, 3, 4, 5, 6, 7]}
  - {kind: all_reduce, size: 2MiB, ranks: [8, 9, 10, 11, 12, 13, 14, 15]}
  - {kind: all_reduce, size: 2MiB, ranks: [16, 17, 18, 19, 20, 21, 22, 23]}
  - {kind: all_reduce, size: 2MiB, ranks: [24, 25, 26, 27, 28, 29, 30, 31]}
faults:
  - {at: 20us, kind: switch_reboot, switch: leaf-0, for: 200us}
