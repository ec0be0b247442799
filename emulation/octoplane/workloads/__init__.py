"""What the NICs are asked to move. Every workload checks the bytes that arrive.

`writes` and `matrix` give each flow a QP of its own. The rest are a list of phases (`phases`),
each a set of operations (`ring`, `exchange`) that share one QP per pair of NICs (`mesh`).
"""
