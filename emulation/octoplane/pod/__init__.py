"""The controller of a torus or a pod while it runs.

The `RouteManager` loads routes round whatever is dead. The `PodManager` gives each job a slice
of healthy cubes, and a new one when a host fails. A `SliceJob` is the traffic.
"""
