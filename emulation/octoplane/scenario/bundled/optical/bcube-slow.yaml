# optical/bcube-static with the same fibres steered in 75 µs, which loses
fabric: {kind: ocs_bcube, levels: 2, radix: 4, fibres: 4, link_rate: 10Gb/s,
  strategy: real_time, reconfig: 75us}
workload:
  - kind: training
    model: {layers: 2, hidden: 128, sequence: 2048}
    tp: 4
    dp: 2
    pp: 2
    tflops: 50
