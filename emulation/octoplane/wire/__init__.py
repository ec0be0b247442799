"""MRC on the wire.

The Scapy classes in `layers` define the format. The per-packet path (`path_header`,
`formats`, `packet`) patches and unpacks bytes instead, and tests hold it equal to Scapy.
"""
