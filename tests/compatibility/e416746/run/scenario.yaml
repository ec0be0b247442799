# A write and an all-reduce, while a T1 is silent for a time.
version: 1
fabric: {kind: clos, planes: 2, t0: 2, t1: 2, nics_per_t0: 1}
transport: {kind: mrc, mtu: 256}
workload:
  - {kind: write, src: nic0, dst: nic1, size: 2KiB}
  - {kind: all_reduce, size: 512}
faults:
  - {at: 0us, kind: blackhole, switch: p1-t1-1, for: 30us}
