# Two writes cross an 8-plane Clos while a link flaps and a T1 reboots.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 2, nics_per_t0: 2}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 48MiB}
  - {kind: write, src: nic3, dst: nic1, size: 48MiB}
faults:
  - {at: 50us, kind: link_flap, link: [p0-t0-0, p0-t1-1], down: 50us, up: 80us, count: 2}
  - {at: 300us, kind: switch_reboot, switch: p2-t1-0, for: 100us}
