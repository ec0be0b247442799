"""Switches and cables: the C engine, the P4 program as C, and its P4Runtime server."""
