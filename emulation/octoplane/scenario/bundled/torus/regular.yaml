# All-to-all on a regular 4x4x8 TPU v4 slice, for the virtual back end. Compare torus/twisted.
fabric: {kind: torus, shape: 4x4x8}
transport: {kind: mrc, queue: 1024}  # deep enough to lose nothing, as credits would
workload:
  - {kind: all_to_all, size: 2MiB}
