"""What became of each fault: `failed`, `stalled`, `bypassed`, `endured` or `unused`.

The `tracker` follows the writes that are outstanding while faults stand, and asks the fabric
(`source_routes` for MRC, `ecmp_routes` for RoCE) whether each still has a way. The cables say
which packets met a fault, and what their QP sent next. The `verdict` puts the two together.
Nothing here reads a transport's state, so a user's own policies are judged alike.
"""
