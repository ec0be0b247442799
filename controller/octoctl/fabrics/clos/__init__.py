"""The multi-plane, two-tier Clos that MRC was designed for."""
