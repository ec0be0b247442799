transport: {kind: mrc, ev_policy: "research.py:FirstPath", cc: "research.py:Aimd"}
workload:
  - {kind: incast, dst: nic0, size: 2MiB}
