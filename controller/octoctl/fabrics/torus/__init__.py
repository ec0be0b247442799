"""Three-dimensional tori made of cubes and optical circuit switches (OCS), as in TPU v4.

`geometry` is a torus as mathematics. `dor` and `wild_first` give the routes between two of
its chips, `optimise` chooses among them, `routes` holds the choice, and `bound` and `deadlock`
check it. `pod` is the hardware: cubes, the OCS between their faces, and the slices that
they are wired into. `health` says which cubes may be used.
"""
