# Two writes in opposite directions and no faults: what `octoplane up` loops while you break things.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 2, nics_per_t0: 2}
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
  - {kind: write, src: nic3, dst: nic1, size: 24MiB}
