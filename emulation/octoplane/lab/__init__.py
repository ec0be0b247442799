"""Ways to use a fabric: one run of a scenario, the Python API, and a lab that stays up."""
