# One of a QP's 16 paths, two in each plane, starts to lose 20% of its packets.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 4, nics_per_t0: 2, link_rate: 100Gb/s}
transport: {kind: mrc, evs: 16}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 64MiB}
faults:
  # With seed 1 the QP starts on T1s 2 and 3 of plane 0.
  - {at: 200us, kind: loss, link: [p0-t0-0, p0-t1-2], one_way: true, rate: 20%}
