# Four rounds of mixture-of-experts dispatch and combine on 8 NICs, with popular experts.
fabric: {t0: 4}
workload:
  - {kind: moe, size: 1MiB, skew: 1, rounds: 4, compute: 20us}
