# One of the sender's eight T0s goes down and stays down.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 16, nics_per_t0: 2, link_rate: 100Gb/s}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
  - {kind: write, src: nic0, dst: nic2, size: 16MiB}
faults:
  - {at: 200us, kind: switch_reboot, switch: p0-t0-0}
