"""What a run records: its events and its result. Only this package knows their JSON."""
