"""Arithmetic that needs no run: what a fabric is made of, and what a training job asks of it."""
