# Clustermapper locates a link that loses packets one way, and denies it.
version: 1
clustermapper: deny
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
faults:
  - {at: 30us, kind: loss, link: [p5-t1-1, p5-t0-1], one_way: true, rate: 30%}
