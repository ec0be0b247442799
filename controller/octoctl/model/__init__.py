"""What a fabric is: its graph, the paths through it, its outages, and the units they share."""
