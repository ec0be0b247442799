# A host dies under a job; the pod swaps in a spare cube, rewires, and resumes from a checkpoint.
fabric: {kind: pod, cubes: 4, cube: 2, switching_time: 50us}
workload:
  - {kind: slice_job, shape: 2x2x4, twisted: true, size: 64KiB, steps: 4, compute: 20us, checkpoint_every: 2}
  - {kind: slice_job, shape: 2x2x2, size: 64KiB, steps: 8, compute: 20us}
faults:
  - {at: 170us, kind: host_down, host: cube1-host0}
