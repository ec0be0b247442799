# A training job on a 2x2x4 torus, while one of chip 0's six cables is out.
# The three rivals run one job on 16 GPUs, each with 600 Gb/s of network cables.
fabric: {kind: torus, shape: 2x2x4, link_rate: 100Gb/s}
workload:
  - {kind: training, model: {layers: 1, hidden: 4096, sequence: 2048}, tp: 4, dp: 4, steps: 5, scale: 1%}
faults:
  - {at: 150us, kind: link_down, link: [chip-0-0-0, chip-0-0-1], for: 200us}
