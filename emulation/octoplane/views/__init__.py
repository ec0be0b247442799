"""What a person reads about a run: the report, the live page, explanations and plots.

A view is made from records and captures alone. It never runs a scenario.
"""
