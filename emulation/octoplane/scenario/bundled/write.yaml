# One healthy 32 MiB write across a T1.
version: 1
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
