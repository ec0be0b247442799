# One 32 MiB write with one of the eight planes down from the start.
version: 1
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
faults:
  - {at: 0us, kind: plane_down, plane: 7}
