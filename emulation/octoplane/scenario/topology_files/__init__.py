"""Topologies that other tools wrote.

A reader for each format turns a `Document` into a `Sketch` of nodes and links. The sketch
decides which nodes are hosts, and builds the fabric.
"""
