# Eight T0–T1 links flap together, three times.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 16, nics_per_t0: 2, link_rate: 100Gb/s}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
faults:
  - {at: 200us, kind: link_flap, link: [p0-t0-0, p0-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p1-t0-0, p1-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p2-t0-0, p2-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p3-t0-0, p3-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p4-t0-0, p4-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p5-t0-0, p5-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p6-t0-0, p6-t1-0], down: 150us, up: 200us, count: 3}
  - {at: 200us, kind: link_flap, link: [p7-t0-0, p7-t1-0], down: 150us, up: 200us, count: 3}
