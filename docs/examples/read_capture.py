import sys

from scapy.utils import PcapNgReader

from octoplane.wire.layers import BTH, NETH, RETH

with PcapNgReader(sys.argv[1]) as capture:
    for frame in capture:
        # A packet is captured on every link. Keep it where a NIC sends it.
        if not frame.sniffed_on.startswith("nic"):
            continue
        if RETH in frame and frame[BTH].rtx:
            print(frame.sniffed_on, "resends PSN", frame[BTH].psn, "for address", frame[RETH].va)
        elif NETH in frame:
            print(frame.sniffed_on, "asks for PSN", frame[NETH].nack_psn)
