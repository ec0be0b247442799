"""What a person reads about a run. Each view is made from records and captures."""
