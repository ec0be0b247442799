"""The switch of the `native` and `virtual` back ends.

`codegen` turns p4c's BMv2 JSON into C, `device` runs that C in the engine, and `server` puts
P4Runtime in front of it. No forwarding logic is written here: it all comes from `p4src/`.

The generator either gives BMv2's bytes, quirks included, or refuses the program by name.
"""
