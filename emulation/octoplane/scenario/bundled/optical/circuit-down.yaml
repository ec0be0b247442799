# A circuit fails silently in an all-to-all, and MRC moves its traffic to the packet network
fabric: {kind: hybrid, nics: 8, reconfig: wavelength, packet_share: 10%}
workload:
  - {kind: all_to_all, size: 4MiB}
faults:
  - {at: 20us, kind: circuit_down, nic: nic0, for: 100us}
