# A T1 silently stops forwarding, and RoCE waits for routing to converge.
version: 1
fabric: {kind: clos, planes: 1, link_rate: 800Gb/s}
transport: {kind: roce, qps: 8, converge: 1ms, timeout: 131us}  # real stacks wait 67 ms or more
workload:
  - {kind: write, src: nic0, dst: nic2, size: 32MiB}
faults:
  - {at: 90us, kind: blackhole, switch: p0-t1-1}
