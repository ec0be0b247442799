"""What to do with optical circuit switches, as arithmetic with no packets in it.

A circuit switch joins each sender to one receiver, and is dark while it changes. `schedulers`
cuts a demand matrix into such matchings. `steering` (ACTINA) decides when to move a GPU's
bandwidth between the parallelism domains of a training job.
"""
