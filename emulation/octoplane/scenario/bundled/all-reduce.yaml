# A 16 MiB ring all-reduce on 8 NICs, while a T1 silently stops forwarding.
fabric: {t0: 4}
workload:
  - {kind: all_reduce, size: 16MiB}
faults:
  - {at: 150us, kind: blackhole, switch: p3-t1-1}
