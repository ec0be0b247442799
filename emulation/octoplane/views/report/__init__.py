"""What a person reads after a run. It is made from the result and the event log alone."""
