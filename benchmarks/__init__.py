"""`make bench`. Each module with a `measure` function is a suite, which yields
measurements beside their targets."""
