"""What a fabric is and what is done to it.

`topology` builds a fabric, `routing` gives its paths and table entries, `p4rt` writes them
to switches, and `faults` breaks it on cue. Nothing here imports `octoplane`, and nothing
here is public: programs use the names that `octoplane` exports.
"""
