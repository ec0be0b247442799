"""Drawings of fabrics, circuit schedules and sweeps."""
