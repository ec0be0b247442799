name: two-leaves
topology:
  defaults:
    kind: nokia_srlinux
  nodes:
    spine1:
    spine2:
    leaf1: {type: ixrd2}
    leaf2: {type: ixrd2}
    alpha: {kind: linux}
    beta: {kind: linux}
    grafana: {kind: linux}
  links:
    - endpoints: ["alpha:eth1", "leaf1:e1-1"]
    - endpoints: ["beta:eth1", "leaf2:e1-1"]
    - endpoints: ["leaf1:e1-49", "spine1:e1-1"]
      vars: {rate: 400Gb/s, delay: 1.5us}
    - endpoints: ["leaf1:e1-50", "spine2:e1-1"]
    - endpoints: ["leaf2:e1-49", "spine1:e1-2"]
    - type: veth
      endpoints:
        - {node: leaf2, interface: e1-50}
        - {node: spine2, interface: e1-2}
    - endpoints: ["leaf1:e1-9", "host:leaf1-e1-9"]
