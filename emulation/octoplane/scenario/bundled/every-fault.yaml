# Two writes through all six kinds of fault at once.
version: 1
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
  - {kind: write, src: nic1, dst: nic3, size: 32MiB}
faults:
  - {at: 50us, kind: link_down, link: [p0-t0-0, p0-t1-1], for: 100us}
  - {at: 60us, kind: link_flap, link: [nic0, p1-t0-0], down: 20us, up: 30us, count: 4}
  - {at: 80us, kind: switch_reboot, switch: p2-t1-0, for: 100us}
  - {at: 90us, kind: blackhole, switch: p3-t1-1}
  - {at: 0us, kind: loss, link: [p4-t0-1, p4-t1-0], rate: 1%}
  - {at: 120us, kind: plane_down, plane: 7}
