# Four of a NIC's eight links fail at once, and return.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 16, nics_per_t0: 2, link_rate: 100Gb/s}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic2, dst: nic0, size: 16MiB}
  - {kind: write, src: nic2, dst: nic0, size: 16MiB}
  - {kind: write, src: nic2, dst: nic0, size: 16MiB}
  - {kind: write, src: nic2, dst: nic0, size: 16MiB}
faults:
  - {at: 200us, kind: link_down, link: [nic0, p0-t0-0], for: 300us}
  - {at: 200us, kind: link_down, link: [nic0, p1-t0-0], for: 300us}
  - {at: 200us, kind: link_down, link: [nic0, p2-t0-0], for: 300us}
  - {at: 200us, kind: link_down, link: [nic0, p3-t0-0], for: 300us}
