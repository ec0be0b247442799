"""Scenario files.

`document` reads the YAML and remembers its lines, the models in `model` validate it, and
`plan` builds the fabric, transport, workloads and outages that it describes.
"""
