# Four of a NIC's eight links fail one after another, and return together.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 16, nics_per_t0: 2, link_rate: 100Gb/s}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 24MiB}
  - {kind: write, src: nic0, dst: nic2, size: 24MiB}
  - {kind: write, src: nic0, dst: nic2, size: 24MiB}
  - {kind: write, src: nic0, dst: nic2, size: 24MiB}
  - {kind: write, src: nic2, dst: nic0, size: 24MiB}
  - {kind: write, src: nic2, dst: nic0, size: 24MiB}
  - {kind: write, src: nic2, dst: nic0, size: 24MiB}
  - {kind: write, src: nic2, dst: nic0, size: 24MiB}
faults:
  - {at: 200us, kind: link_down, link: [nic0, p0-t0-0], for: 800us}
  - {at: 400us, kind: link_down, link: [nic0, p1-t0-0], for: 600us}
  - {at: 600us, kind: link_down, link: [nic0, p2-t0-0], for: 400us}
  - {at: 800us, kind: link_down, link: [nic0, p3-t0-0], for: 200us}
