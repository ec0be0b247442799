"""Topologies that other tools wrote.

A reader for each format turns a `Document` into a `TopologyDraft` of nodes and links. `hosts`
decides which nodes are hosts, and the draft builds the fabric.
"""
