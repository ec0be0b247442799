"""Controllers: the logic that acts on a fabric while traffic flows.

A `Controller` sees the running fabric only through a `ControlPlane` (`plane`), which the
emulator implements. It sets timers, acts, and describes what it did in frozen dataclasses.
The controllers here suit any fabric. One that needs a particular family is in `fabrics`.
"""
