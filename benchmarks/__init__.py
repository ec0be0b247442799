"""`make bench`. Each suite is a function that yields measurements beside their targets."""
