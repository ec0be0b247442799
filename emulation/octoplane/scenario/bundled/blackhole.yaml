# A T1 silently stops forwarding in the middle of a write.
version: 1
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
faults:
  - {at: 90us, kind: blackhole, switch: p3-t1-1}
