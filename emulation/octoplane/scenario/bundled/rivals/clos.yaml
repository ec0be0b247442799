# A training job on a 6-plane Clos, while one of GPU 0's six cables is out.
# The three rivals run one job on 16 GPUs, each with 600 Gb/s of network cables.
fabric: {kind: clos, planes: 6, t0: 4, t1: 4, nics_per_t0: 4, link_rate: 100Gb/s}
workload:
  - {kind: training, model: {layers: 1, hidden: 4096, sequence: 2048}, tp: 4, dp: 4, steps: 5, scale: 1%}
faults:
  - {at: 150us, kind: link_down, link: [nic0, p0-t0-0], for: 200us}
