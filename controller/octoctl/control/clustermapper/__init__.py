"""Clustermapper: finds faulty links and switches from probes alone.

Each NIC sends source-routed probes back to itself through every switch above it.
The `controller` gathers the counts and asks which element explains the losses
(`inference`). It is told nothing about the faults that were injected.
"""
