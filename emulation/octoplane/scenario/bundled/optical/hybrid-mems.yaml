# optical/hybrid with MEMS mirrors, which take longer to move than the traffic lasts
fabric: {kind: hybrid, nics: 8, reconfig: mems, packet_share: 10%}
workload:
  - {kind: moe, size: 4MiB, skew: 1, rounds: 1}
