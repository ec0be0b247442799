# A training step on 16 GPUs whose fibres are shared out once, and then left alone
fabric: {kind: ocs_bcube, levels: 2, radix: 4, fibres: 4, link_rate: 10Gb/s, strategy: one_shot}
workload:
  - kind: training
    model: {layers: 2, hidden: 128, sequence: 2048}
    tp: 4
    dp: 2
    pp: 2
    tflops: 50
