"""The transports: MRC and RoCE. Each declares what it can do in a `Transport`, and supplies QPs.

A transport does no I/O: frames and the time go in, and frames, completions and a deadline come
out. Both of these put InfiniBand's base transport header after UDP, which `bth` reads.
"""
