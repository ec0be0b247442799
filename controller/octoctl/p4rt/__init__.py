"""P4Runtime: table entries as plain values, their protobuf form, and sessions to switches."""
