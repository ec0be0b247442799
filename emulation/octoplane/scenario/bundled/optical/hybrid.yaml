# Skewed MoE traffic on wavelength-switched circuits beside a thin packet network
fabric: {kind: hybrid, nics: 8, reconfig: wavelength, packet_share: 10%}
workload:
  - {kind: moe, size: 4MiB, skew: 1, rounds: 1}
