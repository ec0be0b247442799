"""Optical fabrics at run time: the controllers that rewire them, and their files and drawings.

A controller is a `Service`. It hears of each round before it starts, asks `octoctl.fabrics.optical`
what to do, and then drains, darkens and rewires circuits. It steers NICs by denylist alone.
"""
