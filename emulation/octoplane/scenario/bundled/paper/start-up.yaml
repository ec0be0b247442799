# A permutation starts with no denylist while 4 of 256 T0–T1 links are dead.
version: 1
fabric: {kind: clos, planes: 4, t0: 4, t1: 16, nics_per_t0: 4, link_rate: 200Gb/s}
workload:
  - {kind: permutation, size: 24MiB}
faults:
  - {at: 0us, kind: link_down, link: [p0-t0-0, p0-t1-0]}
  - {at: 0us, kind: link_down, link: [p1-t0-1, p1-t1-3]}
  - {at: 0us, kind: link_down, link: [p2-t0-2, p2-t1-6]}
  - {at: 0us, kind: link_down, link: [p3-t0-3, p3-t1-9]}
