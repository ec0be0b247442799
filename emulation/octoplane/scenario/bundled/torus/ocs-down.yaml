# A 2x2x4 torus loses an optical circuit switch, and wild-first routes take over.
fabric: {kind: torus, shape: 2x2x4}
workload:
  - {kind: write, src: nic4, dst: nic8, size: 1MiB}
  - {kind: write, src: nic12, dst: nic0, size: 1MiB}
faults:
  - {at: 20us, kind: ocs_down, ocs: z-0-0}
