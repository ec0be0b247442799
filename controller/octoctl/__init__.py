"""What a fabric is and what is done to it.

`model` describes a fabric and its outages, `p4rt` writes table entries to switches, `routing`
computes paths and entries, `control` acts while traffic flows, and `fabrics` holds each family's
builder, routes and controller. Nothing here imports `octoplane`, and nothing
here is public: programs use the names that `octoplane` exports.
"""
