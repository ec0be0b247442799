"""The browser's views of a fabric, live or after a run.

A `Recording` folds the event log into frames of running totals. The modules in static/ draw
any two neighbouring frames: the live page polls for the latest, and a report carries its own.
"""
