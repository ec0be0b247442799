"""Running a lab: the clock, QPs, writes and faults on any back end, and what is recorded."""
