"""What the NICs are asked to move. Every workload checks the bytes that arrive."""
