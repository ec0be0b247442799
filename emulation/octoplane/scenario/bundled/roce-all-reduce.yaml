# A ring all-reduce on 16 NICs with RoCE, in the middle of which a T1 silently fails.
version: 1
fabric: {kind: clos, planes: 1, link_rate: 800Gb/s, t0: 4, t1: 4, nics_per_t0: 4}
transport: {kind: roce, qps: 8, converge: 1ms, timeout: 131us}  # real stacks wait 67 ms or more
workload:
  - {kind: all_reduce, size: 64MiB}
faults:
  - {at: 700us, kind: blackhole, switch: p0-t1-1}
