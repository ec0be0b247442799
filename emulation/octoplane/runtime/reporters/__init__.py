"""Reporters add to a run's result what only one fabric family or one transport has to say.

Unlike a controller, a reporter changes nothing. `choice` picks those that suit a plan.
"""
