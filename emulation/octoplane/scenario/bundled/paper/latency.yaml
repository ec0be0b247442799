# A 2-byte write within a T0, and later one across a T1.
version: 1
fabric: {kind: clos, planes: 8, t0: 2, t1: 16, nics_per_t0: 2, link_rate: 100Gb/s}
workload:
  - {kind: write, src: nic0, dst: nic1, size: 2}
  - {kind: write, src: nic0, dst: nic2, size: 2, at: 20us}
