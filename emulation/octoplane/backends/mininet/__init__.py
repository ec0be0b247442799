"""The `bmv2` and `native` back ends: a sealed Mininet lab on a slowed wall clock.

the user's process: `client`
└ namespaces of the lab's own (`seal`), whose first process is `init`
  └ `supervisor`: Mininet (`network`), the cable relay, the P4Runtime controller
    ├ one `agent` for each NIC, in its Mininet host
    └ the switches: one process each (`bmv2`), or one for all (`native`)
"""
